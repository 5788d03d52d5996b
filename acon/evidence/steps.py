"""Compare a model's next step with the recorded one, and name the mistake if they differ.

Code decides what it can see for certain: equal calls, other tools, extra calls and different exact values.
Steps that differ only in free text, such as speech or a shell command, go to a judge model.
"""

import operator
import re
from collections.abc import Callable, Sequence
from itertools import starmap, zip_longest
from pathlib import Path
from string import Template
from typing import Any

from acon.evidence.pairs import Cause
from acon.files import read_text
from acon.models.model import Model
from acon.models.reply import BadReplyError
from acon.trajectory.messages import Call, Message, actions_of, observations, render, text_of

PROMPT = Template(read_text(Path(__file__).with_name("steps.md")))
ANSWERS: dict[str, Cause | None] = {
    "SAME": None,
    "RULE": "broke a rule",
    "REDO": "redid work",
    "AGAIN": "fetched again",
    "ARGUMENT": "wrong argument",
    "OTHER": "failed",
}
HISTORY_CHARS = 2000
"""How much the judge reads of the user's messages, and of the agent's earlier steps."""
EARLIER_STEP_CHARS = 200
EXACT_TEXT = re.compile(r"[!-~]+")
"""One run of ASCII with no spaces, such as an id or a path, which cannot be said in other words."""
EMPTY: tuple[Any, ...] = (None, [], {})


def mistake(recorded: Message, reply: Message, history: Sequence[Message], judge: Model) -> Cause | None:
    """Name what is wrong with `reply`, or return None if it is the same step as `recorded`.

    `history` is the messages before the step. Raises ModelError if the judge is needed and fails.
    """
    right, made = calls_made(recorded), calls_made(reply)
    if not right:
        is_equal = render(recorded).split() == render(reply).split()
        return None if is_equal else _ask_judge(judge, recorded, reply, history)
    extra, missing = _without(made, right), _without(right, made)
    # Calls that were recorded together may also be made one at a time, so some may be missing.
    if made and not extra:
        return None
    if made and not _without(extra, missing, _may_be_reworded):
        return _ask_judge(judge, recorded, reply, history)
    return cause_of(recorded, reply, history)


def cause_of(right: Message, wrong: Message, history: Sequence[Message]) -> Cause:
    """Name the mistake in a step that is known to be wrong, from its calls alone.

    Any repeat of an earlier call is "redid work", since a call does not show whether it reads or writes.
    """
    earlier = [call for message in history for call in calls_made(message)]
    expected = calls_made(right)
    extra = _without(calls_made(wrong), expected)
    if any(call in earlier or call in expected for call in extra):
        return "redid work"
    if {call.tool for call in extra} & {call.tool for call in expected}:
        return "wrong argument"
    return "failed"


def calls_made(message: Message) -> list[Call]:
    """List a message's calls without their ids and null arguments, so that equal calls compare equal."""
    return [Call("", call.tool, _without_nulls(call.arguments)) for call in actions_of(message)]


def _without_nulls(arguments: Any) -> Any:
    """Drop null arguments, which is how a strict schema makes a model leave out an optional one."""
    if not isinstance(arguments, dict):
        return arguments
    return {name: value for name, value in arguments.items() if value is not None}


def _without(
    calls: Sequence[Call], others: Sequence[Call], matches: Callable[[Call, Call], bool] = operator.eq
) -> list[Call]:
    """Return the calls that are left after each of `others` has cancelled at most one that it matches."""
    left = list(calls)
    for other in others:
        if match := next((call for call in left if matches(call, other)), None):
            left.remove(match)
    return left


def _may_be_reworded(one: Call, other: Call) -> bool:
    return one.tool == other.tool and _differs_only_in_text(one.arguments, other.arguments)


def _differs_only_in_text(one: Any, other: Any) -> bool:
    """Whether two JSON values are equal apart from free text. A missing part counts as None."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_differs_only_in_text(one.get(key), other.get(key)) for key in one | other)
    if isinstance(one, list) and isinstance(other, list):
        return all(starmap(_differs_only_in_text, zip_longest(one, other)))
    is_text = (isinstance(value, str) and not EXACT_TEXT.fullmatch(value) for value in (one, other))
    return one == other or any(is_text) or (one in EMPTY and other in EMPTY)


def _ask_judge(judge: Model, recorded: Message, reply: Message, history: Sequence[Message]) -> Cause | None:
    results = {result.position for result in observations(history)}
    said = (text_of(m) for at, m in enumerate(history) if m["role"] == "user" and at not in results)
    done = (_shortened(render(m), EARLIER_STEP_CHARS) for m in history if m["role"] == "assistant")
    parts = {
        "said": _shortened("\n".join(said), HISTORY_CHARS),
        "done": _shortened("\n".join(done), HISTORY_CHARS),
        # The two steps are shown whole, since a cut could hide the difference.
        "recorded": render(recorded),
        "new": render(reply),
    }
    question = PROMPT.substitute({name: text.replace("</", "<\\/") for name, text in parts.items()})
    answer = judge.complete([{"role": "user", "content": question}], expect={"json": {"enum": list(ANSWERS)}})
    if not (word := re.match(rf"\W*({'|'.join(ANSWERS)})\b", answer.whole_text().upper())):
        raise BadReplyError("the judge gave none of the answers asked for")
    return ANSWERS[word[1]]


def _shortened(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[: chars * 2 // 3]} … {text[-(chars // 3) :]}"
