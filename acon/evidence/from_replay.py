"""Pairs from logs, confirmed by asking the agent's model for the same step with each context."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from acon.evidence.collected import Collected
from acon.evidence.docket import Docket
from acon.evidence.pairs import ACTION_CHARS, Pair, clip, make_pair
from acon.evidence.parting import context_after
from acon.evidence.replay import TRIES_TO_REPRODUCE, Attempt, Probe, Probed, Replay
from acon.evidence.retention import Check, check, retention_pair
from acon.evidence.split import Sides
from acon.evidence.suspicion import Start, Suspicion
from acon.models.reply import ModelError
from acon.parallel import parallel_map
from acon.playbook.versions import Version
from acon.trajectory.messages import Message, render
from acon.trajectory.records import Trajectory

MAX_TRIES = 12
LABEL = "Replaying steps with full and with compressed context"


@dataclass(frozen=True)
class Step:
    """A step of a recorded run, which a summary may get wrong. It has a draft if a value was lost."""

    case: Probed
    probe: Probe
    draft: Pair | None

    @property
    def task(self) -> str:
        return self.case.trajectory.task


@dataclass(frozen=True)
class Misstep:
    """A step that a recorded run got wrong after a compaction of its own."""

    run: Trajectory
    draft: Pair

    @property
    def task(self) -> str:
        return self.run.task


@dataclass
class Replayed:
    suspicion: Suspicion
    attempts: dict[bool, list[Attempt]]
    """With the summary, and without."""

    def tallied(self, pair: Pair) -> Pair:
        sides = (
            [well for start, well in self.suspicion.seen if start.with_summary == s] for s in (False, True)
        )
        return pair.model_copy(update={"evidence": "replay"}).tallied(*sides)


def replay_pairs(
    replay: Replay, tasks: Sequence[str], version: Version, sides: Sides, workers: int, exhaustive: bool
) -> Collected:
    def steps_of(task: str) -> list[Step]:
        case = replay.case(task)
        checks = list(check(case, replay.compressors(version.playbook))) if any(case.needs) else []
        return [Step(case, probe, _draft(case, probe, checks, version)) for probe in case.probes]

    steps = [
        step
        for some in parallel_map(steps_of, tasks, workers, "Compressing at each boundary")
        for step in some
    ]
    # Steps that lost nothing are only screened, which is never worth it on a held-out task.
    steps = [step for step in steps if step.draft or exhaustive or not sides.is_heldout(step.task)]
    docket, found = Docket(steps, sides, exhaustive), Collected()
    for batch in docket.batches():
        hearings = parallel_map(partial(_caught, partial(_hear_step, replay, version)), batch, workers, LABEL)
        for step, heard in zip(batch, hearings, strict=True):
            docket.record(step, next(iter(heard.pairs), None))
            found.add(heard)
    found.closed(docket.believed(), sum(step.draft is not None for step in docket.waiting))
    return found


def replay_imported(
    replay: Replay, missteps: Iterable[Misstep], sides: Sides, workers: int, exhaustive: bool
) -> Collected:
    """These really happened, so each stays as it is unless the replay confirms it or shows it to be noise."""
    docket, found = Docket(list(missteps), sides, exhaustive), Collected()
    for batch in docket.batches():
        hearings = parallel_map(partial(_caught, partial(_hear_misstep, replay)), batch, workers, LABEL)
        for misstep, heard in zip(batch, hearings, strict=True):
            docket.record(misstep, next((pair for pair in heard.pairs if pair.evidence == "replay"), None))
            found.add(heard)
            found.pairs += [misstep.draft] if heard.errors else []
    found.pairs += [misstep.draft for misstep in docket.waiting]
    return found


def _caught(hear: Callable[..., Collected], suspect: Step | Misstep) -> Collected:
    try:
        return hear(suspect)
    except ModelError as error:
        return Collected(errors=[f"task {suspect.task}: {error}"])


def _draft(case: Probed, probe: Probe, checks: Sequence[Check], version: Version) -> Pair | None:
    if probe.boundary >= len(checks) or not (found := checks[probe.boundary]).result.ok:
        return None
    lost = [need for need in found.lost if need.used_at == probe.position]
    return retention_pair(case, found._replace(lost=lost), version.name) if lost else None


def _hear_step(replay: Replay, version: Version, step: Step) -> Collected:
    case, probe, found = step.case, step.probe, Collected()
    checks = list(check(case, replay.compressors(version.playbook)))[: probe.boundary + 1]
    if not checks[-1].result.ok:
        raise ModelError(checks[-1].result.reason)
    run, has_lead = case.trajectory, step.draft is not None
    replayed = _replay(replay, run, probe.position, case.context(probe, checks), has_lead, was_right=True)
    wrong = next((attempt for attempt in replayed.attempts[True] if attempt.mistake), None)
    if wrong and wrong.mistake and replayed.suspicion.culprit is not None:
        pair = make_pair(
            run,
            evidence="replay",
            cause=wrong.mistake,
            version=version.name,
            at=checks[-1].boundary.at,
            note=checks[-1].result.note,
            lost=step.draft.lost if step.draft else [],
            full_action=run.messages[probe.position],
            compressed_action=wrong.reply,
        )
        found.judged(replayed.tallied(pair), True)
    elif wrong or has_lead:
        is_reproduced = any(not attempt.mistake for attempt in replayed.attempts[False])
        found.judged(None, not wrong or (replayed.suspicion.is_settled and is_reproduced))
    return found


def _hear_misstep(replay: Replay, misstep: Misstep) -> Collected:
    run, pair, found = misstep.run, misstep.draft, Collected()
    position = pair.compressed.step
    compaction = next((one for one in reversed(run.compactions) if one.at <= position), None)
    if not (compaction and compaction.summary) or position >= min(replay.reach(run) + 1, len(run.messages)):
        return Collected(pairs=[pair])
    context = [*context_after(run, compaction), *run.messages[compaction.at : position]]
    replayed = _replay(replay, run, position, context, bool(pair.lost), was_right=False)
    without = replayed.attempts[False]
    if replayed.suspicion.culprit is not None:
        instead = clip(render(next(attempt.reply for attempt in without if attempt.mistake)), ACTION_CHARS)
        full = pair.full.model_copy(update={"action": pair.full.action or instead})
        found.judged(replayed.tallied(pair.model_copy(update={"full": full})), True)
    elif sum(not attempt.mistake for attempt in without) > max(len(without) / 2, 1):
        found.judged(None, True)
    else:
        found.pairs.append(pair)
    return found


def _replay(
    replay: Replay, run: Trajectory, position: int, context: list[Message], has_lead: bool, *, was_right: bool
) -> Replayed:
    """A try goes well if it repeats a recorded step that `was_right`, or avoids one that was not."""
    replayed = Replayed(Suspicion(1, 0 if has_lead else None), {False: [], True: []})
    suspicion, start = replayed.suspicion, Start(0, with_summary=True)
    for _ in range(MAX_TRIES):
        tries = replayed.attempts[start.with_summary]
        seen = context if start.with_summary else run.messages[:position]
        # The first of each side is the draw that `Replay.measure` will make, so it is paid for once.
        sample = f"full {len(tries)}" if not start.with_summary else f"confirm {len(tries)}" if tries else "0"
        tries.append(replay.attempt(run, position, seen, sample))
        suspicion.observe(start, (tries[-1].mistake is None) == was_right)
        without = [well for start, well in suspicion.seen if not start.with_summary]
        is_hopeless = len(without) == TRIES_TO_REPRODUCE and not any(without)
        # If the very first try with the summary goes well, there is nothing to explain.
        if suspicion.is_settled or suspicion.seen[0][1] or is_hopeless:
            break
        start = suspicion.next_start([1]) if any(without) else Start(0, with_summary=False)
    return replayed
