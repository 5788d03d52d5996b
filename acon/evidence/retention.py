"""Retention: does the note hold the exact values that the run went on to use?"""

from dataclasses import replace

from acon.evidence.evaluator import Baseline, Evaluator, Outcome, Spend
from acon.evidence.recorded import cases_by_task, compress_case, lost_value_pair, recorded_outcome
from acon.playbook.policy import Policy
from acon.workspace.session import Session


class Retention(Evaluator):
    """A sample is one recorded run, and its score is the share of its needs that the notes hold."""

    evidence = "retention"
    sees_meaning = False

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        by_task = cases_by_task(session.trajectories, session.config)
        self._cases = {case.run.id: case for cases in by_task.values() for case in cases}
        self.samples = {task: [case.run.id for case in cases] for task, cases in by_task.items()}

    def evaluate(self, policy: Policy | Baseline, task: str, sample: str) -> Outcome:
        case = self._cases[sample]
        if isinstance(policy, Baseline):
            return replace(recorded_outcome(case, [], case.depth), score=1)
        compressed = compress_case(case, self.session.compressor(policy), case.depth)
        # A failed run is no example of a full-context side that went well.
        losing = [one for one in compressed if one.lost and not case.run.failed]
        return replace(
            recorded_outcome(case, compressed, case.depth),
            score=1 - sum(len(one.lost) for one in compressed) / sum(map(len, case.needs)),
            pairs=lambda: [lost_value_pair(case, one, self.evidence, policy.hash) for one in losing],
        )

    def estimate(self, task: str, sample: str) -> Spend:
        summaries = self._cases[sample].depth
        return Spend(summaries, summaries * self.session.config.context_budget)
