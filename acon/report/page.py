"""A workspace's results as one page."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from acon.audit.usage import usage_of
from acon.evidence.kinds import EVIDENCE, describe_measurement, describe_scores
from acon.evidence.pairs import Pair, pair_store
from acon.files import read_record
from acon.optimize.scores import Evaluation, evaluation_path
from acon.playbook.entries import Entry
from acon.playbook.provenance import events
from acon.playbook.versions import Feedback, Version
from acon.report import charts, evaluation, pairs, versions
from acon.report.comparison import Comparison
from acon.report.html import render_page
from acon.workspace.folder import Folder

PAIRS_SHOWN = 3


class Learned(NamedTuple):
    entry: Entry
    feedback: list[Feedback]
    pairs: list[Pair]


@dataclass(frozen=True)
class Results:
    version: Version
    history: list[Version]
    comparison: Comparison | None
    entries: list[Learned]
    open_pairs: list[Pair]
    """Those that are behind no entry of this version."""
    evaluation: Evaluation | None

    @classmethod
    def of(cls, workspace: Folder, name: str | None) -> Self:
        version, history = workspace.versions.get(name), workspace.versions.all()
        stored = {pair.id: pair for pair in pair_store(workspace)}
        entries = []
        for entry in version.playbook.entries:
            past = [event for event in events(history, version.name, entry.id) if event.shipped]
            ids = dict.fromkeys([*entry.pairs, *(pair for event in past for pair in event.pairs)])
            behind = sorted(
                (stored[i] for i in ids if i in stored), key=lambda pair: not pair.compressed.runs
            )
            feedback = dict.fromkeys(item for event in past for item in event.feedback)
            entries.append(Learned(entry, list(feedback), behind))
        cited = {pair.id for learned in entries for pair in learned.pairs}
        parent, current = version.parent, workspace.versions.current_name()
        path = evaluation_path(workspace)
        return cls(
            version,
            history,
            Comparison(workspace.versions.get(parent), version, current) if parent else None,
            entries,
            [pair for pair in stored.values() if pair.id not in cited],
            read_record(Evaluation, path) if path.exists() else None,
        )

    def as_data(self) -> dict[str, Any]:
        return {
            "version": self.version.name,
            "evaluation": self.evaluation and self.evaluation.model_dump(),
            "entries": {learned.entry.id: [pair.id for pair in learned.pairs] for learned in self.entries},
        }


def report_page(results: Results, workspace: Folder) -> str:
    found = results.evaluation
    budget = found.context_budget if found else workspace.config.context_budget
    task, sizes = (found.example_task, found.example) if found else _longest_run(workspace)
    return render_page(
        "report.html",
        results=results,
        task=task,
        budget=budget,
        names=[row.name for row in found.scores] if found else list(sizes),
        scores=found and charts.score_chart(found.scores),
        context=charts.context_chart(sizes, budget) if sizes else None,
        kinds=EVIDENCE,
        describe_scores=describe_scores,
        describe_measurement=describe_measurement,
        shown=PAIRS_SHOWN,
        evaluation=evaluation,
        pairs=pairs,
        versions=versions,
    )


def _longest_run(workspace: Folder) -> tuple[str, dict[str, list[int]]]:
    if not (run := max(workspace.trajectories, key=lambda run: len(run.messages), default=None)):
        return "", {}
    return run.task, {"as recorded": usage_of(run, []).requests}
