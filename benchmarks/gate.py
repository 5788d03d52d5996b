"""How often an edit becomes current when it does nothing, harms or helps.

python -m benchmarks.gate [--seeds 200] [--json]

This is a simulation. A scripted model serves the product's own loop, `collect` and then `optimize`, on 40
tasks and with 600 rollouts in all. A run succeeds by chance alone: 0.6 of the time under the first guideline,
0.8 with full context, and 0.6 plus the effect under any edited guideline.
"""

import argparse
import json
import os
import random
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean
from typing import NamedTuple

from acon.models.reply import Reply, Request
from acon.rollout.agents import Chat, Task
from acon.trajectory.messages import render, text_of
from benchmarks.peers.bench import Problem, open_bench
from benchmarks.peers.world import made_up_word

TASKS = 40
ROLLOUTS = 600
SUCCESS, FULL_SUCCESS = 0.6, 0.8
EFFECTS = {"false_accept": 0.0, "harmful_accept": -0.1, "power": 0.2}
CONTEXT_BUDGET = 200
SYSTEM, MARK = "Answer.", "Mention"


class Ended(NamedTuple):
    accepted: bool
    tested: bool
    rollouts: int


class Coin:
    def __init__(self, seed: str, effect: float) -> None:
        self._rng, self._effect = random.Random(seed), effect

    def __call__(self, request: Request) -> Reply:
        text = "\n".join(map(render, request["messages"]))
        if text.startswith(SYSTEM):
            chance = (
                SUCCESS + self._effect if "Edited" in text else SUCCESS if "First" in text else FULL_SUCCESS
            )
            answer = "right" if self._rng.random() < chance else "wrong"
        elif text.startswith("<transcript>"):
            # Were two summaries alike, the journal would give both sides one outcome, and hide the noise.
            answer = f"{'Edited' if MARK in text else 'First'} notes {self._words(3)}."
        else:
            lesson = f"{MARK} {self._words(6)}."
            edit = {"feedback": [1], "op": "add", "text": lesson}
            answer = json.dumps({"lost": "Something.", "lesson": lesson, "accept": [], "edits": [edit]})
        return Reply({"role": "assistant", "content": answer})

    def _words(self, count: int) -> str:
        return " ".join(made_up_word(self._rng) for _ in range(count))


def trial(seed: int, effect: float) -> Ended:
    rollouts = 0

    def agent(task: Task, chat: Chat) -> float:
        nonlocal rollouts
        rollouts += 1
        turns = [("system", SYSTEM), ("user", task["id"]), ("assistant", "Hm. " * 180), ("user", "Well?")]
        return float(text_of(chat([{"role": role, "content": text} for role, text in turns])) == "right")

    tasks = [{"id": f"coin-{seed}-{number}"} for number in range(TASKS)]
    settings = {"model": "simulated", "context_budget": CONTEXT_BUDGET}
    with open_bench(
        Problem(settings, agent, tasks, backend=lambda: Coin(f"{seed} {effect}", effect))
    ) as bench:
        bench.collect()
        config = bench.workspace.config
        left = config.optimize.model_copy(update={"runs": ROLLOUTS - rollouts})
        bench.workspace.config = config.model_copy(update={"optimize": left})
        decision = bench.optimizer().run("delta").decision
        return Ended(bench.workspace.versions.current_name() != "v1", decision.heldout is not None, rollouts)


def main() -> None:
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
    figures = {
        **{name: fmean(end.accepted for end in found) for name, found in ends.items()},
        "seeds": len(seeds),
        "reached_gate": {name: fmean(end.tested for end in found) for name, found in ends.items()},
        "mean_rollouts": {name: round(fmean(end.rollouts for end in found)) for name, found in ends.items()},
        "most_rollouts": max(end.rollouts for found in ends.values() for end in found),
    }
    print(json.dumps(figures) if options.json else "\n".join(f"{k}: {v}" for k, v in figures.items()))


if __name__ == "__main__":
    main()
