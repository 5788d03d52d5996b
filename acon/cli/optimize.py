"""`acon optimize`."""

from typing import Annotated

import typer

from acon.api import Workspace
from acon.cli.options import AsJson, DryRun, Evidence, MaxCalls, MaxCost, MaxTokens, open_workspace
from acon.evidence.kinds import describe_measurement
from acon.playbook.deltas import Delta
from acon.playbook.entries import Playbook
from acon.report.terminal import note, print_json, say
from acon.report.versions import describe_delta
from acon.results import OptimizeResult
from acon.wording import counted

PROBLEMS_SHOWN = 8
RISK = ("remove", "merge", "update", "add")


def optimize(
    context: typer.Context,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="delta, or a published one: acon, ace, pair, cheatsheet.")
    ] = "delta",
    shorten: Annotated[
        bool, typer.Option("--shorten", help="Look for fewer tokens with no loss of success.")
    ] = False,
    evidence: Evidence = None,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    dry_run: DryRun = False,
    review: Annotated[
        bool, typer.Option("--review", help="Ask about each delta, riskiest first, before the test.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """The new version becomes current only if it passes the test. Otherwise it is kept as unproven.

    Examples:
      acon optimize --dry-run
      acon optimize --max-cost 2 --review
      acon optimize --shorten
    """
    workspace = open_workspace(context)
    result = workspace.optimize(
        method=method,
        shorten=shorten,
        evidence=evidence,
        review=_ask if review else None,
        dry_run=dry_run,
        max_calls=max_calls,
        max_tokens=max_tokens,
        max_cost=max_cost,
    )
    if as_json:
        data = result.model_dump()
        data["estimate"]["heldout_tasks"] = data.pop("heldout_tasks")
        print_json(data)
    elif dry_run:
        say(f"Evidence: {result.evidence}, with {counted(result.heldout_tasks, 'held-out task')}.")
        say("\n".join(filter(None, [result.estimate.describe(), result.reason])))
    else:
        _print(result, workspace)


def _ask(parent: Playbook, deltas: tuple[Delta, ...]) -> list[Delta]:
    def risk(delta: Delta) -> tuple[int, bool]:
        return RISK.index(delta.op), not (delta.content and delta.content.kind == "projection")

    refused = []
    for delta in sorted(deltas, key=risk):
        note(describe_delta(delta, parent))
        if not typer.confirm("Keep this delta?", default=True, err=True):
            refused.append(delta)
    return [delta for delta in deltas if delta not in refused]


def _print(result: OptimizeResult, workspace: Workspace) -> None:
    for problem in result.problems[:PROBLEMS_SHOWN]:
        say(problem)
    if made := result.made:
        parent = workspace.versions.get(made.parent).playbook
        say("\n".join(describe_delta(delta, parent) for delta in made.deltas) + "\n")
        measured = describe_measurement(made.measurement) if made.measurement else "unproven: untested"
        say(f"{made.name} {measured}")
    if result.verdict == "unproven":
        say(f"{result.reason}\n{result.current} is still current.")
    else:
        say(f"{result.current} is now current. Next: acon diff, acon export -o guideline.md")
    say(result.spent.describe())
