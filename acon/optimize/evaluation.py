"""One `eval`: several playbooks on the same draws of the same tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

from acon.audit.usage import usage_of
from acon.errors import AconError
from acon.evidence.ladder import Ladder
from acon.evidence.levels import Outcome
from acon.evidence.live import Live
from acon.evidence.replay import Replay
from acon.evidence.retention import check, request_sizes
from acon.evidence.split import shuffled, sides_of
from acon.evidence.trials import Draw, Trials, draws_of
from acon.files import suggest
from acon.optimize.plan import Plan
from acon.optimize.scores import Estimate, Evaluation, Group, Score, Split
from acon.optimize.statistics import interval, sign_flip
from acon.playbook.entries import Playbook
from acon.playbook.versions import Level
from acon.trajectory.records import is_success
from acon.trajectory.redact import redact
from acon.trajectory.values import scalar_text
from acon.workspace.folder import Folder
from acon.workspace.models import Models

FALSE_ALARM = 0.05
"""The chance of calling any row worse when none is. So too for better."""
TAIL = 0.025
MAX_REPEATS = 3
MAX_GROUPS = 20
NO_VALUE = "(none)"
NEEDS: dict[Level, str] = {
    "retention": "runs that pass the context budget and use an earlier value: `acon collect LOG...`",
    "replay": "logs that pass the context budget, and their model as [models] agent in acon.toml",
    "live": "an agent to run: `acon collect --tasks FILE` with --agent or --run",
}


@dataclass(frozen=True)
class Request:
    entrants: dict[str, Playbook | None]
    """No playbook means full context."""
    reference: str
    level: Level | None = None
    split: Split = "heldout"
    repeats: int | None = None
    by: Sequence[str] = ()
    errors_fail: bool = False
    """Whether an error on one side alone counts against it, so that no row can hide its losses in errors."""


class Evaluator:
    def __init__(self, workspace: Folder, team: Models, ladder: Ladder, request: Request) -> None:
        self._workspace, self._ladder, self._request = workspace, ladder, request
        levels = [level for level in ladder.levels if level.tasks and request.level in (None, level.level)]
        if not levels:
            raise AconError(
                f"There is nothing to evaluate on. It needs {NEEDS[request.level or 'retention']}."
            )
        self.trials = trials = Trials(levels[-1], workspace.config.concurrency, sides_of(workspace))
        sides = {"heldout": trials.heldout, "training": trials.training}
        tasks = sides.get(request.split, shuffled(list(trials.evidence.tasks)))
        if not tasks:
            raise AconError(f"No task is in the {request.split} split. Collect more, or use --split all.")
        # A number of repeats that was asked for is worth more runs, though never more than the limits.
        most = len(tasks) * len(request.entrants) * (request.repeats or 1)
        runs = workspace.config.optimize.runs if trials.is_noisy and not request.repeats else most
        self.plan = Plan.within(team.meter.limits, runs, trials, team)
        each = (self.plan.search_runs + self.plan.gate_runs) // len(request.entrants)
        self.repeats = (
            (request.repeats or min(max(each // len(tasks), 1), MAX_REPEATS)) if trials.is_noisy else 1
        )
        self.tasks = tasks[: max(each // self.repeats, 1)]
        self.left_out = len(tasks) - len(self.tasks)
        self._groups = {(f, value): some for f in request.by for value, some in self._grouped(f).items()}

    @property
    def runs(self) -> int:
        return len(self.tasks) * self.repeats * len(self._request.entrants)

    def run(self) -> Evaluation:
        config, request, level = self._workspace.config, self._request, self.trials.evidence.level
        self.trials.run(list(request.entrants.values()), self._draws(self.tasks), f"Evaluating by {level}")
        example = max(self.tasks, key=self._peak)
        return Evaluation(
            created=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            evidence=level,
            split=request.split,
            tasks=len(self.tasks),
            repeats=self.repeats,
            model=config.model_for("compressor").model,
            context_budget=config.context_budget,
            prompt_only=self._ladder.compressors.prompt_only,
            reference=request.reference,
            scores=self._scores(self.tasks, 0.5 if self._groups else 1),
            groups=[
                Group(field=f, value=v, scores=self._scores(some, 0.5 / len(self._groups)))
                for (f, v), some in self._groups.items()
            ],
            example_task=example,
            example={name: self._sizes(playbook, example) for name, playbook in request.entrants.items()},
        )

    def _draws(self, tasks: Sequence[str]) -> list[Draw]:
        return draws_of(tasks, range(self.repeats))

    def _outcomes(self, playbook: Playbook | None, task: str) -> list[Outcome]:
        return list(filter(None, self.trials.outcomes(playbook, self._draws([task]))))

    def _scores(self, tasks: Sequence[str], share: float) -> list[Score]:
        """`share` is the part of the false alarm rate that this table may use."""
        alpha = share * FALSE_ALARM / (len(self._request.entrants) - 1)
        return [
            self._score(name, playbook, tasks, alpha) for name, playbook in self._request.entrants.items()
        ]

    def _score(self, name: str, playbook: Playbook | None, tasks: Sequence[str], alpha: float) -> Score:
        by_task = [outcomes for task in tasks if (outcomes := self._outcomes(playbook, task))]
        outcomes = [outcome for of_task in by_task for outcome in of_task]
        figures: dict[str, Any] = {}
        if outcomes:
            figures = {
                "score": _estimate([fmean(outcome.score for outcome in some) for some in by_task], floor=0),
                "peak_tokens": fmean(outcome.peak_tokens for outcome in outcomes),
                "tokens": fmean(outcome.tokens for outcome in outcomes),
            }
        if usages := [outcome.run.stats for outcome in outcomes if outcome.run]:
            whole = [all(is_success(o.score) for o in some) for some in by_task if len(some) == self.repeats]
            figures["pass_k"] = fmean(whole) if whole else None
            for figure in ("steps", "repeated_calls", "dependency", "cost"):
                values = [getattr(usage.usage if figure == "cost" else usage, figure) for usage in usages]
                figures[figure] = None if None in values else fmean(values)
        if name != self._request.reference:
            figures |= self._against_reference(playbook, tasks, alpha)
        unscored = len(tasks) * self.repeats - len(outcomes)
        return Score(name=name, tasks=len(by_task), runs=len(outcomes), unscored=unscored, **figures)

    def _against_reference(
        self, playbook: Playbook | None, tasks: Sequence[str], alpha: float
    ) -> dict[str, Any]:
        request = self._request
        reference = request.entrants[request.reference]
        assert reference is not None
        paired = self.trials.paired(playbook, reference, self._draws(tasks), errors_fail=request.errors_fail)
        if not (gains := [-task.gain for task in paired.values()]):
            return {}
        sides = {"better": gains, "worse": [-gain for gain in gains]}
        standing = next((word for word, side in sides.items() if sign_flip(side, alpha) <= alpha), "unclear")
        return {"gain": _estimate(gains, floor=-1), "standing": standing}

    def _grouped(self, field: str) -> dict[str, list[str]]:
        known = {run.task: run.fields for run in self._workspace.trajectories}
        if isinstance(live := self.trials.evidence, Live):
            known = {task: {**fields, **known.get(task, {})} for task, fields in live.by_id.items()}
        names = sorted({name for task in self.tasks for name in known[task]})
        if field not in names:
            raise AconError(
                f"No task has a field {field!r}. {suggest(field, names) if names else ''}".strip()
            )
        groups: dict[str, list[str]] = {}
        for task in self.tasks:
            groups.setdefault(redact(scalar_text(known[task].get(field, NO_VALUE))), []).append(task)
        if len(groups) > MAX_GROUPS:
            raise AconError(f"{field} has {len(groups)} values, and --by shows at most {MAX_GROUPS} groups.")
        return dict(sorted(groups.items()))

    def _peak(self, task: str) -> int:
        sides = [self._outcomes(playbook, task) for playbook in self._request.entrants.values()]
        return max(outcomes[0].peak_tokens for outcomes in sides) if all(sides) else 0

    def _sizes(self, playbook: Playbook | None, task: str) -> list[int]:
        """Any summary that this needs is in the journal by now."""
        if not (outcomes := self._outcomes(playbook, task)):
            return []
        if run := outcomes[0].run:
            return usage_of(run.trajectory, []).requests
        evidence = self.trials.evidence
        case = evidence.case(task) if isinstance(evidence, Replay) else self._ladder.cases[task][0]
        return request_sizes(case, list(check(case, self._ladder.compressors(playbook))) if playbook else [])


def _estimate(values: Sequence[float], floor: float) -> Estimate:
    low, high = interval(values, TAIL)
    return Estimate(mean=fmean(values), low=max(low, floor), high=high)
