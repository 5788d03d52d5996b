"""Simulated logs for the gate benchmark, whose scores are correlated within a log.

Each log has its own chance of keeping a fact, and each edit its own effect on each log. A boundary has four
facts. Only the scores are drawn: the split, the search, the gate and the stored versions are the product's.
"""

import json
import random
import re
from unittest.mock import patch

from acon.evidence.evaluator import Evaluator, Outcome, Spend
from acon.evidence.kinds import EVIDENCE, Evidence
from acon.evidence.pairs import Pair, Side
from acon.files import digest
from benchmarks.simulation import made_up_lesson, simulated_workspace

FACTS = 4
KEPT = (0.35, 0.7)
"""The range of a log's chance of keeping a fact under the first guideline."""
EFFECT_SPREAD = 0.1
"""The standard deviation, from log to log, of an edit's effect. An edit with no effect has it too."""
MOST_ADVISED = 200

SIMULATED = {"simulated": Evidence("benchmarks.gate_logs:SimulatedFacts", "facts kept", "logs")}


class SimulatedFacts(Evaluator):
    evidence = "simulated"

    def __init__(self, session):
        super().__init__(session)
        self._fields = {run.task: json.loads(run.messages[0]["content"]) for run in session.trajectories}
        self.samples = {task: list(map(str, range(of["boundaries"]))) for task, of in self._fields.items()}

    def evaluate(self, policy, task, sample):
        chance = random.Random(task).uniform(*KEPT)
        if any(entry.text.startswith("Mention") for entry in policy.playbook.entries):
            chance += random.Random(f"{task} {policy.hash}").gauss(
                self._fields[task]["effect"], EFFECT_SPREAD
            )
        rng = random.Random(f"{task} {sample} {policy.hash}")
        score = sum(rng.random() < chance for _ in range(FACTS)) / FACTS
        about = {"id": digest([task, sample, policy.hash], 8), "task": task, "policy": policy.hash}
        sides = {"full": Side(context=""), "compressed": Side(context="")}
        pair = Pair(**about, evidence="facts", cause="lost fact", at=0, goal="", **sides)
        return Outcome(score, pairs=lambda: [pair] * (score < 1))

    def estimate(self, task, sample):
        return Spend()


def tuning(name, effect, boundaries):
    """A generator: send it a number of new logs, and it collects them, optimizes and gives the result."""
    rng, count, result = random.Random(name), 0, None
    with simulated_workspace(lambda _: json.dumps(made_up_lesson(rng))) as workspace:
        while True:
            first, count = count, count + (yield result)
            fields = {"effect": effect, "boundaries": boundaries}
            messages = [
                {"role": "user", "content": json.dumps(fields)},
                {"role": "assistant", "content": "Done."},
            ]
            rows = ({"task_id": f"{name} {n}", "messages": messages} for n in range(first, count))
            (path := workspace.folder.root / "logs.jsonl").write_text("\n".join(map(json.dumps, rows)))
            with patch.dict(EVIDENCE, SIMULATED):
                workspace.collect(path, evidence="simulated")
                result = workspace.optimize()


def ten_logs(seed, effect):
    """Ten logs of eight boundaries, once."""
    next(logs := tuning(f"ten {seed} {effect}", effect, 8))
    return logs.send(10).verdict == "improved"


def weekly(seed, effect):
    """Ten new logs of four boundaries a week, and one `optimize` a week, for five weeks."""
    next(logs := tuning(f"weekly {seed} {effect}", effect, 4))
    return any(logs.send(10).verdict == "improved" for _ in range(5))


def advice(seed, effect):
    """Twenty logs of one boundary. If the gate asks for more, whether that many settle it. Otherwise None."""
    next(logs := tuning(f"advice {seed} {effect}", effect, 1))
    asked = re.search(r"Collect about (\d+) more", logs.send(20).reason)
    if not asked or int(asked[1]) > MOST_ADVISED:
        return None
    return logs.send(int(asked[1])).verdict == "improved"
