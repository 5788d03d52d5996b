"""`acon init`."""

from pathlib import Path
from typing import Annotated

import typer

from acon.cli.options import ApiBase
from acon.playbook.guideline_file import STARTER, read_guideline
from acon.report.terminal import say
from acon.workspace.config import DEFAULT_CONTEXT_BUDGET
from acon.workspace.folder import Folder


def init(
    context: typer.Context,
    model: Annotated[
        str,
        typer.Option("--model", metavar="MODEL", help="A LiteLLM name, or local/ and a repository or path."),
    ],
    api_base: ApiBase = None,
    context_budget: Annotated[
        int, typer.Option(min=1, metavar="TOKENS", help="The most that one whole request may hold.")
    ] = DEFAULT_CONTEXT_BUDGET,
    guideline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from your own prompt, whose wording is kept.")
    ] = None,
) -> None:
    """Writes acon.toml and the first version of the playbook.

    Examples:
      acon init --model openai/gpt-4.1-mini --context-budget 8000
      acon init --model local/HuggingFaceTB/SmolLM2-360M-Instruct --guideline my-prompt.md
    """
    playbook, holds = None, "the playbook that was already here"
    if guideline:
        playbook, holds = read_guideline(guideline, locked=True), str(guideline)
    elif not Folder(context.obj).versions.pointer.exists():
        playbook, holds = read_guideline(STARTER), "the starter playbook"
    settings = {"model": model, "api_base": api_base, "context_budget": context_budget}
    workspace = Folder.create(context.obj, {k: v for k, v in settings.items() if v is not None}, playbook)
    say(f"Made a workspace in {workspace.root.resolve()}. {workspace.versions.current_name()} holds {holds}.")
    say("Next: acon collect LOG...")
