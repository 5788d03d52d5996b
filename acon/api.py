"""The Python API, which the command line, the tests and the benchmarks all use.

Each method imports what it needs when it is called, so that an export does not wait for the optimizer.
"""

import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

from acon.errors import AconError
from acon.files import write_record
from acon.workspace.folder import Folder

if TYPE_CHECKING:
    from acon.evidence.find_pairs import Collected
    from acon.models.meter import Limits
    from acon.optimize.run import Reviewer
    from acon.optimize.scores import SplitName
    from acon.results import CollectResult, EvalEstimate, EvalResult, OptimizeResult
    from acon.rollout.agents import Agent, Task
    from acon.workspace.models import Models
    from acon.workspace.session import AgentTasks, Session

StrPath = str | PathLike[str]
ERRORS_SHOWN = 5


class Workspace:
    """A folder in which a guideline is tuned. Every mistake is raised as an `AconError`.

    With `verbose`, progress and remarks go to standard error. Otherwise remarks go to the logger `acon`.
    """

    def __init__(self, folder: Folder, *, verbose: bool = False) -> None:
        self.folder = folder
        self.versions = folder.versions
        self._verbose = verbose
        self._agent: AgentTasks | None = None

    @classmethod
    def create(
        cls,
        path: StrPath,
        model: str,
        *,
        guideline: StrPath | None = None,
        preset: str | None = None,
        verbose: bool = False,
        **settings: Any,
    ) -> Self:
        """Make a workspace. `settings` are those of acon.toml, such as `context_budget` and `api_base`.

        Its first version holds `guideline`, whose wording is locked, or a `preset`, or else the starter.
        """
        from acon.playbook.guideline_file import STARTER, read_guideline
        from acon.playbook.presets import find_preset

        if guideline and preset:
            raise AconError("Start from either --guideline or --preset.")
        playbook = read_guideline(Path(guideline), locked=True) if guideline else None
        if preset:
            playbook = find_preset(preset).version.playbook
        if not playbook and not Folder(Path(path)).versions.pointer.exists():
            playbook = read_guideline(STARTER)
        given = {name: value for name, value in {"model": model, **settings}.items() if value is not None}
        return cls(Folder.create(Path(path), given, playbook), verbose=verbose)

    @classmethod
    def open(cls, path: StrPath = ".", *, verbose: bool = False) -> Self:
        """Open the workspace that is, or that holds, this folder."""
        return cls(Folder.open(Path(path)), verbose=verbose)

    def collect(
        self,
        logs: StrPath | Sequence[StrPath] = (),
        *,
        labels: StrPath | None = None,
        tasks: "StrPath | Sequence[Task] | None" = None,
        agent: "str | Agent | None" = None,
        run: str | None = None,
        check: str | None = None,
        evidence: str | None = None,
        exhaustive: bool = False,
        dry_run: bool = False,
        **limits: float | None,
    ) -> "CollectResult":
        """Find pairs in `logs`, or by running an agent on `tasks`, or else in all that was collected before.

        `agent` is `MODULE:FUNCTION`, or a function, which then runs in this process and is not stored.
        `limits` are `max_calls`, `max_tokens` and `max_cost`, here and in the other methods.
        """
        from acon.evidence import choose, collect, live_setup
        from acon.logs.read import read_logs

        paths = [Path(logs)] if isinstance(logs, str | PathLike) else list(map(Path, logs))
        if (
            bool(tasks) != bool(agent or run or check)
            or (tasks and (paths or labels))
            or (labels and not paths)
        ):
            raise AconError("Give either LOG... [--labels FILE], or --tasks FILE with --agent or --run.")
        if evidence and (paths or tasks) and (evidence == "live") != bool(tasks):
            raise AconError("Live evidence comes from --tasks FILE, and every other kind from LOG...")
        reading = read_logs(paths, Path(labels) if labels else None) if paths else None
        setup = live_setup.given_agent(tasks, agent, run, check) if tasks else None
        if not (paths or tasks):
            evidence = evidence or choose.remembered_choice(self.folder)
            setup = (
                (self._agent or live_setup.read_setup(self.folder)) if evidence in (None, "live") else None
            )
        found = []
        with self.session(limits, dry_run, setup, exhaustive) as session:
            if not tasks and evidence != "live":
                found.append(collect.collect_logs(session, reading or (), evidence, exhaustive))
            if setup:
                found.append(collect.collect_live(session, exhaustive))
            if not dry_run:
                choose.remember_choice(self.folder, evidence)
            if setup and tasks and found[-1].trajectories:
                self._agent = None if live_setup.save_setup(self.folder, setup, tasks) else setup
        for remark in reading.remarks() if reading else ():
            self._notify(remark)
        return self._collected([part for part in found if part.evidence], session)

    def optimize(
        self,
        *,
        method: str = "delta",
        shorten: bool = False,
        evidence: str | None = None,
        review: "Reviewer | None" = None,
        reflector: Any = None,
        curator: Any = None,
        dry_run: bool = False,
        **limits: float | None,
    ) -> "OptimizeResult":
        """Learn from the pairs. The new version becomes current only if it passes the held-out test.

        `review` is given the parent and the deltas before the test, and returns those to keep. `reflector`
        and `curator` are DSPy modules to use in place of those in `acon.optimize`.
        """
        from acon.evidence.choose import choose_evaluator, remembered_choice
        from acon.optimize.gate import Decision
        from acon.optimize.methods import check_method
        from acon.optimize.run import Optimization, Options
        from acon.results import OptimizeResult, Spent, Untested

        check_method(method := method.lower())
        with self.session(limits, dry_run, self._agent) as session:
            evaluator = choose_evaluator(session, evidence or remembered_choice(self.folder))
            optimization = Optimization(evaluator, Options(method, shorten, review, reflector, curator))
            estimate = evaluator.priced(optimization.estimate())
            if dry_run:
                decision = Decision("unproven", optimization.why_not() or optimization.gate.why_not() or "")
            else:
                decision = optimization.run()
        return OptimizeResult(
            verdict=decision.verdict,
            version=(optimization.version or optimization.parent).name,
            current=self.versions.current_name(),
            evidence=evaluator.evidence,
            heldout=decision.heldout or Untested(),
            reason=decision.reason,
            problems=list(dict.fromkeys(optimization.problems)),
            estimate=estimate,
            heldout_tasks=len(optimization.gate.tasks),
            spent=Spent.of(session.models.meter),
            made=optimization.version,
        )

    def evaluate(
        self,
        versions: Sequence[str] = (),
        *,
        evidence: str | None = None,
        split: "SplitName" = "heldout",
        repeats: int | None = None,
        by: Sequence[str] = (),
        check: bool = False,
        cases: StrPath | None = None,
        dry_run: bool = False,
        **limits: float | None,
    ) -> "EvalResult | EvalEstimate":
        """Compare versions with the first one named. By default, the current one with its parent.

        With `check`, no baseline is run and no result is stored. `cases` is a file from `export(to="cases")`,
        which takes the place of the logs.
        """
        from acon.evidence.choose import choose_evaluator, remembered_choice, require_samples
        from acon.evidence.facts.evaluator import evaluator_of_file
        from acon.optimize.evaluation import EvalRequest, PolicyComparison, rows_for
        from acon.optimize.scores import evaluation_path
        from acon.results import EvalEstimate, EvalResult, Spent

        request = EvalRequest(
            *rows_for(self.folder, versions, check), "all" if cases else split, repeats, by, check
        )
        with self.session(limits, dry_run, self._agent) as session:
            if cases:
                evaluator = evaluator_of_file(session, Path(cases))
            else:
                evaluator = choose_evaluator(session, evidence or remembered_choice(self.folder))
            require_samples(evaluator, "evaluate on")
            comparison = PolicyComparison(evaluator, request)
            if comparison.left_out:
                self._notify(
                    f"{comparison.left_out:,} tasks are left out, to keep to the limits and [optimize] runs."
                )
            if dry_run:
                estimate = evaluator.priced(comparison.estimate())
                return EvalEstimate(
                    evidence=evaluator.evidence, tasks=len(comparison.tasks), estimate=estimate
                )
            found = comparison.run()
            if not any(row.gain for row in found.scores):
                raise AconError(
                    "No two runs of a task could be scored and compared. `acon collect` shows the errors."
                )
            if not check:
                write_record(evaluation_path(self.folder), found)
        return EvalResult(
            **dict(found),
            regression=bool(found.regressions),
            too_little_data=found.is_inconclusive(session.config.optimize.margin),
            spent=Spent.of(session.models.meter),
        )

    def export(
        self, version: str | None = None, *, to: str = "guideline", output: StrPath | None = None
    ) -> str:
        """Give a version in the form that a target takes, and write it to `output` if there is one."""
        from acon.ship.export import export_data, export_version

        chosen, path = self.versions.get(version), Path(output) if output else None
        text, remarks = export_data(self.folder, chosen, to, path) or export_version(
            self.folder, chosen, to, path
        )
        for remark in remarks:
            self._notify(remark)
        return text

    def open_models(self, limits: "Limits") -> "Models":
        """Set up the models for one call of a method. A subclass may supply its own."""
        from acon.workspace.models import Models

        return Models.of(self.folder, limits)

    @contextmanager
    def session(
        self,
        limits: dict[str, Any],
        dry_run: bool = False,
        agent: "AgentTasks | None" = None,
        exhaustive: bool = False,
    ) -> Iterator["Session"]:
        """Lock the workspace and set up its models. The limits of acon.toml hold where none is given."""
        from acon.models.meter import RESUME, LimitReachedError
        from acon.report.progress import showing_progress
        from acon.ship.targets import runs_code
        from acon.workspace.session import Session

        config = self.folder.config
        if exhaustive:
            config = config.model_copy(
                update={"collect": config.collect.model_copy(update={"tasks": sys.maxsize})}
            )
        with self.folder.writing(), ExitStack() as closing:
            models = self.open_models(config.limits(limits))
            models.meter.is_paused = dry_run
            if self._verbose:
                closing.enter_context(showing_progress(models.meter))
            prompt_only, runs = not runs_code(config.target), self.folder.trajectories
            try:
                yield Session(
                    self.folder, config, models, runs, agent, prompt_only, dry_run, self._notify, closing
                )
            except LimitReachedError as error:
                raise AconError(f"Stopped with no result: {error}. {RESUME}") from None

    def _collected(self, parts: "list[Collected]", session: "Session") -> "CollectResult":
        from acon.evidence.confirm import ConfirmStatus
        from acon.results import CollectResult, Spent

        if not parts:
            raise AconError(
                "Nothing has been collected yet. Give LOG..., or --tasks FILE with --agent or --run."
            )
        pairs, errors = [p for part in parts for p in part.pairs], [e for part in parts for e in part.errors]
        for error in list(dict.fromkeys(errors))[:ERRORS_SHOWN]:
            self._notify(f"Error in {error}")
        if (failed := sum(part.failed for part in parts)) > (scored := sum(part.scored for part in parts)):
            raise AconError(
                f"{failed:,} of {failed + scored:,} runs ended in an error, such as {errors[0]}. "
                "Nothing that was stored is lost. Fix the cause, and run this again."
            )
        return CollectResult(
            evidence=parts[-1].evidence,
            trajectories=sum(part.trajectories for part in parts),
            boundaries=sum(part.boundaries for part in parts),
            pairs=len(pairs),
            pairs_by_evidence=Counter(pair.evidence for pair in pairs),
            errors=len(errors),
            suspects={
                status: sum(part.statuses[status] for part in parts) for status in get_args(ConfirmStatus)
            },
            estimate=sum((part.estimate for part in parts[1:]), parts[0].estimate),
            spent=Spent.of(session.models.meter),
        )

    def _notify(self, remark: str) -> None:
        from acon.report.terminal import note

        (note if self._verbose else logging.getLogger("acon").warning)(remark)
