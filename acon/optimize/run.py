"""One `optimize` of a workspace: set up the loop from what is stored, and store what comes of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any

from acon.evidence.evaluator import Evaluator, Spend, total_spend
from acon.evidence.pairs import cited_by, pair_store, save_pairs
from acon.evidence.score_cache import ScoreCache
from acon.evidence.split import read_split
from acon.models.meter import RESUME, LimitReachedError
from acon.optimize.attempts import Attempts, passed
from acon.optimize.gate import Decision, Gate
from acon.optimize.methods import METHODS, SHORTENING
from acon.optimize.plan import affordable_runs, scoring_spend, search_spend
from acon.optimize.training import Candidate, Training
from acon.optimize.validate import Seen
from acon.playbook.deltas import Delta
from acon.playbook.entries import Playbook
from acon.playbook.versions import Measurement, Version

Reviewer = Callable[[Playbook, tuple[Delta, ...]], Sequence[Delta]]
"""Given the parent and a candidate's deltas, gives back those that a person approves."""

NO_TRAINING = "There is no training task to learn from. Run `acon collect` on more or longer runs."
WEAK_EVIDENCE = (
    "Shortening needs facts, replay or live evidence, since retention cannot see lost intent. "
    "Name a [models] judge or agent in acon.toml, or run `acon collect --tasks`."
)


@dataclass(frozen=True)
class Options:
    """What the user asked of one `optimize`."""

    method: str = "delta"
    shorten: bool = False
    review: Reviewer | None = None
    reflector: Any = None
    curator: Any = None


