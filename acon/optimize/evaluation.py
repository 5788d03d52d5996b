"""One `eval`: several policies on the same samples of the same tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

from acon.errors import AconError
from acon.evidence.evaluator import Baseline, Evaluator, Outcome, Spend, TaskSample, in_turn
from acon.evidence.score_cache import ScoreCache
from acon.evidence.split import read_split, shuffled
from acon.files import suggest
from acon.optimize.plan import affordable_runs, scoring_spend
from acon.optimize.scores import PLAIN_PROMPT, Evaluation, Group, Mean, Score, SplitName
from acon.optimize.statistics import interval, sign_flip
from acon.playbook.guideline_file import PLAIN, read_guideline
from acon.playbook.policy import Policy
from acon.trajectory.records import is_success
from acon.trajectory.redact import redact
from acon.trajectory.values import scalar_text
from acon.workspace.folder import Folder

FALSE_ALARM = 0.05
"""The chance of calling any row worse when none is. So too for better."""
TAIL = 0.025
MAX_REPEATS = 3
MAX_GROUPS = 20
LOGGED_SHARE = 0.25
"""The share of the token limit that may go on the logs' own compactions, whose spans are long."""
NO_VALUE = "(none)"


@dataclass(frozen=True)
class EvalRequest:
    """What to compare, and on which tasks."""

    rows: dict[str, Policy | Baseline]
    reference: str
    split: SplitName = "heldout"
    repeats: int | None = None
    by: Sequence[str] = ()
    is_check: bool = False
    """For CI. An error on one side alone then counts against it, so that errors hide no loss."""


def rows_for(
    folder: Folder, names: Sequence[str], is_check: bool
) -> tuple[dict[str, Policy | Baseline], str]:
    """Give the rows for the named versions, and the name of the one that the others are compared with."""
    versions = folder.versions
    chosen, current = {v.name: v for v in map(versions.get, names or ["current"])}, versions.get()
    if len(chosen) == 1 and (is_check or not names):
        other = current.parent if current.name in chosen else current.name
        chosen = {other: versions.get(other), **chosen} if other else chosen
    rows: dict[str, Policy | Baseline] = (
        {} if is_check else {Baseline.FULL_CONTEXT.value: Baseline.FULL_CONTEXT}
    )
    if not is_check or len(chosen) == 1:
        rows[PLAIN_PROMPT] = folder.policy(read_guideline(PLAIN))
    rows |= {name: folder.policy(version.playbook) for name, version in chosen.items()}
    return rows, next(iter(chosen)) if len(chosen) > 1 else PLAIN_PROMPT


