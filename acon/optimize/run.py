"""One `optimize`: propose on training tasks, test once on held-out tasks, and record what happened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from acon.evidence.ladder import Ladder
from acon.evidence.pairs import cited_by, open_pairs, pair_store
from acon.evidence.split import sides_of
from acon.evidence.trials import Trials
from acon.models.meter import RESUME, LimitReachedError
from acon.optimize.attempts import Attempts, passed
from acon.optimize.gate import Decision, Gate
from acon.optimize.guard import Guard
from acon.optimize.lab import Candidate, Lab
from acon.optimize.methods import load_method
from acon.optimize.obstacles import obstacle
from acon.optimize.plan import Plan
from acon.playbook.deltas import Delta
from acon.playbook.entries import Playbook
from acon.playbook.versions import Measurement, Version
from acon.trajectory.messages import actions_of
from acon.workspace.folder import Folder
from acon.workspace.models import Models

MAX_PROBLEMS_SHOWN = 8
DRAFT = "a draft from "

Reviewer = Callable[[Playbook, tuple[Delta, ...]], Sequence[Delta]]
"""Given the parent and a candidate's deltas, gives back those that a person approves."""


@dataclass(frozen=True)
class Optimized:
    decision: Decision
    version: Version | None = None
    """The version that was made, whether or not it became current."""


class Optimizer:
    def __init__(self, workspace: Folder, team: Models, ladder: Ladder) -> None:
        self._workspace, self._team, self._ladder = workspace, team, ladder
        config, versions = workspace.config, workspace.versions.all()
        self.parent = workspace.versions.get()
        self._attempts = attempts = Attempts(versions, self.parent)
        # What a killed search stored must not steer the search that takes its place.
        finished = cited_by(attempts.failed)
        stored = (p for p in pair_store(workspace) if p.id in finished or not p.version.startswith(DRAFT))
        self._pairs = open_pairs(stored, self.parent, versions)
        self._sides = sides_of(workspace)
        self._trials = [Trials(evidence, config.concurrency, self._sides) for evidence in ladder.levels]
        decider, margin = self._trials[-1], config.optimize.margin
        self.level = decider.evidence.level
        self.plan = Plan.within(team.meter.limits, config.optimize.runs, decider, team)
        self.gate = Gate(decider, self.plan.gate_runs, margin, attempts.failed_tests, attempts.earlier_tests)

    def run(self, method: str, *, shorten: bool = False, review: Reviewer | None = None) -> Optimized:
        lab = self.lab(shorten=shorten)
        if reason := obstacle(lab, method, self.parent, bool(self._pairs)):
            return _untested(reason)
        try:
            if (candidate := load_method(method)(lab)) is None or not lab.changed([candidate]):
                problems = list(dict.fromkeys(lab.problems))[:MAX_PROBLEMS_SHOWN]
                return _untested(" ".join(problems) or "No edit was proposed.")
            if review and (candidate := _reviewed(candidate, review, lab)) is None:
                return _untested("No delta was approved.")
            # A second test that is no larger would only use up the error rate.
            if earlier := self._attempts.tested(candidate.playbook, self.level, self.gate.draws):
                return _untested(f"The best candidate is {earlier.name} again. Collect more.")
            gate = replace(self.gate, runs=self.gate.runs + max(lab.runs_left, 0))
            decision = gate.test(self.parent.playbook, candidate.playbook, shorten=shorten)
        except LimitReachedError as error:
            return _untested(f"Stopped early: {error}. {RESUME}")
        self._keep_pairs(lab, candidate)
        return Optimized(decision, self._record(candidate, decision, method))

    def lab(self, *, shorten: bool = False) -> Lab:
        config, is_heldout = self._workspace.config, self._sides.is_heldout
        pairs = [pair for pair in self._pairs if not is_heldout(pair.task)]
        cases = [case for task, cases in self._ladder.cases.items() if not is_heldout(task) for case in cases]
        calls = (
            call for case in cases for message in case.trajectory.messages for call in actions_of(message)
        )
        tools = {call.tool for call in calls} | {need.tool for pair in pairs for need in pair.lost}
        return Lab(
            parent=self.parent.playbook,
            pairs=pairs,
            cases=cases,
            ladder=self._trials,
            team=self._team,
            compressors=self._ladder.compressors,
            guard=Guard(pairs, frozenset(tools), config.optimize.playbook_tokens),
            runs=self.plan.search_runs,
            workers=config.concurrency,
            attempt=str(len(self._attempts.failed)),
            rejected=self._attempts.rejected,
            promising=self._attempts.promising,
            shorten=shorten,
        )

    def _keep_pairs(self, lab: Lab, candidate: Candidate) -> None:
        """Those that the search found and learned from, so that `why` can show them."""
        cited = cited_by([candidate])
        draft = {"version": DRAFT + self.parent.name}
        pair_store(self._workspace).put(
            pair.model_copy(update=draft) for pair in lab.found if pair.id in cited
        )

    def _record(self, candidate: Candidate, decision: Decision, method: str) -> Version:
        config, versions = self._workspace.config, self._workspace.versions
        measurement = None
        if decision.heldout:
            measurement = Measurement(
                verdict=decision.verdict,
                evidence=self.level,
                heldout=decision.heldout,
                prompt_only=self._ladder.compressors.prompt_only,
                model=config.model_for("compressor").model,
                context_budget=config.context_budget,
            )
        version = self._attempts.recorded(candidate.playbook, measurement) or versions.add(
            candidate.playbook,
            f"optimize {method}",
            parent=self.parent.name,
            deltas=candidate.deltas,
            feedback=candidate.feedback,
            measurement=measurement,
        )
        if passed(version):
            versions.promote(version)
        return version


def _reviewed(candidate: Candidate, review: Reviewer, lab: Lab) -> Candidate | None:
    approved = tuple(review(lab.parent, candidate.deltas))
    if approved == candidate.deltas:
        return candidate
    return next(iter(lab.changed([lab.extend(lab.start, approved, candidate.feedback)])), None)


def _untested(reason: str) -> Optimized:
    return Optimized(Decision("unproven", None, reason))
