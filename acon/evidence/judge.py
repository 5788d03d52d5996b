"""Whether a model's next step is the recorded one, and if not, what kind of mistake it is."""

import re
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

from acon.evidence.pairs import Cause, clip
from acon.evidence.parting import calls_made, cause_of
from acon.evidence.uses import SETTING_ARGUMENT
from acon.files import read_text
from acon.models.model import Model
from acon.models.reply import BadReplyError
from acon.trajectory.messages import Call, Message, observations, render, text_of
from acon.trajectory.values import exact_values

PROMPT = Template(read_text(Path(__file__).with_name("judge.md")))
ANSWERS: dict[str, Cause | None] = {
    "SAME": None,
    "RULE": "broke a rule",
    "REDO": "redid work",
    "AGAIN": "fetched again",
    "ARGUMENT": "wrong argument",
    "OTHER": "failed",
}
PART_CHARS = 2000
PROSE_WORDS = 6
COMMANDS = ("command", "commands", "cmd", "code", "script", "keystrokes")
RULE = re.compile(r"\b(?:never|always|only|must|do not|don['’]t|without|instead)\b[^.!?\n]{0,200}", re.I)


def mistake(recorded: Message, reply: Message, history: Sequence[Message], judge: Model) -> Cause | None:
    """None if `reply` is as good as `recorded`. The judge is asked only about speech and shell commands."""
    right, made = _calls(recorded), _calls(reply)
    # Calls that were made together may also be made one at a time.
    if right and made and (all(call in right for call in made) or all(call in made for call in right)):
        return None
    if right and not (any(map(_is_command, right)) and any(map(_is_command, made))):
        cause = cause_of(recorded, reply, history)
        is_new = cause in ("wrong argument", "failed")
        return "broke a rule" if is_new and made and _meets_rule(right, made, history) else cause
    if render(recorded).split() == render(reply).split():
        return None
    return _ask(judge, recorded, reply, history)


def _calls(message: Message) -> list[Call]:
    return [call._replace(arguments=_essence(call.arguments)) for call in calls_made(message)]


def _essence(value: Any, name: str = "") -> Any:
    """Without what may differ freely: settings, empty arguments, and the wording of prose."""
    if isinstance(value, dict):
        given = {key: item for key, item in value.items() if item not in (None, "", [], {})}
        is_free = [key for key in given if key == "description" or SETTING_ARGUMENT.fullmatch(key)]
        return {key: _essence(item, key) for key, item in given.items() if key not in is_free}
    if isinstance(value, list):
        return [_essence(item, name) for item in value]
    if isinstance(value, str) and name in ("thought", "summary", "message", "reason", "explanation"):
        return value if len(value.split()) < PROSE_WORDS else sorted({v for _, v in exact_values(value)})
    return value.strip() if isinstance(value, str) else value


def _is_command(call: Call) -> bool:
    """An editor's `command` is one word of a fixed set, which code can compare."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {"command": call.arguments}
    return any(" " in str(arguments[name]) or len(arguments) == 1 for name in COMMANDS if name in arguments)


def _meets_rule(right: Sequence[Call], made: Sequence[Call], history: Sequence[Message]) -> bool:
    """Whether the user laid down a rule in the very words that set the two steps apart."""
    differing = _words(repr([call[1:] for call in right])) ^ _words(repr([call[1:] for call in made]))
    return any(differing & _words(rule) for rule in RULE.findall(_said(history)))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{4,}", text.lower()))


def _said(history: Sequence[Message]) -> str:
    results = {result.position for result in observations(history)}
    return "\n".join(text_of(m) for at, m in enumerate(history) if m["role"] == "user" and at not in results)


def _ask(judge: Model, recorded: Message, reply: Message, history: Sequence[Message]) -> Cause | None:
    parts = {
        "said": _said(history),
        "done": "\n".join(clip(render(m), PART_CHARS // 10) for m in history if m["role"] == "assistant"),
        "recorded": render(recorded),
        "new": render(reply),
    }
    question = PROMPT.substitute({n: clip(t, PART_CHARS).replace("</", "<\\/") for n, t in parts.items()})
    shape = {"type": "json_schema", "json_schema": {"schema": {"enum": list(ANSWERS)}}}
    answer = judge.complete(
        [{"role": "user", "content": question}], response_format=shape if judge.settings.is_local else None
    ).whole_text()
    if not (word := re.match(rf"\W*({'|'.join(ANSWERS)})\b", answer.upper())):
        raise BadReplyError("the judge gave none of the answers asked for")
    return ANSWERS[word[1]]