@dataclass
class Optimization:
    """Connects the loop to a workspace's versions, pairs and limits."""

    evaluator: Evaluator
    options: Options
    problems: list[str] = field(default_factory=list)
    """What went wrong along the way."""
    version: Version | None = None
    """The version that was made, whether or not it became current."""

    def __post_init__(self) -> None:
        session, tasks = self.evaluator.session, self.evaluator.samples
        self._folder, settings = session.folder, session.config.optimize
        self.parent, versions, split = (
            self._folder.versions.get(),
            self._folder.versions.all(),
            read_split(self._folder),
        )
        self._attempts = Attempts(versions, self.parent)
        self._origin = f"optimize {self.options.method}{' --shorten' * self.options.shorten}"
        policy = self._folder.policy(self.parent.playbook)
        # Pairs from another policy may have been mended since, and a killed search must not steer its rerun.
        learned = cited_by(version for version in versions if passed(version))
        pairs = [
            p
            for p in pair_store(self._folder)
            if p.policy == policy.hash or not (p.version or p.id in learned)
        ]
        runs = affordable_runs(self.evaluator, session.models.meter.limits, settings.runs)
        self.training = Training(
            scores=ScoreCache(self.evaluator),
            parent=Candidate(policy),
            tasks=split.training_of(tasks),
            stored_pairs=[pair for pair in pairs if not pair.from_search and not split.is_heldout(pair.task)],
            runs=int(runs * settings.search_share),
            attempt=len(self._attempts.failed),
            rejected=self._attempts.rejected,
            reflector=self.options.reflector,
            curator=self.options.curator,
            report=self.problems.append,
        )
        heldout, gate_runs = split.heldout_of(tasks), runs - self.training.runs
        self._gate = Gate(
            ScoreCache(self.evaluator), heldout, gate_runs, settings.false_accept, settings.margin
        )
        # Evidence adds up: a candidate that only lacked tasks is tested again, and costs no new search.
        waiting = self._attempts.promising(self._origin)
        is_due = waiting and not self._attempts.already_tested(waiting.playbook, self._gate)
        self.waiting = waiting if is_due else None
        self.gate = self._attempts.gate_for(self.waiting.playbook if self.waiting else None, self._gate)

    def why_not(self) -> str | None:
        """Say why nothing would be done, if nothing would."""
        method, shorten = self.options.method, self.options.shorten
        if shorten and method not in SHORTENING:
            return f"The {method} method has no step that shortens. Use {' or '.join(SHORTENING)}."
        if shorten and not self.evaluator.sees_meaning:
            return WEAK_EVIDENCE
        if (reason := self.gate.why_not()) and (waiting := self._attempts.promising(self._origin)):
            return f"{waiting.name} is waiting for more tasks. {reason}"
        return None if self.training.tasks or self.waiting else NO_TRAINING

    def estimate(self) -> Spend:
        """Estimate the spend. The gate's early look makes the test cost about three quarters of its most."""
        if self.why_not():
            return Spend()
        test = Spend() if self.gate.why_not() else scoring_spend(self.evaluator, self.gate.samples, 1.5, 0.75)
        return total_spend([test, Spend() if self.waiting else search_spend(self.training)])

    def run(self) -> Decision:
        """Run the loop. The version that it makes is stored, and becomes current if it passed."""
        from acon.optimize.loop import optimize

        if reason := self.why_not():
            return Decision("unproven", reason)
        if reason := self.gate.why_not():
            self.evaluator.session.notify(f"{reason} Until then, a candidate is stored untested.")
        method = resolve_name((SHORTENING if self.options.shorten else METHODS)[self.options.method])
        try:
            if waiting := self.waiting:
                policy = self._folder.policy(waiting.playbook)
                return self._test(Candidate(policy, waiting.deltas, waiting.feedback))
            return optimize(self.training, method, self._test)
        except LimitReachedError as error:
            return Decision("unproven", f"Stopped early: {error}. {RESUME}")

    def _test(self, candidate: Candidate) -> Decision:
        """Let the user review a candidate, put it through the gate, and store it."""
        parent = self.training.parent
        if candidate.policy.hash == parent.policy.hash:
            return Decision("unproven", "No edit was found that helps.")
        if self.options.review:
            approved = tuple(self.options.review(parent.policy.playbook, candidate.deltas))
            if approved != candidate.deltas:
                smaller = self.training.extend(parent, approved, candidate.feedback, Seen())
                candidate = replace(smaller, pairs=candidate.pairs)
            if not candidate.deltas:
                return Decision("unproven", "No delta was approved.")
        playbook = candidate.policy.playbook
        if earlier := self._attempts.already_tested(playbook, self._gate):
            return Decision("unproven", f"The best candidate is {earlier.name} again. Collect more tasks.")
        runs = self._gate.runs + max(self.training.runs_left, 0)
        gate = self._attempts.gate_for(playbook, replace(self._gate, runs=runs))
        if reason := gate.why_not():
            decision = Decision("unproven", reason)
        else:
            decision = gate.test(parent.policy, candidate.policy, shorten=self.options.shorten)
        self._store(candidate, decision)
        return decision

    def _store(self, candidate: Candidate, decision: Decision) -> None:
        session, versions = self.evaluator.session, self._folder.versions
        found = {"version": self.parent.name, "from_search": True}
        collected = {pair.id for pair in self.training.stored_pairs}
        save_pairs(
            self._folder, (p.model_copy(update=found) for p in candidate.pairs if p.id not in collected)
        )
        measurement = decision.heldout and Measurement(
            verdict=decision.verdict,
            evidence=self.evaluator.evidence,
            heldout=decision.heldout,
            prompt_only=session.prompt_only,
            model=session.models.compressor.settings.model,
            context_budget=candidate.policy.context_budget,
        )
        # A command that was killed between writing a version and promoting it finds that version here.
        made = (candidate.policy.playbook, measurement)
        same = (
            version for version in self._attempts.siblings if (version.playbook, version.measurement) == made
        )
        self.version = next(same, None) or versions.add(
            candidate.policy,
            self._origin,
            parent=self.parent.name,
            deltas=candidate.deltas,
            feedback=candidate.feedback,
            measurement=measurement,
            looks=decision.looks,
        )
        if passed(self.version):
            versions.promote(self.version)
