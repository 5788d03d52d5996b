"""`acon optimize`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from acon.cli.options import AsJson, DryRun, MaxCalls, MaxCost, MaxTokens, open_workspace
from acon.models.meter import Meter
from acon.playbook.deltas import Delta
from acon.playbook.entries import Playbook
from acon.report.progress import describe_cost, describe_spend, spend_json
from acon.report.terminal import note, print_json, say
from acon.report.versions import describe_delta, describe_measurement

if TYPE_CHECKING:
    from acon.optimize.run import Optimized, Optimizer

RISK = ("remove", "merge", "update", "add")


def optimize(
    context: typer.Context,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="delta, or a published one: acon, ace, pair, cheatsheet.")
    ] = "delta",
    shorten: Annotated[
        bool, typer.Option("--shorten", help="Look for fewer tokens with no loss of success.")
    ] = False,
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
    from acon.cli.working import limits_of, working
    from acon.evidence.ladder import open_ladder
    from acon.optimize.methods import check_method
    from acon.optimize.run import Optimizer

    workspace = open_workspace(context)
    check_method(method := method.lower())
    limits = limits_of(workspace, max_calls, max_tokens, max_cost)
    with (
        working(workspace, limits) as (team, compressors),
        open_ladder(workspace, team, compressors) as ladder,
    ):
        optimizer = Optimizer(workspace, team, ladder)
        if dry_run:
            _estimate(optimizer, team.meter, as_json)
            return
        outcome = optimizer.run(method, shorten=shorten, review=_ask if review else None)
    if as_json:
        print_json(_as_json(optimizer, outcome, team.meter))
        note(outcome.decision.reason)
    else:
        _report(optimizer, outcome, team.meter)


def _ask(parent: Playbook, deltas: tuple[Delta, ...]) -> list[Delta]:
    def risk(delta: Delta) -> tuple[int, bool]:
        return RISK.index(delta.op), not (delta.content and delta.content.kind == "projection")

    refused = []
    for delta in sorted(deltas, key=risk):
        note(describe_delta(delta, parent))
        if not typer.confirm("Keep this delta?", default=True, err=True):
            refused.append(delta)
    return [delta for delta in deltas if delta not in refused]


def _estimate(optimizer: "Optimizer", meter: Meter, as_json: bool) -> None:
    plan, gate = optimizer.plan, optimizer.gate
    calls, tokens = (round(amount) for amount in plan.most(2 * gate.draws))
    cost = None if plan.token_price is None else tokens * plan.token_price
    if as_json:
        estimate = {"calls": calls, "tokens": tokens, "cost": cost, "heldout_tasks": len(gate.tasks)}
        print_json({**_as_json(optimizer, None, meter), "estimate": estimate})
    else:
        say(f"Evidence: {optimizer.level}; {len(gate.tasks)} held-out tasks, {gate.repeats} runs of each.")
        say(f"About {calls:,} calls and {tokens:,} tokens ({describe_cost(cost)}), or fewer.")


def _as_json(optimizer: "Optimizer", outcome: "Optimized | None", meter: Meter) -> dict[str, Any]:
    made, heldout = (outcome.version, outcome.decision.heldout) if outcome else (None, None)
    untested = {"tasks": 0, "before": None, "after": None, "low": None, "high": None}
    verdict = outcome.decision.verdict if outcome else "unproven"
    return {
        "verdict": verdict,
        "version": (made or optimizer.parent).name,
        "current": (made if made and verdict != "unproven" else optimizer.parent).name,
        "evidence": optimizer.level,
        "heldout": heldout.model_dump() if heldout else untested,
        "reason": outcome.decision.reason if outcome else "This was a dry run.",
        "spent": spend_json(meter),
    }


def _report(optimizer: "Optimizer", outcome: "Optimized", meter: Meter) -> None:
    parent, made = optimizer.parent, outcome.version
    if made:
        say("\n".join(describe_delta(delta, parent.playbook) for delta in made.deltas) + "\n")
        say(f"{made.name} {describe_measurement(made.measurement) if made.measurement else 'untested'}")
    if made and outcome.decision.verdict != "unproven":
        say(f"{made.name} is now current. Next: acon diff, acon export -o guideline.md")
    else:
        say(f"{outcome.decision.reason}\n{parent.name} is still current.")
    say(f"Spent: {describe_spend(meter)}.")
