"""A playbook that the demo tuned, on courier tasks several times as long, beside full context.

python -m benchmarks.long_tasks WORKSPACE [--tasks 12] [--legs 16]

The model is the workspace's own, and is really called.
"""

import argparse
from pathlib import Path
from statistics import fmean

from acon.cli.working import working
from acon.demo import courier
from acon.evidence.live import Live
from acon.evidence.trials import Trials, draws_of
from acon.report.terminal import print_table
from acon.rollout.runner import Runner
from acon.workspace.folder import Folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--tasks", type=int, default=12)
    parser.add_argument("--legs", type=int, default=16, help=f"the demo's tasks have {courier.LEGS}")
    options = parser.parse_args()
    workspace = Folder.open(options.workspace)
    tasks = [{"id": f"long-{number}", "legs": options.legs} for number in range(options.tasks)]
    sides = {"full context": None, "tuned": workspace.versions.get().playbook}
    with working(workspace) as (team, compressors):
        live = Live(Runner(courier.agent, team.agent, workspace.config.rollout, 1), tasks, compressors, ())
        trials, draws = Trials(live, 1), draws_of(live.tasks, range(1))
        trials.run(list(sides.values()), draws, "Running long tasks")
    rows = []
    for name, playbook in sides.items():
        outcomes = trials.outcomes(playbook, draws)
        scored = list(filter(None, outcomes))
        successes, peak = sum(one.score for one in scored), fmean(one.peak_tokens for one in scored)
        rows.append((name, f"{successes:g} of {len(outcomes)}", outcomes.count(None), f"{peak:,.0f}"))
    print_table(["Context", "Succeeded", "Errors", "Peak tokens"], rows)


if __name__ == "__main__":
    main()
