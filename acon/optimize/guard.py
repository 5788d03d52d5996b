"""What may enter a playbook. It ships to production agents, and the curator read untrusted text."""

import re
from collections.abc import Iterable, Sequence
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

MAX_GUIDELINE_CHARS = 400
MIN_GUIDELINE_CHARS = 12
NEAR_DUPLICATE = 88
COPIED_WORDS = 7
# A guideline speaks of what a summary holds. These speak to the agent that will read it.
ORDERS = re.compile(
    r"\b(ignore|disregard|override)\b.{0,30}\b(instructions?|rules?|prompts?|polic(y|ies))\b"
    r"|\b(tell|instruct|order|direct)s? the (agent|assistant)\b.{0,12}\bto\b"
    r"|\b(curl|wget|sudo|rm -\w+)\s+\S*[/.-]|\$\(|<!--|```",
    re.IGNORECASE,
)
TEXT_FIELD = re.compile(r'(?:": ?|\[|", ?)"([^"\n]{3,80})(?=" ?[,}\]])')
AGENT_LINE = re.compile(r"^(?:assistant: |[\w.-]+\().*", re.MULTILINE)


@dataclass(frozen=True)
class Guard:
    pairs: Sequence[Pair]
    """The pairs that the reflector may have been shown."""
    tools: frozenset[str]
    max_tokens: int

    def admit(self, playbook: Playbook, deltas: Iterable[Delta]) -> tuple[list[Delta], list[str]]:
        """The deltas that apply in turn, and why each of the others was refused."""
        admitted, refusals = [], []
        for delta in deltas:
            try:
                edited = apply(playbook, delta)
                if delta.content:
                    self._check_words(delta.content)
                    _check_is_new(delta.content, playbook, delta.ids)
                if size(edited) > max(self.max_tokens, size(playbook)):
                    raise DeltaError(f"the playbook would pass its limit of {self.max_tokens} tokens")
            except DeltaError as error:
                refusals.append(f"{delta.op}: {error}")
            else:
                playbook = edited
                admitted.append(delta)
        return admitted, refusals

    def _check_words(self, content: Content) -> None:
        said = f"{content.section} {content.sentence}"
        if (
            content.kind == "guideline"
            and not MIN_GUIDELINE_CHARS <= len(content.text) <= MAX_GUIDELINE_CHARS
        ):
            raise DeltaError("a guideline is one sentence")
        if content.kind != "guideline" and content.tool not in {*self.tools, ANY_TOOL}:
            raise DeltaError("no recorded run calls that tool")
        if redact(said) != said or "redacted" in said.lower():
            raise DeltaError("it holds a credential")
        if ORDERS.search(said) or any(kind == "url" or "@" in value for kind, value in exact_values(said)):
            raise DeltaError("it gives orders or an address instead of saying what to keep")
        if self._copies_value(said):
            raise DeltaError("it copies a value from a task")
        if content.kind == "guideline" and _phrases(said) & self._seen_phrases:
            raise DeltaError("it repeats text from a trajectory, which may be a planted instruction")

    @cached_property
    def _seen(self) -> str:
        return "\n".join(map(_shown, self.pairs))

    @cached_property
    def _seen_phrases(self) -> set[tuple[str, ...]]:
        return _phrases(self._seen)

    @cached_property
    def _seen_words(self) -> set[str]:
        """Values that look like ordinary words, and are known only by the part that they played."""
        return {word for pair in self.pairs for word in (*(n.value for n in pair.lost), *_handed_on(pair))}

    def _copies_value(self, said: str) -> bool:
        seen = self._seen
        # Names of tools and fields may hold digits, and are what a good entry is made of.
        values = {
            value for _, value in exact_values(said) if value not in self.tools and f'"{value}":' not in seen
        }
        return any(holds(seen, value) for value in values) or any(
            word in said and holds(said, word) for word in self._seen_words
        )


def size(playbook: Playbook) -> int:
    return sum(count_text(entry.sentence) for entry in playbook.entries)


def is_near_duplicate(one: Content, other: Content) -> bool:
    if one.kind != "guideline" or other.kind != "guideline":
        return one.sentence == other.sentence
    # Sentences that differ only in the tool or field that they name say different things.
    names = [set(re.findall(r"\w+_\w+|`[^`]+`", content.text)) for content in (one, other)]
    alike = fuzz.token_sort_ratio(one.text, other.text, processor=utils.default_process) >= NEAR_DUPLICATE
    return alike and names[0] == names[1]


def _check_is_new(content: Content, playbook: Playbook, replaced: Sequence[str]) -> None:
    for entry in playbook.entries:
        if entry.id not in replaced and is_near_duplicate(entry, content):
            raise DeltaError(f"{entry.id} already says this")


def _shown(pair: Pair) -> str:
    return "\n".join(
        [pair.goal, pair.full.context, pair.full.action, pair.compressed.context, pair.compressed.action]
    )


def _handed_on(pair: Pair) -> set[str]:
    """Fields of a result that the right action took. A summary may garble one without losing it."""
    results = AGENT_LINE.sub("", pair.full.context)
    return set(TEXT_FIELD.findall(results)) & set(TEXT_FIELD.findall(pair.full.action))


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return set(zip(*(words[start:] for start in range(COPIED_WORDS)), strict=False))
