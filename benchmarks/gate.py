"""How often an edit becomes current when it does nothing, harms or helps.

python -m benchmarks.gate [--seeds 200] [--json]

These are simulations. In the first, a scripted model serves `collect` and then `optimize`, on 40 live tasks
and with 600 rollouts in all. A run succeeds by chance alone: 0.6 of the time under the first guideline, 0.8
with full context, and 0.6 plus the effect under any edited guideline. The others are in gate_logs.py.
"""

import argparse
import json
import os
import random
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean
from typing import NamedTuple

from acon.trajectory.messages import render, text_of
from benchmarks import gate_logs
from benchmarks.simulation import made_up_lesson, made_up_word, simulated_workspace

TASKS = 40
ROLLOUTS = 600
SUCCESS, FULL_SUCCESS = 0.6, 0.8
EFFECTS = {"false_accept": 0.0, "harmful_accept": -0.1, "power": 0.2}
ON_LOGS = {
    "weekly_power": (gate_logs.weekly, 0.2),
    "weekly_false_accept": (gate_logs.weekly, 0.0),
    "ten_logs_power": (gate_logs.ten_logs, 0.2),
    "ten_logs_false_accept": (gate_logs.ten_logs, 0.0),
    "settled_as_advised": (gate_logs.advice, 0.2),
}
CONTEXT_BUDGET = 200
SYSTEM, MARK = "Answer.", "Mention"


class Ended(NamedTuple):
    accepted: bool
    tested: bool
    rollouts: int


def coin(seed, effect):
    rng = random.Random(f"{seed} {effect}")

    def respond(request):
        text = "\n".join(map(render, request["messages"]))
        if text.startswith(SYSTEM):
            chance = SUCCESS + effect if "Edited" in text else SUCCESS if "First" in text else FULL_SUCCESS
            return "right" if rng.random() < chance else "wrong"
        if text.startswith("<transcript>"):
            # Were two summaries alike, the journal would give both sides one outcome, and hide the noise.
            words = " ".join(made_up_word(rng) for _ in range(3))
            return f"{'Edited' if MARK in text else 'First'} notes {words}."
        return json.dumps(made_up_lesson(rng, MARK))

    return respond


def trial(seed, effect):
    rollouts = 0

    def agent(task, chat):
        nonlocal rollouts
        rollouts += 1
        turns = [("system", SYSTEM), ("user", task["id"]), ("assistant", "Hm. " * 180), ("user", "Well?")]
        return float(text_of(chat([{"role": role, "content": text} for role, text in turns])) == "right")

    with simulated_workspace(coin(seed, effect), context_budget=CONTEXT_BUDGET) as workspace:
        workspace.collect(tasks=[{"id": f"coin-{seed}-{number}"} for number in range(TASKS)], agent=agent)
        config = workspace.folder.config
        left = config.optimize.model_copy(update={"runs": ROLLOUTS - rollouts})
        workspace.folder.config = config.model_copy(update={"optimize": left})
        result = workspace.optimize()
        return Ended(result.current != "v1", bool(result.heldout.tasks), rollouts)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        ends = {name: list(pool.map(trial, seeds, [effect] * len(seeds))) for name, effect in EFFECTS.items()}
        logs = {
            name: list(pool.map(run, seeds, [gain] * len(seeds))) for name, (run, gain) in ON_LOGS.items()
        }
    decided = {name: [end for end in found if end is not None] for name, found in logs.items()}
    figures = {
        **{name: fmean(end.accepted for end in found) for name, found in ends.items()},
        **{name: fmean(found) if found else None for name, found in decided.items()},
        "advised": len(decided["settled_as_advised"]),
        "seeds": len(seeds),
        "reached_gate": {name: fmean(end.tested for end in found) for name, found in ends.items()},
        "mean_rollouts": {name: round(fmean(end.rollouts for end in found)) for name, found in ends.items()},
        "most_rollouts": max(end.rollouts for found in ends.values() for end in found),
    }
    print(json.dumps(figures) if options.json else "\n".join(f"{k}: {v}" for k, v in figures.items()))


if __name__ == "__main__":
    main()
