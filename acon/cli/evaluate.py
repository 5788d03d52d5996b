"""`acon eval`."""

from typing import TYPE_CHECKING, Annotated

import typer

from acon.cli.options import AsJson, DryRun, MaxCalls, MaxCost, MaxTokens, open_workspace
from acon.errors import AconError
from acon.files import write_record
from acon.models.meter import Meter
from acon.optimize.scores import FULL_CONTEXT, PLAIN_PROMPT, Evaluation, Split, evaluation_path
from acon.playbook.entries import Playbook
from acon.playbook.guideline_file import PLAIN, read_guideline
from acon.playbook.versions import Level, Versions
from acon.report.evaluation import print_evaluation
from acon.report.progress import describe_cost, describe_spend, spend_json
from acon.report.terminal import note, print_json, say
from acon.report.versions import counted

if TYPE_CHECKING:
    from acon.optimize.evaluation import Evaluator

REGRESSION = 3
"""The exit status. 1 is any error, and 2 a wrong command line."""
FEWEST_TASKS = 5
"""Four tasks all go the same way by chance more than once in twenty."""


def eval(
    context: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[VERSION]...", help="By default, the current version and its parent."),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Also break results down by this task field.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Run no baseline, store nothing, and exit with 3 on a regression.")
    ] = False,
    evidence: Annotated[Level | None, typer.Option(help="By default, the strongest available.")] = None,
    split: Annotated[Split, typer.Option(help="Which tasks to run.")] = "heldout",
    repeats: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Runs of each task. By default, up to 3.")
    ] = None,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Later versions are compared with the first one named. The results are kept for `acon report`.

    Examples:
      acon eval
      acon eval v1 v3 --by difficulty
      acon eval --check v3 --max-cost 2
    """
    from acon.cli.working import limits_of, working
    from acon.evidence.ladder import open_ladder
    from acon.optimize.evaluation import Evaluator, Request

    workspace = open_workspace(context)
    entrants, reference = _entrants(workspace.versions, names or [], check)
    request = Request(entrants, reference, evidence, split, repeats, by or (), errors_fail=check)
    limits = limits_of(workspace, max_calls, max_tokens, max_cost)
    with (
        working(workspace, limits) as (team, compressors),
        open_ladder(workspace, team, compressors) as ladder,
    ):
        evaluator = Evaluator(workspace, team, ladder, request)
        if evaluator.left_out:
            note(
                f"{counted(evaluator.left_out, 'task')} left out, to keep to the limits and [optimize] runs."
            )
        if dry_run:
            _estimate(evaluator, as_json)
            return
        found = _run(evaluator)
        if not check:
            write_record(evaluation_path(workspace), found)
    _report(found, team.meter, check, as_json)


def _entrants(versions: Versions, names: list[str], check: bool) -> tuple[dict[str, Playbook | None], str]:
    """With the name of the one that the others are compared with."""
    chosen, current = {v.name: v for v in map(versions.get, names or ["current"])}, versions.get()
    if len(chosen) == 1 and (check or not names):
        other = current.parent if current.name in chosen else current.name
        chosen = {other: versions.get(other), **chosen} if other else chosen
    entrants: dict[str, Playbook | None] = {} if check else {FULL_CONTEXT: None}
    if not check or len(chosen) == 1:
        entrants[PLAIN_PROMPT] = read_guideline(PLAIN)
    entrants |= {name: version.playbook for name, version in chosen.items()}
    return entrants, next(iter(chosen)) if len(chosen) > 1 else PLAIN_PROMPT


def _estimate(evaluator: "Evaluator", as_json: bool) -> None:
    plan, level = evaluator.plan, evaluator.trials.evidence.level
    calls, tokens = (round(evaluator.runs * amount) for amount in plan.per_run)
    cost = None if plan.token_price is None else tokens * plan.token_price
    if as_json:
        print_json({"evidence": level, "estimate": {"calls": calls, "tokens": tokens, "cost": cost}})
    else:
        say(
            f"Evidence: {level}; {counted(evaluator.runs, 'run')} of {counted(len(evaluator.tasks), 'task')}."
        )
        say(f"About {calls:,} calls and {tokens:,} tokens ({describe_cost(cost)}), or fewer.")


def _run(evaluator: "Evaluator") -> Evaluation:
    found = evaluator.run()
    if not any(row.gain for row in found.scores):
        raise AconError(
            "No two runs of a task could be scored and compared. `acon collect` shows the errors."
        )
    return found


def _report(found: Evaluation, meter: Meter, check: bool, as_json: bool) -> None:
    if as_json:
        print_json({**found.model_dump(), "regression": bool(found.regressions), "spent": spend_json(meter)})
    else:
        print_evaluation(found)
        if check and not found.regressions:
            say(f"No regression against {found.reference} that chance would not explain.")
            if found.tasks < FEWEST_TASKS:
                say(f"With fewer than {FEWEST_TASKS} tasks, chance could explain any. Collect more.")
        say(f"Spent: {describe_spend(meter)}.")
    if check and found.regressions:
        raise typer.Exit(REGRESSION)
