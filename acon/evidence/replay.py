"""Replay: does the agent's model still take the recorded next steps?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

from acon.evidence.confirm import Rerun, UnconfirmedPair
from acon.evidence.divergence import context_after
from acon.evidence.evaluator import Baseline, Evaluator, Outcome, Spend
from acon.evidence.excerpts import ACTION_CHARS, excerpt, make_pair
from acon.evidence.pairs import Cause, Pair
from acon.evidence.posterior import Start
from acon.evidence.recorded import Case, Compressed, case_of, compress_case, recorded_outcome, sample_by_task
from acon.evidence.schemas import Toolbox
from acon.evidence.steps import mistake
from acon.models.reply import BadReplyError
from acon.playbook.policy import Policy
from acon.trajectory.messages import Message, render
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_message
from acon.workspace.session import Session

STEPS_PER_RUN = 3
MAX_BUDGETS = 6
"""No step is replayed whose full context is more than this many context budgets."""
TRIES_TO_REPRODUCE = 2
SENT = ("role", "content", "tool_calls", "tool_call_id")


class Step(NamedTuple):
    """A recorded reply to ask for again, and the number of the last boundary before it."""

    boundary: int
    position: int


class Attempt(NamedTuple):
    """The model's reply, and how it differs from the recorded one."""

    reply: Message
    mistake: Cause | None


