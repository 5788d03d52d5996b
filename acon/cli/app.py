"""The `acon` command. A command's module is imported only when it runs, which keeps the others instant."""

import atexit
import gc
import inspect
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from acon.errors import AconError
from acon.report.terminal import note, say

# Each command is the function of its name in the module named here.
COMMANDS = {
    "demo": ("demo", "Tune a guideline on built-in tasks with a tiny local model."),
    "audit": ("audit", "Show where a log's tokens go and what compaction costs it."),
    "init": ("init", "Make this folder a workspace."),
    "collect": ("collect", "Find pairs in logs, or by running an agent."),
    "pairs": ("pairs", "List the pairs, or show one."),
    "optimize": ("optimize", "Learn from the pairs, and test the result on held-out tasks."),
    "eval": ("evaluate", "Compare versions with full context and a plain prompt."),
    "log": ("versions", "List the versions."),
    "show": ("versions", "Print the entries of a version."),
    "diff": ("versions", "Show what changed between two versions."),
    "why": ("review", "Show where an entry came from."),
    "edit": ("review", "Make a version from your own changes."),
    "promote": ("versions", "Make a version current, or roll back to one."),
    "export": ("export", "Write a version in the form that an agent takes."),
    "compress": ("compress", "Compress one conversation."),
    "report": ("report", "Write the results as one HTML page."),
    "serve": ("serve", "Run a compressing proxy in front of a model."),
}
INSTANT = ("log", "show", "diff", "export")
GC_ALLOCATIONS = 50_000


class LazyGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = {name: TyperCommand(name, help=summary) for name, (_, summary) in COMMANDS.items()}

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args and args[0] in COMMANDS:
            self.commands[args[0]] = load_command(args[0])
        return super().resolve_command(ctx, args)


def load_command(name: str) -> Any:
    module, summary = COMMANDS[name]
    function = getattr(import_module(f"acon.cli.{module}"), name)
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    # A line holding only \b stops the examples from being wrapped into a paragraph.
    details = (inspect.getdoc(function) or "").replace("Examples:", "\b\nExamples:")
    single.command(name, help=f"{summary}\n\n{details}")(function)
    return typer.main.get_command(single)


app = typer.Typer(
    cls=LazyGroup,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"acon {version('acon-playbook')}")
        raise typer.Exit


@app.callback()
def acon(
    directory: Annotated[
        Path | None, typer.Option("-C", metavar="DIR", help="The workspace, if it is not this folder.")
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print acon's version.")
    ] = False,
    *,
    context: typer.Context,
) -> None:
    """Tune the guideline that an agent's summarizer follows.

    \b
    Examples:
      acon audit logs/
      acon init --model openai/gpt-4.1-mini && acon collect logs/ && acon optimize
      acon diff && acon export -o guideline.md
    """
    context.obj = directory or Path()


def _start_lean(arguments: list[str]) -> None:
    # With LiteLLM loaded, a full collection stalls every call in flight, and the last one takes a second.
    gc.set_threshold(GC_ALLOCATIONS)
    atexit.register(gc.freeze)
    # Other commands hand their environment to the user's agent.
    command = arguments[2:3] if arguments[:1] == ["-C"] else arguments[:1]
    if command and command[0] in INSTANT:
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")


def main() -> None:
    _start_lean(sys.argv[1:])
    if isinstance(sys.stdout, TextIOWrapper):
        # On Windows a pipe or a file would get a code page, which lacks most characters.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="acon")
    except AconError as error:
        note(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        note(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        sys.exit(1)
    except MemoryError:
        note("Error: Out of memory. Free some, or split the input.")
        sys.exit(1)
    except SystemExit as stop:
        if stop.code == 130:
            # Worker threads may be deep in a model call, and all finished work is already on disk.
            os._exit(130)
        raise
