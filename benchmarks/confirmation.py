"""How many pairs are real, how many planted faults are found, and for how many agent calls.

python -m benchmarks.confirmation [--tasks 150] [--seeds 1 2 3] [--midway 0.5] [--repeats 1 2 4]

This is a simulation: see confirmation_world.py. The recording, forking and compressing are the product's.
"""

import argparse
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import replace

from acon.evidence.evaluator import Baseline
from acon.evidence.find_pairs import PairSearch
from acon.evidence.live import Live
from acon.evidence.live_pairs import pair_from_live_runs
from acon.evidence.split import Split, is_heldout
from acon.optimize.baselines.halving import Halving, halving_pairs
from acon.playbook.entries import Playbook
from acon.report.terminal import print_table, say
from acon.workspace.session import AgentTasks
from benchmarks import confirmation_world as simulated
from benchmarks.simulation import simulated_workspace

THRESHOLDS = (0.2, 0.3, 0.4, 0.5)
"""PAIR's own is 0.5 of success, or 5 steps. Both are scaled together."""
OURS = "collect --exhaustive"


class Counted(Live):
    """Runs each thing once for all procedures, and charges each procedure for the calls that it asks for."""

    def __init__(self, session, world):
        super().__init__(session)
        self.policy = session.folder.policy(session.folder.versions.get().playbook)
        self.world, self.known, self.charged = world, {}, {}

    def run(self, policy, task, sample):
        key = task, policy is Baseline.FULL_CONTEXT, sample
        if key not in self.known:
            self.known[key] = super().run(policy, task, sample)
        self.charged[key] = self.known[key].stats.steps
        return self.known[key]

    def fork(self, recording, boundary, with_summary, sample):
        key = recording.trajectory.task, boundary, with_summary, sample
        if key not in self.known:
            self.known[key] = replace(super().fork(recording, boundary, with_summary, sample), steps=())
        later = self.known[key].trajectory.messages[recording.trajectory.compactions[boundary].at :]
        self.charged[key] = sum(message["role"] == "assistant" for message in later)
        return self.known[key]

    def score(self, pairs):
        """For the procedure just run. A pair is real if it shows the very summary that was planted."""
        calls, self.charged = sum(self.charged.values()), {}
        tasks = self.session.agent.tasks
        planted = {task["id"]: plant for task in tasks if (plant := self.world.plant(task["number"]))}
        real = {
            pair.task
            for pair in pairs
            if pair.task in planted and f"Note {planted[pair.task].boundary}." in pair.compressed.context
        }
        return Counter(pairs=len(pairs), real=len(real), planted=len(planted), calls=calls)


@contextmanager
def counted(world, count):
    tasks = [task for task in simulated.tasks(3 * count) if not is_heldout(task["id"])][:count]
    with simulated_workspace(world.respond, context_budget=simulated.BUDGET) as workspace:
        # With no pins, what a summary drops is really lost.
        policy = workspace.folder.policy(Playbook())
        workspace.versions.promote(workspace.versions.add(policy, "edit"))
        with workspace.session({"max_tokens": 10**12}, agent=AgentTasks(simulated.agent, tasks)) as session:
            yield Counted(session, world)


def pass_fail(live):
    runs = (
        (live.run(Baseline.FULL_CONTEXT, task, "0"), live.run(live.policy, task, "0"))
        for task in live.samples
    )
    return [pair_from_live_runs(a, b, "") for a, b in runs if a.trajectory.succeeded and b.trajectory.failed]


def procedures(live, repeats_tried):
    for name, exhaustive in ((OURS, True), ("collect", False)):
        yield (
            name,
            PairSearch.plan(live, live.samples, Split(), exhaustive).run(Split(), exhaustive, set()).pairs,
        )
    yield "pass/fail pairing", pass_fail(live)
    for repeats in repeats_tried:
        for threshold in THRESHOLDS:
            settings = Halving(repeats, threshold, 10 * threshold)
            name = f"PAIR, repeats {repeats}, threshold {threshold}"
            yield name, halving_pairs(live, list(live.samples), live.policy, settings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=150, help="training tasks for each seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--midway", type=float, default=0.5, help="the share of noise before the last step")
    parser.add_argument("--repeats", type=int, nargs="*", default=[1, 2, 4], help="those to try for PAIR")
    options = parser.parse_args()
    totals = defaultdict(Counter)
    for seed in options.seeds:
        with counted(simulated.World(seed, options.midway), options.tasks) as live:
            for name, pairs in procedures(live, options.repeats):
                totals[name].update(live.score(pairs))
    say(f"Simulation: {options.tasks * len(options.seeds)} tasks, {totals[OURS]['planted']} planted faults.")
    print_table(
        ("procedure", "pairs", "real", "planted found", "agent calls"),
        (
            (
                name,
                total["pairs"],
                f"{total['real'] / max(total['pairs'], 1):.1%}",
                f"{total['real'] / total['planted']:.1%}",
                f"{total['calls']:,}",
            )
            for name, total in totals.items()
        ),
    )


if __name__ == "__main__":
    main()
