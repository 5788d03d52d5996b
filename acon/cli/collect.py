"""`acon collect`."""

from pathlib import Path
from typing import Annotated

import typer

from acon.cli.options import AsJson, DryRun, Evidence, Labels, MaxCalls, MaxCost, MaxTokens, open_workspace
from acon.report.terminal import note, print_json, say
from acon.results import CollectResult
from acon.wording import counted

STATUSES = {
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
    evidence: Evidence = None,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Examine everything, and not only enough to learn from.")
    ] = False,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """With no arguments, looks again at all that was collected before, under the current version.

    Examples:
      acon collect logs/ --dry-run
      acon collect logs/ --labels results.csv
      acon collect --tasks tasks.jsonl --agent my_agent:solve
      acon collect --tasks tasks.jsonl --run "python my_agent.py" --check "pytest -q"
    """
    workspace = open_workspace(context)
    result = workspace.collect(
        logs or (),
        labels=labels,
        tasks=tasks,
        agent=agent,
        run=run,
        check=check,
        evidence=evidence,
        exhaustive=exhaustive,
        dry_run=dry_run,
        max_calls=max_calls,
        max_tokens=max_tokens,
        max_cost=max_cost,
    )
    if as_json:
        print_json(result.model_dump())
    elif dry_run:
        unknown = "What a live run costs is known only after the first. --max-tokens limits it."
        is_unknown = result.evidence == "live" and not result.estimate.calls
        say(f"Evidence: {result.evidence}. {unknown if is_unknown else result.estimate.describe()}")
    else:
        _print(result)
    if result.pairs:
        note("Next: acon pairs, acon optimize")
    elif not result.boundaries and not result.estimate.calls and not dry_run:
        budget = workspace.folder.config.context_budget
        note(f"No run passed the context budget of {budget:,} tokens. Lower context_budget in acon.toml.")


def _print(result: CollectResult) -> None:
    kinds = ", ".join(f"{count} {kind}" for kind, count in result.pairs_by_evidence.items())
    say(
        f"{counted(result.trajectories, 'trajectory', 'trajectories')}, "
        f"{counted(result.boundaries, 'boundary', 'boundaries')}, "
        f"{counted(result.pairs, 'pair')}{f' ({kinds})' if kinds else ''}, {counted(result.errors, 'error')}."
    )
    if statuses := [f"{count:,} {STATUSES[status]}" for status, count in result.suspects.items() if count]:
        say(f"{counted(sum(result.suspects.values()), 'pair')} to confirm: {', '.join(statuses)}.")
    say(result.spent.describe())
