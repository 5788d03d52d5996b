"""The main job on one log, and what four playbooks retain on its held-out tasks at the same limit.

python -m benchmarks.retention LOG WORK_FOLDER --model local/HuggingFaceTB/SmolLM2-135M-Instruct

Stopping it loses nothing: the work folder's journal answers the calls that were already made.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from acon.cli.working import working
from acon.evidence.matching import holds
from acon.evidence.retention import cases_by_task, check
from acon.evidence.split import is_heldout
from acon.logs.read import read_logs
from acon.parallel import parallel_map
from acon.playbook.entries import Playbook
from acon.playbook.guideline_file import PLAIN, STARTER, read_guideline
from acon.report.terminal import print_table
from acon.trajectory.messages import text_of
from acon.trajectory.tokens import count_request, count_text
from acon.workspace.folder import Folder

HISTORY_TOKENS = 1500
HEADER = ("Playbook", "Boundaries", "Failed", "Needs", "Retained", "Not the user's", "Note/span", "Largest")


def main_job(log, folder, model, curator, runs):
    def acon(*arguments):
        subprocess.run([sys.executable, "-m", "cli", "-C", folder, *map(str, arguments)], check=True)

    if not (folder / "acon.toml").exists():
        first = next(iter(read_logs([log])))
        acon("init", "--model", model, "--context-budget", count_request(first.messages[:1]) + HISTORY_TOKENS)
        with (folder / "acon.toml").open("a") as config:
            config.write(f'\n[models]\nreflector = "{curator}"\ncurator = "{curator}"\n')
            config.write(f"\n[optimize]\nruns = {runs}\n")
    if len(Folder(folder).versions.names()) == 1:
        acon("collect", log)
        acon("optimize")
        acon("diff")
        acon("export", "-o", folder / "guideline.md")


def row(cases, compressor, workers):
    checked = parallel_map(lambda case: list(check(case, compressor)), cases, workers, "Compressing")
    needs, notes, spans = [], [], []
    for case, checks in zip(cases, checked, strict=True):
        messages = case.trajectory.messages
        for one in checks:
            said = "\n".join(text_of(m) for m in messages[: one.boundary.at] if m["role"] == "user")
            # A compression that failed retains nothing.
            needs += [(one.result.ok and need not in one.lost, holds(said, need.value)) for need in one.needs]
            if one.result.ok and one.result.note:
                notes.append(count_text(one.result.note))
                removed = (
                    count_request(messages[: one.boundary.at], case.trajectory.tools)
                    - one.result.tokens_after
                )
                spans.append(removed + notes[-1])
        needs += [(False, False) for unreached in case.needs[len(checks) :] for _ in unreached]
    from_tools = [kept for kept, is_users in needs if not is_users]
    return (
        sum(map(len, checked)),
        sum(not one.result.ok for checks in checked for one in checks),
        len(needs),
        f"{sum(kept for kept, _ in needs) / len(needs):.1%}",
        f"{sum(from_tools) / len(from_tools):.1%}",
        f"{sum(notes) / sum(spans):.1%}",
        f"{max(note / span for note, span in zip(notes, spans, strict=True)):.1%}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="local/HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--curator", default="local/HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--runs", type=int, default=400, help="[optimize] runs")
    parser.add_argument("--sample", type=int, help="all rows on one run each of this many held-out tasks")
    parser.add_argument("--no-plain", action="store_true", help="leave out the row that needs new summaries")
    options = parser.parse_args()
    main_job(options.log, options.folder, options.model, options.curator, options.runs)
    workspace = Folder(options.folder)
    tuned = workspace.versions.all()[-1].playbook
    playbooks = {
        "Tuned, with pins": tuned,
        "Starter": read_guideline(STARTER),
        "Tuned guidelines alone": Playbook(entries=tuple(tuned.of_kind("guideline"))),
        "Plain prompt": read_guideline(PLAIN),
    }
    with working(workspace) as (_, compressors):
        by_task = cases_by_task(workspace.trajectories, compressors)
        cases = [case for task, of_task in by_task.items() if is_heldout(task) for case in of_task]
        if options.sample:
            cases = [of_task[0] for task, of_task in by_task.items() if is_heldout(task)][: options.sample]
        if options.no_plain:
            del playbooks["Plain prompt"]
        workers = workspace.config.concurrency
        rows = [(name, *row(cases, compressors(playbook), workers)) for name, playbook in playbooks.items()]
    print(f"{len({case.trajectory.task for case in cases})} held-out tasks with needs, {len(cases)} runs")
    print_table(HEADER, rows)


if __name__ == "__main__":
    main()
