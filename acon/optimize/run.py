"""One `optimize`: propose on training tasks, test once on held-out tasks, and record what happened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from acon.evidence.ladder import Ladder
from acon.evidence.pairs import open_pairs, pair_store
from acon.evidence.split import sides_of
from acon.evidence.trials import Trials
from acon.models.meter import LimitReachedError
from acon.optimize.gate import Decision, Gate
from acon.optimize.guard import Guard
from acon.optimize.lab import Candidate, Lab
from acon.optimize.methods import SHORTENING, method_named
from acon.optimize.plan import Plan
from acon.playbook.deltas import Delta
from acon.playbook.entries import Playbook
from acon.playbook.versions import Level, Measurement, Version
from acon.trajectory.messages import actions_of
from acon.workspace.folder import Workspace
from acon.workspace.team import Team

MAX_REJECTED_SHOWN = 12
MAX_PROBLEMS_SHOWN = 8

Reviewer = Callable[[Playbook, tuple[Delta, ...]], Sequence[Delta]]
"""Given the parent and a candidate's deltas, gives back those that a person approves."""


@dataclass(frozen=True)
class Optimized:
    decision: Decision
    version: Version | None = None
    """The version that was made, whether or not it became current."""


class Optimizer:
    def __init__(self, workspace: Workspace, team: Team, ladder: Ladder) -> None:
        self._workspace, self._team, self._ladder = workspace, team, ladder
        config = workspace.config
        self.parent = workspace.versions.get()
        self._pairs = open_pairs(workspace, self.parent)
        self._siblings = [v for v in workspace.versions.all() if v.parent == self.parent.name]
        self._failed = [v for v in self._siblings if v.origin.startswith("optimize") and not _passed(v)]
        self._sides = sides_of(workspace)
        self._trials = [Trials(evidence, config.concurrency, self._sides) for evidence in ladder.levels]
        self.level: Level = ladder.levels[-1].level
        self.plan = Plan.within(team.meter.limits, config.optimize.runs, self._trials[-1], team)
        failed_tests = sum(version.measurement is not None for version in self._failed)
        others = (v for v in workspace.versions.all() if v.measurement and v.parent != self.parent.name)
        earlier_tests = failed_tests + len(list(others))
        self.gate = Gate(
            self._trials[-1], self.plan.gate_runs, config.optimize.margin, failed_tests, earlier_tests
        )

    def run(self, method: str, *, shorten: bool = False, review: Reviewer | None = None) -> Optimized:
        propose, lab = method_named(method), self.lab(shorten=shorten)
        if obstacle := self._obstacle(lab, method):
            return Optimized(Decision("unproven", None, obstacle))
        try:
            if (candidate := propose(lab)) is None or not lab.changed([candidate]):
                problems = list(dict.fromkeys(lab.problems))[:MAX_PROBLEMS_SHOWN]
                return Optimized(Decision("unproven", None, " ".join(problems) or "No edit was proposed."))
            if review and (candidate := _reviewed(candidate, review, lab)) is None:
                return Optimized(Decision("unproven", None, "No delta was approved."))
            if earlier := self._tested_before(candidate):
                return Optimized(
                    Decision("unproven", None, f"The best candidate is {earlier.name} again. Collect more.")
                )
            gate = replace(self.gate, runs=self.gate.runs + max(lab.runs_left, 0))
            decision = gate.test(self.parent.playbook, candidate.playbook, shorten=shorten)
        except LimitReachedError as error:
            advice = "Run it again: the calls made so far are in the journal and cost nothing."
            return Optimized(Decision("unproven", None, f"Stopped early: {error}. {advice}"))
        version = self._record(candidate, decision, method)
        self._keep_pairs(lab, candidate)
        return Optimized(decision, version)

    def lab(self, *, shorten: bool = False) -> Lab:
        config, is_heldout = self._workspace.config, self._sides.is_heldout
        pairs = [pair for pair in self._pairs if not is_heldout(pair.task)]
        cases = [case for task, cases in self._ladder.cases.items() if not is_heldout(task) for case in cases]
        calls = (
            call for case in cases for message in case.trajectory.messages for call in actions_of(message)
        )
        tools = {call.tool for call in calls} | {need.tool for pair in pairs for need in pair.lost}
        useless = [version for version in self._failed if _gain(version) <= 0]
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
            attempt=str(len(self._failed)),
            rejected=[delta for v in useless if v.measurement for delta in v.deltas][-MAX_REJECTED_SHOWN:],
            promising=self._promising(),
            shorten=shorten,
        )

    def _promising(self) -> Candidate | None:
        last = self._failed[-1] if self._failed else None
        if last and last.origin == "optimize delta" and (_gain(last) > 0 or not last.measurement):
            return Candidate(last.playbook, last.deltas, last.feedback)
        return None

    def _obstacle(self, lab: Lab, method: str) -> str:
        if lab.shorten and method not in SHORTENING:
            return f"The {method} method has no step that shortens. Use {' or '.join(SHORTENING)}."
        if lab.shorten and self.level == "retention":
            return (
                "Shortening needs replay or live evidence, since retention cannot see lost intent. "
                "Set [models] agent in acon.toml, or run `acon collect --tasks`."
            )
        if method != "delta":
            # The published methods find their own evidence.
            return (
                "" if lab.decider.training else "There is no training task. Run `acon collect` on more runs."
            )
        if lab.shorten:
            return (
                ""
                if lab.cases
                else "No training run passes the context budget, so there is nothing to shorten."
            )
        if lab.pairs or (self.level == "live" and lab.decider.training):
            return ""
        if self._pairs:
            return "All the pairs are on held-out tasks, which are never learned from. Collect more tasks."
        if self.parent.feedback:
            return f"No pairs are left. Run `acon collect` to see what {self.parent.name} still loses."
        return (
            "There are no pairs to learn from. Run `acon collect` on more or longer runs, or lower "
            "context_budget in acon.toml so that they are compressed. If compression loses nothing, try "
            "`acon optimize --shorten`."
        )

    def _tested_before(self, candidate: Candidate) -> Version | None:
        """A second test that is no larger would only use up the error rate."""
        for version in self._failed:
            measured = version.measurement
            if (
                version.playbook.hash == candidate.playbook.hash
                and measured
                and measured.evidence == self.level
            ):
                is_smaller = measured.heldout.runs < len(self.gate.tasks) * self.gate.repeats
                if _gain(version) <= 0 or not is_smaller:
                    return version
        return None

    def _keep_pairs(self, lab: Lab, candidate: Candidate) -> None:
        """Those that the search found and learned from, so that `why` can show them."""
        cited = {pair for item in candidate.feedback for pair in item.pairs}
        cited |= {pair for delta in candidate.deltas for pair in delta.pairs}
        draft = {"version": f"a draft from {self.parent.name}"}
        pair_store(self._workspace).put(
            pair.model_copy(update=draft) for pair in lab.found if pair.id in cited
        )

    def _record(self, candidate: Candidate, decision: Decision, method: str) -> Version:
        config, versions = self._workspace.config, self._workspace.versions
        measurement = decision.heldout and Measurement(
            verdict=decision.verdict,
            evidence=self.level,
            heldout=decision.heldout,
            prompt_only=self._ladder.compressors.prompt_only,
            model=config.model_for("compressor").model,
            context_budget=config.context_budget,
        )
        # A command killed between writing a version and promoting it finds that version here.
        same = (v for v in self._siblings if (v.playbook, v.measurement) == (candidate.playbook, measurement))
        version = next(same, None) or versions.add(
            candidate.playbook,
            f"optimize {method}",
            parent=self.parent.name,
            deltas=candidate.deltas,
            feedback=candidate.feedback,
            measurement=measurement,
        )
        if _passed(version):
            versions.promote(version)
        return version


def _reviewed(candidate: Candidate, review: Reviewer, lab: Lab) -> Candidate | None:
    approved = tuple(review(lab.parent, candidate.deltas))
    if approved == candidate.deltas:
        return candidate
    return next(iter(lab.changed([lab.extend(lab.start, approved, candidate.feedback)])), None)


def _passed(version: Version) -> bool:
    return version.measurement is not None and version.measurement.verdict != "unproven"


def _gain(version: Version) -> float:
    return (
        version.measurement.heldout.after - version.measurement.heldout.before if version.measurement else 0
    )