class PolicyComparison:
    """Plans an evaluation within the limits, and runs it."""

    def __init__(self, evaluator: Evaluator, request: EvalRequest) -> None:
        self._evaluator, self._request, self._scores = evaluator, request, ScoreCache(evaluator)
        session, split = evaluator.session, read_split(evaluator.session.folder)
        sides = {"heldout": split.heldout_of, "training": split.training_of, "all": shuffled}
        if not (tasks := sides[request.split](evaluator.samples)):
            raise AconError(f"No task is in the {request.split} split. Collect more, or use --split all.")
        # A number of repeats that was asked for is worth more runs, though never more than the limits.
        most = session.config.optimize.runs if evaluator.is_noisy and not request.repeats else float("inf")
        each = affordable_runs(evaluator, session.models.meter.limits, most) // len(request.rows)
        self.repeats = request.repeats or min(max(each // len(tasks), 1), MAX_REPEATS)
        self.repeats = self.repeats if evaluator.is_noisy else 1
        self.tasks = tasks[: max(each // self.repeats, 1)]
        self.left_out = len(tasks) - len(self.tasks)
        self._samples = evaluator.samples_of(self.tasks, self.repeats)[: max(each, self.repeats)]
        self._logged = [] if request.is_check else in_turn(evaluator.logged_samples, self.tasks)
        limit = LOGGED_SHARE * session.models.meter.limits.tokens
        while len(self._logged) > 1 and self._spend(self._logged).tokens > limit:
            self._logged.pop()
        self._groups = {(f, value): some for f in request.by for value, some in self._grouped(f).items()}

    def estimate(self) -> Spend:
        return self._spend(list({*self._samples, *self._logged}))

    def run(self) -> Evaluation:
        request, session = self._request, self._evaluator.session
        every = list(dict.fromkeys([*self._samples, *self._logged]))
        label = f"Evaluating by {self._evaluator.evidence}"
        self._scores.run(request.rows.values(), every, label)
        self._scores.run([Baseline.LOGGED], self._logged, label)
        groups = {key: [s for s in self._samples if s.task in tasks] for key, tasks in self._groups.items()}
        groups |= {("compaction", "logged"): self._logged} if self._logged else {}
        example = max(self._samples, key=self._peak)
        return Evaluation(
            created=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            evidence=self._evaluator.evidence,
            split=request.split,
            tasks=len(self.tasks),
            repeats=self.repeats,
            model=session.models.compressor.settings.model,
            context_budget=session.config.context_budget,
            prompt_only=session.prompt_only,
            reference=request.reference,
            scores=self._table(self._samples, self._logged, 0.5 if groups else 1),
            groups=[
                Group(
                    field=f,
                    value=v,
                    scores=self._table(some, some if some is self._logged else [], 0.5 / len(groups)),
                )
                for (f, v), some in groups.items()
            ],
            example_task=example.task,
            example={name: list(self._outcome(row, example).requests) for name, row in request.rows.items()},
        )

    def _spend(self, samples: Sequence[TaskSample]) -> Spend:
        policies = sum(
            isinstance(row, Policy) or self._evaluator.is_noisy for row in self._request.rows.values()
        )
        return scoring_spend(self._evaluator, samples, policies)

    def _outcome(self, row: Policy | Baseline, sample: TaskSample) -> Outcome:
        return self._scores.outcomes(row, [sample])[0]

    def _table(
        self, samples: Sequence[TaskSample], logged: Sequence[TaskSample], share: float
    ) -> list[Score]:
        """Score every row. `share` is the part of the false alarm rate that this table may use."""
        rows = [(name, row, samples) for name, row in self._request.rows.items()]
        if logged:
            rows.insert(1, (Baseline.LOGGED.value, Baseline.LOGGED, logged))
        return [self._score(*row, share * FALSE_ALARM / (len(rows) - 1)) for row in rows]

    def _score(self, name: str, row: Policy | Baseline, samples: Sequence[TaskSample], alpha: float) -> Score:
        by_task: dict[str, list[float]] = {}
        outcomes = []
        for sample, outcome in zip(samples, self._scores.outcomes(row, samples), strict=True):
            if outcome.score is not None:
                by_task.setdefault(sample.task, []).append(outcome.score)
                outcomes.append(outcome)
        figures: dict[str, Any] = {}
        if outcomes:
            costs = [outcome.usage.cost for outcome in outcomes]
            figures = {
                "score": _mean(list(map(fmean, by_task.values())), floor=0),
                "peak_tokens": fmean(o.stats.peak_tokens if o.stats else max(o.requests) for o in outcomes),
                "tokens": fmean(outcome.usage.tokens for outcome in outcomes),
                "cost": None if None in costs else fmean(cost or 0 for cost in costs),
            }
        if stats := [outcome.stats for outcome in outcomes if outcome.stats]:
            whole = [
                all(map(is_success, scores)) for scores in by_task.values() if len(scores) == self.repeats
            ]
            figures["pass_k"] = fmean(whole) if whole else None
            for figure in ("steps", "repeated_calls", "dependency"):
                figures[figure] = fmean(getattr(one, figure) for one in stats)
        if name != self._request.reference:
            figures |= self._against_reference(row, samples, alpha)
        unscored = len(samples) - len(outcomes)
        return Score(name=name, tasks=len(by_task), runs=len(outcomes), unscored=unscored, **figures)

    def _against_reference(
        self, row: Policy | Baseline, samples: Sequence[TaskSample], alpha: float
    ) -> dict[str, Any]:
        request = self._request
        paired = self._scores.paired(
            request.rows[request.reference], row, samples, errors_fail=request.is_check
        )
        if not (gains := [task.gain for task in paired.values()]):
            return {}
        sides = {"better": gains, "worse": [-gain for gain in gains]}
        standing = next((word for word, side in sides.items() if sign_flip(side, alpha) <= alpha), "unclear")
        return {"gain": _mean(gains, floor=-1), "standing": standing}

    def _grouped(self, field: str) -> dict[str, list[str]]:
        known = self._evaluator.task_fields()
        names = sorted({name for task in self.tasks for name in known.get(task, ())})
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

    def _peak(self, sample: TaskSample) -> int:
        sides = [self._outcome(row, sample).requests for row in self._request.rows.values()]
        return max(map(max, sides)) if all(sides) else 0


def _mean(values: Sequence[float], floor: float) -> Mean:
    low, high = interval(values, TAIL)
    return Mean(mean=fmean(values), low=max(low, floor), high=high)
