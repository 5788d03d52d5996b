"""`acon init`."""

from pathlib import Path
from typing import Annotated

import typer

from acon.api import Workspace
from acon.cli.options import ApiBase, PresetName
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
    preset: PresetName = None,
) -> None:
    """Writes acon.toml and the first version of the playbook.

    Examples:
      acon init --model openai/gpt-4.1-mini --context-budget 8000
      acon init --model openai/gpt-4.1-mini --context-budget 100000 --preset coding
      acon init --model local/HuggingFaceTB/SmolLM2-360M-Instruct --guideline my-prompt.md
    """
    had_playbook = Folder(context.obj).versions.pointer.exists()
    workspace = Workspace.create(
        context.obj,
        model,
        guideline=guideline,
        preset=preset,
        api_base=api_base,
        context_budget=context_budget,
    )
    default = "the playbook that was already here" if had_playbook else "the starter playbook"
    holds = guideline or (f"the preset {preset}" if preset else default)
    say(f"Made a workspace in {context.obj.resolve()}. {workspace.versions.current_name()} holds {holds}.")
    say("Next: acon collect LOG...")
