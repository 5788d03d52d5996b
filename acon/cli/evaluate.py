"""`acon eval`."""

from pathlib import Path
from typing import Annotated

import typer

from acon.cli.options import AsJson, DryRun, Evidence, MaxCalls, MaxCost, MaxTokens, open_workspace
from acon.optimize.scores import SplitName
from acon.report.evaluation import print_evaluation
from acon.report.terminal import print_json, say
from acon.results import EvalEstimate
from acon.wording import counted

# Exit statuses. 1 is any error, and 2 a wrong command line.
REGRESSION = 3
TOO_LITTLE_DATA = 4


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
        bool,
        typer.Option("--check", help="For CI: exit with 3 on a regression, and with 4 on too little data."),
    ] = False,
    cases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="From `export --to cases`, in place of the logs.")
    ] = None,
    evidence: Evidence = None,
    split: Annotated[SplitName, typer.Option(help="Which tasks to run.")] = "heldout",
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
      acon eval --check --cases cases.jsonl
    """
    result = open_workspace(context).evaluate(
        names or (),
        evidence=evidence,
        split=split,
        repeats=repeats,
        by=by or (),
        check=check,
        cases=cases,
        dry_run=dry_run,
        max_calls=max_calls,
        max_tokens=max_tokens,
        max_cost=max_cost,
    )
    if as_json:
        print_json(result.model_dump())
    if isinstance(result, EvalEstimate):
        if not as_json:
            say(f"Evidence: {result.evidence}, on {counted(result.tasks, 'task')}.")
            say(result.estimate.describe())
        return
    if not as_json:
        print_evaluation(result)
        if check and result.too_little_data:
            say(f"Too little data to rule out a regression against {result.reference}. Collect more tasks.")
        elif check and not result.regression:
            say(f"No regression against {result.reference}.")
        say(result.spent.describe())
    if check and (result.regression or result.too_little_data):
        raise typer.Exit(REGRESSION if result.regression else TOO_LITTLE_DATA)
