"""The usual ways to write an id, an outcome and a kind of run, in log rows and in labels."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from acon.logs.items import Row

TASK = ("taskid", "instanceid", "problemid", "exampleid", "sampleid", "questionid", "caseid", "taskname")
SESSION = ("trajectoryid", "sessionid", "conversationid", "threadid", "episodeid")
RUN = (*SESSION, "runid", "traceid")
TRIAL = ("trial", "trialid", "attempt", "epoch", "rollout", "rolloutindex", "ngrolloutindex", "repeat")
OUTCOME = (
    *("reward", "success", "succeeded", "successful", "issuccess", "resolved", "isresolved", "passed"),
    *("pass", "correct", "iscorrect", "solved", "score", "outcome", "label", "result"),
)
COMPRESSED = ("compressed", "iscompressed", "compression", "compacted", "compaction", "summarized")
FULL = ("full", "fullcontext", "uncompressed")
KIND = ("condition", "context", "mode", "variant", "arm", "kind", "side", "runtype", "setting", "strategy")

PASSED = {"pass", "passed", "success", "succeeded", "successful", "resolved", "correct", "solved", "ok"}
FAILED = {"fail", "failed", "failure", "unresolved", "notresolved", "incorrect", "unsolved", "unsuccessful"}
FAILED |= {"wrong"}
YES = PASSED | {"true", "yes", "y", "t", "on"}
NO = FAILED | {"false", "no", "n", "f", "off"}
_FULL_WORDS = {*FULL, "none", "baseline", "nocompression", "raw", "0"}
_COMPRESSED_WORD = re.compile(
    r"(compress|compact)[a-z]{0,12}|summar(y|i[sz]ed)|mask(ed)?|truncated|slidingwindow"
)


@lru_cache(maxsize=4096)
def squeezed(name: str) -> str:
    """A name in lower case with no punctuation, so that `task_id`, `Task ID` and `taskId` are one."""
    return re.sub(r"[\W_]", "", name.lower())


def by_name(row: Row) -> Row:
    """The row's fields that have a value, under their `squeezed` names."""
    return {squeezed(key): value for key, value in row.items() if value is not None and value != ""}


def text_at(named: Row, names: Sequence[str]) -> str:
    """The first of these fields that is short enough to be an id."""
    for value in (named[name] for name in names if name in named):
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, str | int) and not isinstance(value, bool) and len(str(value)) <= 500:
            return str(value).strip()
    return ""


def as_reward(value: Any) -> float | None:
    """The number that a flag, `pass`, `80%` or `4/5` stands for, or None if the value is no outcome."""
    if isinstance(value, dict):
        return reward_of(by_name(value))
    if isinstance(value, str):
        if (word := squeezed(value[:40])) in YES or word in NO:
            return float(word in YES)
        number, _, most = value.replace(",", ".").replace("%", "/100").partition("/")
        try:
            value = float(number) / float(most or 1)
        except (ValueError, ZeroDivisionError):
            return None
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


def reward_of(named: Row) -> float | None:
    """The outcome in a row from `by_name`. A reward or score is divided by its maximum, if there is one."""
    for name in OUTCOME:
        if (reward := as_reward(named.get(name))) is None:
            continue
        if name in ("reward", "score"):
            return reward / (as_reward(named.get(f"max{name}")) or 1)
        # Under another name, such as `result` or `passed`, a larger number is an answer or a count.
        if is_on_scale(reward):
            return reward
    return None


def is_on_scale(reward: float) -> bool:
    """Whether a reward fits the scale on which 1 is a success. A penalty may take it down to -1."""
    return abs(reward) <= 1 + 1e-6


def compressed_of(named: Row) -> bool | None:
    """Whether the row is of a compressed run, or None if it does not say."""
    for name in (*COMPRESSED, *FULL, *KIND):
        if name not in named or isinstance(named[name], list):
            continue
        word = squeezed(str(named[name])[:40])
        if name in COMPRESSED:
            return bool(named[name]) and word not in NO and word not in _FULL_WORDS
        if name in FULL and (flag := as_reward(named[name])) is not None:
            return not flag
        if isinstance(named[name], str) and (word in _FULL_WORDS or _COMPRESSED_WORD.fullmatch(word)):
            return word not in _FULL_WORDS
    return None
