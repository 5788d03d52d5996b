"""Pins and projections found in the training runs, for the curator to accept or pass over."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from acon.evidence.matching import holds
from acon.evidence.pairs import Pair
from acon.evidence.recorded import Case
from acon.playbook.deltas import Delta
from acon.playbook.entries import ANY_TOOL, Content, PinnedKind, Playbook
from acon.trajectory.messages import observations, parse_json, render
from acon.trajectory.tokens import count_text
from acon.trajectory.values import exact_values, fields_of

MAX_PINS = 20
MAX_VALUE_CHARS = 80
MIN_TASKS = 2
LAST_FIELD = re.compile(r"\.\w+(\[\*\])*$")
PIN_TOKENS = 30
"""Charged to every pin at every boundary, so that one broad pin beats several that fit by chance."""
MIN_DROPPED_SHARE = 0.2


class Suggestion(NamedTuple):
    """A pin or a projection, with what speaks for it."""

    content: Content
    reason: str
    pairs: tuple[str, ...] = ()

    @property
    def delta(self) -> Delta:
        return Delta(op="add", content=self.content, reason=self.reason, pairs=self.pairs)


class Source(NamedTuple):
    """Where values come from: a path in the results of a tool, or a kind of value in any text."""

    tool: str
    path: str = ""
    kind: PinnedKind | None = None


class Carried(NamedTuple):
    """One value at one boundary."""

    task: str
    trajectory: str
    boundary: int
    value: str


@dataclass
class _Survey:
    carries: dict[Source, set[Carried]] = field(default_factory=lambda: defaultdict(set))
    needed: set[Carried] = field(default_factory=set)


def suggest_pins(playbook: Playbook, cases: Sequence[Case], pairs: Sequence[Pair]) -> list[Suggestion]:
    """Find the fields that carry the most needs for their tokens, in order of priority."""
    survey = _survey(cases)
    pinned = [Source(pin.tool, path) for pin in playbook.of_kind("pin") for path in pin.paths]
    carried: set[Carried] = set().union(*(survey.carries.get(source, ()) for source in pinned))
    for pin in playbook.of_kind("pin"):
        survey.carries.pop(Source(pin.tool, kind=pin.values), None)
    # One task proves nothing general, unless it is all there is.
    min_tasks = min(MIN_TASKS, len({need.task for need in survey.needed}))
    chosen: list[tuple[Source, set[Carried]]] = []
    while len(chosen) < MAX_PINS and (source := _best(survey, carried, min_tasks)):
        chosen.append((source, (survey.carries[source] - carried) & survey.needed))
        carried |= survey.carries[source]
    neighbours = groupby(chosen, lambda pick: (pick[0].tool, pick[0].kind))
    return [_pin_suggestion(list(picks), pairs) for _, picks in neighbours]


def _survey(cases: Sequence[Case]) -> _Survey:
    survey = _Survey()
    for case in cases:
        run = case.run
        found = list(_sources(case))
        for number, (boundary, needs) in enumerate(zip(case.boundaries, case.needs, strict=True)):
            survey.needed |= {Carried(run.task, run.id, number, need.value) for need in needs}
            for position, source, value in found if needs else ():
                if position < boundary.kept_from:
                    survey.carries[source].add(Carried(run.task, run.id, number, value))
    return survey


def _sources(case: Case) -> Iterator[tuple[int, Source, str]]:
    for result in observations(case.run.messages):
        data = parse_json(result.text.strip())
        for path, value in fields_of(data):
            if len(value) <= MAX_VALUE_CHARS:
                yield result.position, Source(result.call.tool, path), value
                if field := LAST_FIELD.search(path):
                    yield result.position, Source(ANY_TOOL, f"$.{field[0]}"), value
        if isinstance(data, str):
            for kind, value in exact_values(data):
                yield result.position, Source(ANY_TOOL, kind=kind), value


def _best(survey: _Survey, carried: set[Carried], min_tasks: int) -> Source | None:
    worth, charge = {}, PIN_TOKENS * len({(need.trajectory, need.boundary) for need in survey.needed})
    for source, values in survey.carries.items():
        gained = (values & survey.needed) - carried
        if gained and len({need.task for need in gained}) >= min_tasks:
            cost = charge + sum(count_text(item.value) + 1 for item in values - carried)
            worth[source] = (len(gained) / cost, len(gained), source.tool == ANY_TOOL)
    return max(worth, key=worth.__getitem__, default=None)


def _pin_suggestion(picks: list[tuple[Source, set[Carried]]], pairs: Sequence[Pair]) -> Suggestion:
    first = picks[0][0]
    needs = {need for _, gained in picks for need in gained}
    carried = {(need.task, need.value) for need in needs}
    paths = tuple(source.path for source, _ in picks if source.path)
    return Suggestion(
        Content(kind="pin", tool=first.tool, paths=paths, values=first.kind),
        f"Carries {len(needs)} needs in {len({need.task for need in needs})} tasks.",
        tuple(pair.id for pair in pairs if any((pair.task, need.value) in carried for need in pair.lost)),
    )


def suggest_projections(playbook: Playbook, cases: Sequence[Case]) -> list[Suggestion]:
    """Find for each tool the fields that some run went on to mention, where the rest is worth dropping."""
    tokens: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    used: set[tuple[str, str]] = set()
    for messages in (case.run.messages for case in cases):
        said = [render(message) if message["role"] == "assistant" else "" for message in messages]
        for result in observations(messages):
            later = "\n".join(said[result.position :])
            for path, value in fields_of(parse_json(result.text)):
                tokens[result.call.tool][path] += count_text(f"{path.rpartition('.')[2]}: {value}")
                # A flag steers decisions without ever being quoted.
                if value in ("true", "false") or (value and holds(later, value[:MAX_VALUE_CHARS])):
                    used.add((result.call.tool, path))
    suggestions = []
    for tool in sorted(set(tokens) - {entry.tool for entry in playbook.of_kind("projection")}):
        kept = tuple(path for path in tokens[tool] if (tool, path) in used)
        dropped = 1 - sum(tokens[tool][path] for path in kept) / sum(tokens[tool].values())
        if kept and dropped >= MIN_DROPPED_SHARE:
            reason = f"The other fields are {dropped:.0%} of its tokens, and no run used them."
            suggestions.append(Suggestion(Content(kind="projection", tool=tool, paths=kept), reason))
    return suggestions
