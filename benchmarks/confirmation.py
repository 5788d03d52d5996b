"""How many pairs are real, how many planted faults are found, and for how many agent calls.

python -m benchmarks.confirmation [--tasks 150] [--seeds 1 2 3] [--midway 0.5] [--repeats 1 2 4]

This is a simulation: see confirmation_world.py. The recording, forking and compressing are the product's.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from acon.compress.settings import CompressSettings
from acon.evidence.from_agent import collect_live
from acon.evidence.halving import Halving, halving_pairs
from acon.evidence.levels import Compressors
from acon.evidence.live import Live, contrast_runs
from acon.evidence.split import is_heldout
from acon.models.journal import Journal
from acon.models.model import Model
from acon.models.reply import Reply
from acon.models.settings import ModelSettings
from acon.playbook.entries import Playbook
from acon.report.terminal import print_table, say
from acon.rollout.runner import Runner
from acon.rollout.settings import RolloutSettings
from acon.workspace.folder import Folder
from benchmarks import confirmation_world as simulated

PLAYBOOK = Playbook(entries=())
THRESHOLDS = (0.2, 0.3, 0.4, 0.5)
"""PAIR's own is 0.5 of success, or 5 steps. Both are scaled together."""
OURS = "collect --exhaustive"


class Counted(Live):
    """Runs each thing once for all procedures, and charges each procedure for the calls that it asks for."""

    def __init__(self, world, count):
        model = Model(
            ModelSettings(model="simulated"),
            journal=Journal(":memory:"),
            backend=lambda request: Reply(world.respond(request)),
        )
        tasks = [task for task in simulated.tasks(3 * count) if not is_heldout(task["id"])][:count]
        compressors = Compressors(model, simulated.BUDGET, CompressSettings())
        super().__init__(Runner(simulated.agent, model, RolloutSettings(), 1), tasks, compressors, ())
        self.world, self.known, self.charged = world, {}, {}

    def run(self, playbook, task, sample):
        key = task, playbook is None, sample
        if key not in self.known:
            self.known[key] = super().run(playbook, task, sample)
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
        planted = {
            name: plant for name, task in self.by_id.items() if (plant := self.world.plant(task["number"]))
        }
        real = {
            pair.task
            for pair in pairs
            if pair.task in planted and f"Note {planted[pair.task].boundary}." in pair.compressed.context
        }
        return Counter(pairs=len(pairs), real=len(real), planted=len(planted), calls=calls)


def pass_fail(live):
    runs = ((live.run(None, task, "0"), live.run(PLAYBOOK, task, "0")) for task in live.tasks)
    return [contrast_runs(a, b, "") for a, b in runs if a.trajectory.succeeded and b.trajectory.failed]


def procedures(live, repeats_tried):
    with tempfile.TemporaryDirectory() as folder:
        workspace = Folder.create(Path(folder), {"model": "simulated", "concurrency": 1}, PLAYBOOK)
        yield OURS, collect_live(live, workspace, exhaustive=True).pairs
        yield "collect", collect_live(live, workspace).pairs
    yield "pass/fail pairing", pass_fail(live)
    for repeats in repeats_tried:
        for threshold in THRESHOLDS:
            settings = Halving(repeats, threshold, 10 * threshold)
            name = f"PAIR, repeats {repeats}, threshold {threshold}"
            yield name, halving_pairs(live, live.tasks, PLAYBOOK, 1, settings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=150, help="training tasks for each seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--midway", type=float, default=0.5, help="the share of noise before the last step")
    parser.add_argument("--repeats", type=int, nargs="*", default=[1, 2, 4], help="those to try for PAIR")
    options = parser.parse_args()
    totals = defaultdict(Counter)
    for seed in options.seeds:
        live = Counted(simulated.World(seed, options.midway), options.tasks)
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
