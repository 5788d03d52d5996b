"""`acon collect`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from acon.cli.options import AsJson, Labels, open_workspace
from acon.cli.working import working
from acon.errors import AconError
from acon.evidence.collected import Collected, Fate
from acon.evidence.from_agent import collect_live
from acon.evidence.from_logs import collect_logs
from acon.evidence.ladder import open_live
from acon.evidence.levels import Compressors
from acon.evidence.live import check_storable, recall_setup, remember_setup
from acon.evidence.pairs import save_pairs
from acon.files import validate
from acon.logs.read import read_logs
from acon.logs.tasks import read_tasks
from acon.report.progress import describe_spend, spend_json
from acon.report.terminal import note, print_json, say
from acon.report.versions import counted
from acon.rollout.agents import AgentSpec, Task
from acon.workspace.folder import Workspace
from acon.workspace.team import Team

ERRORS_SHOWN = 5
FATES: dict[Fate, str] = {
    "confirmed": "confirmed",
    "alike": "kept for losing the same field as those",
    "cleared": "dropped as noise",
    "unsettled": "dropped as unclear",
    "untried": "not tried (held out, or more of the same: see --confirm-all)",
}


def collect(
    context: typer.Context,
    logs: Annotated[
        list[Path] | None, typer.Argument(metavar="[LOG]...", help="Files, folders, or - for standard input.")
    ] = None,
    labels: Labels = None,
    tasks: Annotated[Path | None, typer.Option(metavar="FILE", help="JSON Lines, each with an id.")] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="MODULE:FUNCTION", help="function(task, chat) returns the reward.")
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="Reads a task on standard input and calls the gateway."),
    ] = None,
    check: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Its exit status is the reward of --run.")
    ] = None,
    confirm_all: Annotated[
        bool,
        typer.Option("--confirm-all", help="Repeat every suspect pair, and not only a few of each kind."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """With no arguments, looks again at all that was collected before, under the current version.

    Examples:
      acon collect logs/ --labels results.csv
      acon collect --tasks tasks.jsonl --agent my_agent:solve
      acon collect --tasks tasks.jsonl --run "python my_agent.py" --check "pytest -q"
    """
    workspace = open_workspace(context)
    if bool(tasks) != bool(agent or run or check) or (tasks and (logs or labels)) or (labels and not logs):
        raise AconError("Give either LOG... [--labels FILE], or --tasks FILE with --agent or --run.")
    with working(workspace) as (team, compressors):
        if tasks:
            spec = validate(AgentSpec, {"function": agent, "command": run, "check": check}, "collect")
            check_storable(spec)
            found = _from_agent(workspace, team, compressors, spec, read_tasks(tasks), confirm_all)
            if found.trajectories:
                remember_setup(workspace, spec, tasks)
        elif logs:
            found = _from_logs(workspace, compressors, logs, labels)
        else:
            found = _again(workspace, team, compressors, confirm_all)
        save_pairs(workspace, found.pairs, found.trajectories)
    _report(found, team, workspace.config.context_budget, as_json)


def _from_logs(
    workspace: Workspace, compressors: Compressors, logs: list[Path], labels: Path | None
) -> Collected:
    reading = read_logs(logs, labels)
    found = collect_logs(reading, workspace, compressors)
    found.notes += [f"Skipped {skipped.path}: {skipped.reason}" for skipped in reading.skipped]
    if unmatched := reading.unmatched_labels:
        found.notes.append(f"{counted(len(unmatched), 'label')} matched no run: {', '.join(unmatched[:20])}")
    return found


def _from_agent(
    workspace: Workspace,
    team: Team,
    compressors: Compressors,
    agent: AgentSpec,
    tasks: list[Task],
    confirm_all: bool,
) -> Collected:
    note("Each task runs several times, here and in `optimize`, and the agent's tools really run each time.")
    with open_live(workspace, team, compressors, agent, tasks) as live:
        return collect_live(live, workspace, confirm_all=confirm_all)


def _again(workspace: Workspace, team: Team, compressors: Compressors, confirm_all: bool) -> Collected:
    found = collect_logs((), workspace, compressors)
    if setup := recall_setup(workspace):
        found.add(_from_agent(workspace, team, compressors, *setup, confirm_all))
    elif not found.trajectories:
        raise AconError("Nothing has been collected yet. Give LOG..., or --tasks FILE with --agent or --run.")
    return found


def _report(found: Collected, team: Team, budget: int, as_json: bool) -> None:
    counts = {
        "trajectories": len(found.trajectories),
        "boundaries": found.boundaries,
        "pairs": len(found.pairs),
        "errors": len(found.errors),
    }
    for line in [
        *dict.fromkeys(found.notes),
        *(f"Error in {error}" for error in found.errors[:ERRORS_SHOWN]),
    ]:
        note(line)
    if as_json:
        print_json(
            {
                **counts,
                "suspects": {fate: found.suspects[fate] for fate in FATES},
                "spent": spend_json(team.meter),
            }
        )
    else:
        kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(pair.evidence for pair in found.pairs).items())
        say(
            f"{counted(counts['trajectories'], 'trajectory', 'trajectories')}, "
            f"{counted(found.boundaries, 'boundary', 'boundaries')}, "
            f"{counted(counts['pairs'], 'pair')}{f' ({kinds})' if kinds else ''}, "
            f"{counted(counts['errors'], 'error')}."
        )
        if fates := [
            f"{found.suspects[fate]:,} {words}" for fate, words in FATES.items() if found.suspects[fate]
        ]:
            say(f"{counted(found.suspects.total(), 'suspect')}: {', '.join(fates)}.")
        say(f"Spent: {describe_spend(team.meter)}.")
    if found.errors and not found.trajectories:
        raise AconError("Every run ended in an error, so nothing was collected. Fix the cause above.")
    if found.pairs:
        note("Next: acon pairs, acon optimize")
    elif not found.boundaries:
        note(f"No run passed the context budget of {budget:,} tokens. Lower context_budget in acon.toml.")
