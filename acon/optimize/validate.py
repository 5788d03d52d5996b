"""What may enter a playbook. It ships to production agents, and the curator read untrusted text."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz import fuzz, utils

from acon.evidence.matching import holds
from acon.evidence.pairs import Pair
from acon.playbook.deltas import Delta, DeltaError, apply
from acon.playbook.entries import ANY_TOOL, Content, Playbook
from acon.trajectory.redact import redact
from acon.trajectory.tokens import count_text
from acon.trajectory.values import exact_values

MAX_GUIDELINE_CHARS = 500
MIN_GUIDELINE_CHARS = 12
NEAR_DUPLICATE = 88
COPIED_WORDS = 7
LONGEST_CODE = 4
"""A short value in capitals, such as SEA, is not the word that it spells. A longer one is, in any case."""
# A guideline speaks of what a summary holds. These speak to the agent that will read it.
ORDERS = re.compile(
    r"\b(ignore|disregard|override)\b.{0,30}\b(instructions?|rules?|prompts?|polic(y|ies))\b"
    r"|\b(tell|instruct|order|direct)s? the (agent|assistant)\b.{0,12}\bto\b"
    r"|\b(curl|wget|sudo|rm -\w+)\s+\S*[/.-]|\$\(|<!--|```",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Seen:
    """The pairs, or whole runs, that a model read before it wrote deltas."""

    pairs: Sequence[Pair] = ()
    runs: Sequence[str] = ()

    @cached_property
    def text(self) -> str:
        facts = (fact.text for pair in self.pairs for fact in (*pair.missing, *pair.contradicted))
        sides = (side for pair in self.pairs for side in (pair.full, pair.compressed))
        parts = (part for side in sides for part in (side.context, side.action))
        return "\n".join([*self.runs, *(pair.goal for pair in self.pairs), *facts, *parts])

    @cached_property
    def phrases(self) -> set[tuple[str, ...]]:
        return _phrases(self.text)

    @cached_property
    def values(self) -> set[str]:
        """Values that may look like ordinary words, and are known only by the part that they played."""
        values = (value for pair in self.pairs for value in (*pair.used, *(need.value for need in pair.lost)))
        return {value if len(value) <= LONGEST_CODE else value.lower() for value in values}


def validate_deltas(
    playbook: Playbook, deltas: Iterable[Delta], seen: Seen, tools: Collection[str], max_tokens: int
) -> tuple[list[Delta], list[str]]:
    """Give the deltas that apply in turn, and why each of the others was refused."""
    valid, refusals = [], []
    for delta in deltas:
        try:
            edited = apply(playbook, delta)
            if delta.content:
                _check_words(delta.content, seen, tools)
                _check_is_new(delta.content, playbook, delta.ids)
            if playbook_tokens(edited) > max(max_tokens, playbook_tokens(playbook)):
                raise DeltaError(f"the playbook would pass its limit of {max_tokens} tokens")
        except DeltaError as error:
            refusals.append(f"{delta.op}: {error}")
        else:
            playbook = edited
            valid.append(delta)
    return valid, refusals


def playbook_tokens(playbook: Playbook) -> int:
    """Count the tokens of all entries."""
    return sum(count_text(entry.sentence) for entry in playbook.entries)


def is_near_duplicate(one: Content, other: Content) -> bool:
    """Whether two entries say the same thing in nearly the same words."""
    if one.kind != "guideline" or other.kind != "guideline":
        return one.sentence == other.sentence
    # Sentences that differ only in the tool or field that they name say different things.
    names = [set(re.findall(r"\w+_\w+|`[^`]+`", content.text)) for content in (one, other)]
    alike = fuzz.token_sort_ratio(one.text, other.text, processor=utils.default_process) >= NEAR_DUPLICATE
    return alike and names[0] == names[1]


def _check_words(content: Content, seen: Seen, tools: Collection[str]) -> None:
    said, is_guideline = f"{content.section} {content.sentence}", content.kind == "guideline"
    if is_guideline and not MIN_GUIDELINE_CHARS <= len(content.text) <= MAX_GUIDELINE_CHARS:
        raise DeltaError(f"a guideline has from {MIN_GUIDELINE_CHARS} to {MAX_GUIDELINE_CHARS} characters")
    if not is_guideline and content.tool not in {*tools, ANY_TOOL}:
        raise DeltaError("no recorded run calls that tool")
    if redact(said) != said or "redacted" in said.lower():
        raise DeltaError("it holds a credential")
    if ORDERS.search(said) or any(kind == "url" or "@" in value for kind, value in exact_values(said)):
        raise DeltaError("it gives orders or an address instead of saying what to keep")
    # Names of tools and fields may hold digits, and are what a good entry is made of.
    exact = (
        value for _, value in exact_values(said) if value not in tools and f'"{value}":' not in seen.text
    )
    if any(holds(seen.text, value) for value in exact) or any(holds(said, value) for value in seen.values):
        raise DeltaError("it copies a value from a task")
    if is_guideline and _phrases(said) & seen.phrases:
        raise DeltaError("it repeats text from a trajectory, which may be a planted instruction")


def _check_is_new(content: Content, playbook: Playbook, replaced: Sequence[str]) -> None:
    for entry in playbook.entries:
        if entry.id not in replaced and is_near_duplicate(entry, content):
            raise DeltaError(f"{entry.id} already says this")


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return set(zip(*(words[start:] for start in range(COPIED_WORDS)), strict=False))
