"""Whole runs as text, which is what the published methods read."""

from collections.abc import Sequence
from dataclasses import dataclass

from acon.evidence.levels import Compressors, Outcome
from acon.evidence.retention import Case, check
from acon.evidence.trials import Draw
from acon.optimize.lab import Lab
from acon.playbook.entries import Playbook
from acon.trajectory.messages import render
from acon.trajectory.records import Compaction, Trajectory, is_success


@dataclass(frozen=True)
class Episode:
    task: str
    succeeded: bool
    boundaries: int
    text: str


def watch(lab: Lab, playbook: Playbook | None, draws: Sequence[Draw]) -> list[Episode]:
    """The runs that met no error. No playbook means full context."""
    lab.decider.run([playbook], draws, "Running training tasks")
    outcomes = zip(draws, lab.decider.outcomes(playbook, draws), strict=True)
    return [
        episode_of(task, outcome, playbook, lab.cases_of(task), lab.compressors)
        for (task, _), outcome in outcomes
        if outcome
    ]


def episode_of(
    task: str, outcome: Outcome, playbook: Playbook | None, cases: Sequence[Case], compressors: Compressors
) -> Episode:
    """With no agent to run, it is a recorded run with the summaries that the playbook would have given."""
    succeeded = is_success(outcome.score)
    if outcome.run:
        return Episode(task, succeeded, len(outcome.run.trajectory.compactions), told(outcome.run.trajectory))
    checked = [(case, list(check(case, compressors(playbook))) if playbook else []) for case in cases]
    case, checks = max(checked, key=lambda either: sum(len(one.lost) for one in either[1]))
    notes = [
        Compaction(at=c.boundary.at, kept_from=c.boundary.kept_from, summary=c.result.note) for c in checks
    ]
    lost = ", ".join(need.value for one in checks for need in one.lost) or "nothing"
    text = transcript(case.trajectory.model_copy(update={"compactions": notes}))
    return Episode(task, succeeded, len(notes), f"{text}\nUsed later but missing from the summaries: {lost}.")


def told(run: Trajectory) -> str:
    return f"{transcript(run)}\nThe task {'succeeded' if run.succeeded else 'failed'}."


def transcript(run: Trajectory) -> str:
    notes = {compaction.at: compaction.summary for compaction in run.compactions}
    lines = []
    for position, message in enumerate(run.messages):
        if position in notes:
            lines.append(f"The earlier turns were now replaced by this summary: {notes[position]}")
        if message["role"] not in ("system", "developer"):
            lines.append(f"{message['role']}: {render(message)}")
    return "\n".join(lines)