class Replay(Evaluator):
    """Scores the share of a run's steps that the model takes again, of those that full context reproduces."""

    evidence = "replay"
    is_noisy = True
    enough_samples = 60

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._toolbox = Toolbox()
        # Only `[models] agent` says which model wrote the logs. Runs that acon made are better run again.
        runs = session.trajectories if session.config.models.agent else ()
        logged = (run for run in runs if run.source != "rollout")
        by_task = sample_by_task(logged, self._within_reach, 2, session.config.collect.tasks)
        self._cases = {task: min(cases, key=lambda case: case.run.failed) for task, cases in by_task.items()}
        self.samples = {task: ["0"] for task in self._cases}

    def evaluate(self, policy: Policy | Baseline, task: str, sample: str) -> Outcome:
        case = self._cases[task]
        steps = [step for step in self._steps(case) if self._is_reproduced(case.run, step.position)]
        if not steps:
            return Outcome()
        depth = max(step.boundary for step in steps) + 1
        compressed: list[Compressed] = []
        contexts = [case.run.messages[: step.position] for step in steps]
        if isinstance(policy, Policy):
            compressed = compress_case(case, self.session.compressor(policy), depth)
            contexts = [_context(case, compressed[step.boundary], step.position) for step in steps]
        tries = [
            (s, c, self.attempt(case.run, s.position, c, sample))
            for s, c in zip(steps, contexts, strict=True)
        ]
        wrong = [one for one in tries if one[2].mistake]

        def pairs() -> list[UnconfirmedPair]:
            if case.run.failed or isinstance(policy, Baseline):
                return []
            return [self._unconfirmed(case, compressed[one[0].boundary], *one, policy) for one in wrong]

        return replace(
            recorded_outcome(case, compressed, depth), score=1 - len(wrong) / len(steps), pairs=pairs
        )

    def estimate(self, task: str, sample: str) -> Spend:
        steps = self._steps(self._cases[task])
        calls = max(step.boundary for step in steps) + 1 + len(steps)
        return Spend(calls, calls * self.session.config.context_budget)

    def estimate_setup(self, task: str, sample: str) -> Spend:
        case = self._cases[task]
        sizes = list(accumulate(map(count_message, case.run.messages)))
        steps = self._steps(case) if sample == "0" else []
        return Spend(len(steps), sum(sizes[step.position] for step in steps))

    def to_confirm(self, run: Trajectory, pair: Pair) -> Pair | UnconfirmedPair:
        position = pair.compressed.step
        compaction = next((one for one in reversed(run.compactions) if one.at <= position), None)
        if not (compaction and compaction.summary) or position > min(self._reach(run), len(run.messages) - 1):
            return pair
        return ReplayedStep(
            task=run.task,
            draft=pair,
            likely_boundary=0 if pair.lost else None,
            is_from_log=True,
            replay=self,
            run=run,
            position=position,
            context=[*context_after(run, compaction), *run.messages[compaction.at : position]],
        )

    def attempt(self, run: Trajectory, position: int, context: Sequence[Message], sample: str) -> Attempt:
        """Ask the agent's model for its step from `context`, and compare it with `run.messages[position]`."""
        models = self.session.models
        reply = models.agent.complete(
            [{key: message[key] for key in SENT if key in message} for message in context],
            sample=f"replay {sample}",
            tools=self._toolbox.for_run(run) or None,
        )
        if reply.finish == "length":
            raise BadReplyError("the reply was cut off at its token limit")
        recorded, history = run.messages[position], run.messages[:position]
        return Attempt(reply.message, mistake(recorded, reply.message, history, models.judge))

    def _is_reproduced(self, run: Trajectory, position: int) -> bool:
        tries = (f"full {number}" for number in range(TRIES_TO_REPRODUCE))
        return any(not self.attempt(run, position, run.messages[:position], n).mistake for n in tries)

    def _within_reach(self, run: Trajectory) -> list[Case]:
        self._toolbox.learn(run)
        return [case] if self._steps(case := case_of(run, self.session.config)) else []

    def _steps(self, case: Case) -> list[Step]:
        """Choose the steps that matter: first those that use a need, then those that follow a boundary."""
        using = [Step(number, need.used_at) for number, needs in enumerate(case.needs) for need in needs]
        opening = [Step(number, point.at) for number, point in enumerate(case.boundaries)]
        reach = self._reach(case.run)
        return [step for step in dict.fromkeys(using + opening) if step.position <= reach][:STEPS_PER_RUN]

    def _reach(self, run: Trajectory) -> int:
        """Count the messages that are near enough to a run's start to be replayed with full context."""
        limit = MAX_BUDGETS * self.session.config.context_budget
        return sum(size <= limit for size in accumulate(map(count_message, run.messages)))

    def _unconfirmed(
        self,
        case: Case,
        found: Compressed,
        step: Step,
        context: list[Message],
        wrong: Attempt,
        policy: Policy,
    ) -> UnconfirmedPair:
        draft = make_pair(
            case.run,
            evidence=self.evidence,
            cause=wrong.mistake or "failed",
            policy=policy.hash,
            at=found.boundary.at,
            note=found.result.note,
            lost=[need for need in found.lost if need.used_at == step.position],
            full_action=case.run.messages[step.position],
            compressed_action=wrong.reply,
        )
        return ReplayedStep(
            task=case.run.task,
            draft=draft,
            likely_boundary=0 if draft.lost else None,
            replay=self,
            run=case.run,
            position=step.position,
            context=context,
        )


@dataclass(frozen=True, kw_only=True)
class ReplayedStep(UnconfirmedPair):
    """A step that went wrong after a summary: in a replay or, if it `is_from_log`, in the recorded run."""

    replay: Replay
    run: Trajectory
    position: int
    context: list[Message]

    def rerun(self, start: Start, sample: str) -> Rerun:
        context = self.context if start.with_summary else self.run.messages[: self.position]
        attempt = self.replay.attempt(self.run, self.position, context, sample)
        # Where the recorded step was the mistake, a rerun goes well by avoiding it.
        return Rerun(start, bool(attempt.mistake) == self.is_from_log, [render(attempt.reply)])

    def pair(self, well: Sequence[Rerun], badly: Sequence[Rerun], boundary: int) -> Pair | None:
        assert self.draft
        action = self.draft.full.action or excerpt(well[0].replies[0], ACTION_CHARS)
        full = self.draft.full.model_copy(update={"action": action})
        return self.draft.model_copy(update={"evidence": Replay.evidence, "full": full})


def _context(case: Case, compressed: Compressed, position: int) -> list[Message]:
    return [*compressed.result.messages, *case.run.messages[compressed.boundary.at : position]]
