"""`acon pairs`."""

from typing import Annotated, Any

import typer

from acon.cli.options import AsJson, open_folder
from acon.errors import AconError
from acon.evidence.pairs import Pair, pair_store
from acon.evidence.split import Split, read_split
from acon.report.pairs import list_pairs, show_pair
from acon.report.terminal import note, print_json


def pairs(
    context: typer.Context,
    pair_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A pair's id, or enough of its start.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """One pair is shown side by side where its two runs part, with the lost values marked.

    Examples:
      acon pairs
      acon pairs 3f9a1c20
    """
    workspace = open_folder(context)
    stored, split = list(pair_store(workspace)), read_split(workspace)
    if pair_id is not None and as_json:
        print_json(_as_data(_named(pair_id, stored), split))
    elif pair_id is not None:
        show_pair(_named(pair_id, stored))
    elif as_json:
        print_json([_as_data(pair, split) for pair in stored])
    elif stored:
        list_pairs(stored, split)
    else:
        note("There are no pairs yet. `acon collect` finds them.")


def _named(start: str, stored: list[Pair]) -> Pair:
    found = [pair for pair in stored if pair.id.startswith(start.strip().lower())]
    if len(found) == 1:
        return found[0]
    if found:
        raise AconError(f"{len(found)} pairs have an id that starts with {start!r}. Give more of it.")
    raise AconError(f"There is no pair {start!r}. `acon pairs` lists them.")


def _as_data(pair: Pair, split: Split) -> dict[str, Any]:
    return {**pair.model_dump(), "heldout": split.is_heldout(pair.task)}
