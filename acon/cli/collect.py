"""`acon collect`."""

import math
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from acon.cli.options import AsJson, Labels, MaxCalls, MaxCost, open_workspace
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
from acon.logs.read import Reading, read_logs
from acon.logs.tasks import read_tasks
from acon.models.meter import Limits
from acon.report.progress import describe_spend, spend_json
from acon.report.terminal import note, print_json, say
from acon.report.versions import counted
from acon.rollout.agents import AgentSpec, Task
from acon.workspace.folder import Folder
from acon.workspace.models import Models

ERRORS_SHOWN = 5
NO_REPLAY = (
    "These logs were checked for lost values only. To test whether the agent would act differently, name "
    'the model that wrote them in acon.toml (agent = "MODEL" under [models]) and run `acon collect`.'
)
NOT_REPRODUCED = (
    "Most suspects could not be settled. If these are logs, check that [models] agent in acon.toml is the "
    "model that wrote them: another model takes other steps even with full context."
)
FATES: dict[Fate, str] = {
    "confirmed": "confirmed",
    "alike": "kept for losing the same field as those",
    "cleared": "dropped as noise",
    "unsettled": "dropped as unclear",
    "untried": "not tried, as held out or not needed (see --exhaustive)",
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
    exhaustive: Annotated[
        bool,
        typer.Option("--exhaustive", help="Examine every suspect, and not only enough to learn from."),
    ] = False,
    max_calls: MaxCalls = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Spend at most N tokens.")
    ] = None,
    max_cost: MaxCost = None,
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
    limits = Limits(*(math.inf if most is None else most for most in (max_calls, max_tokens, max_cost)))
    with working(workspace, limits) as (team, compressors):
        if tasks:
            spec = validate(AgentSpec, {"function": agent, "command": run, "check": check}, "collect")
            check_storable(spec)
            found = _from_agent(workspace, team, compressors, spec, read_tasks(tasks), exhaustive)
            if found.trajectories:
                remember_setup(workspace, spec, tasks)
        elif logs:
            found = _from_logs(workspace, team, compressors, read_logs(logs, labels), exhaustive)
        else:
            found = _again(workspace, team, compressors, exhaustive)
        save_pairs(workspace, found.pairs, found.trajectories)
    _report(found, team, workspace.config.context_budget, as_json)


def _from_logs(
    workspace: Folder, team: Models, compressors: Compressors, reading: Reading, exhaustive: bool
) -> Collected:
    is_first = not workspace.trajectories.path.exists()
    found = collect_logs(reading, workspace, compressors, team, exhaustive=exhaustive)
    if is_first and found.boundaries and workspace.config.models.agent is None:
        found.notes.append(NO_REPLAY)
    found.notes += [f"Skipped {skipped.path}: {skipped.reason}" for skipped in reading.skipped]
    if unmatched := reading.unmatched_labels:
        found.notes.append(f"{counted(len(unmatched), 'label')} matched no run: {', '.join(unmatched[:20])}")
    return found


def _from_agent(
    workspace: Folder,
    team: Models,
    compressors: Compressors,
    agent: AgentSpec,
    tasks: list[Task],
    exhaustive: bool,
) -> Collected:
    note("Each task runs several times, here and in `optimize`, and the agent's tools really run each time.")
    with open_live(workspace, team, compressors, agent, tasks) as live:
        return collect_live(live, workspace, exhaustive=exhaustive)


def _again(workspace: Folder, team: Models, compressors: Compressors, exhaustive: bool) -> Collected:
    found = collect_logs((), workspace, compressors, team, exhaustive=exhaustive)
    if setup := recall_setup(workspace):
        found.add(_from_agent(workspace, team, compressors, *setup, exhaustive))
    elif not found.trajectories:
        raise AconError("Nothing has been collected yet. Give LOG..., or --tasks FILE with --agent or --run.")
    return found


def _report(found: Collected, team: Models, budget: int, as_json: bool) -> None:
    counts = {
        "trajectories": len(found.trajectories),
        "boundaries": found.boundaries,
        "pairs": len(found.pairs),
        "errors": len(found.errors),
    }
    if found.suspects["unsettled"] > found.suspects["cleared"] and not found.suspects["confirmed"]:
        found.notes.append(NOT_REPRODUCED)
    errors = [f"Error in {error}" for error in dict.fromkeys(found.errors)]
    for line in [*dict.fromkeys(found.notes), *errors[:ERRORS_SHOWN]]:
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
