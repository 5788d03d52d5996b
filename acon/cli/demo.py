"""`acon demo`."""

import shlex
from contextlib import chdir
from itertools import count
from pathlib import Path
from typing import Annotated

import jsonlines
import typer

from acon.cli.app import app
from acon.cli.options import ApiBase
from acon.demo.courier import make_tasks
from acon.errors import AconError
from acon.files import validate
from acon.models.model import Model
from acon.models.settings import ModelSettings
from acon.report.terminal import say, styled
from acon.workspace.folder import Folder

TINY_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
TASKS = 24
TASKS_FILE = "data/tasks.jsonl"
CONTEXT_BUDGET = 320
RUNS = 48

INTRODUCTION = """\
A courier agent looks up a booking, tracks the parcel, and opens its locker with a codeword from the
booking. By then the booking has been summarized. A real model writes the summaries, reflects, curates
and makes the courier's deciding call, so results vary. The model is {model}."""
TINY_CAVEAT = """
This model is tiny, which keeps the demo free and makes its prose poor. For real work, use a strong one:
  acon init --model openai/gpt-4.1-mini && acon collect YOUR_LOGS && acon optimize"""


def demo(
    context: typer.Context,
    directory: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A new or empty folder. By default, acon-demo.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Draws other tasks.")] = 0,
    model: Annotated[str, typer.Option("--model", metavar="MODEL", help="Use another model.")] = TINY_MODEL,
    api_base: ApiBase = None,
) -> None:
    """Needs no key and no data. It downloads a 720 MB model once, and takes a few minutes on two cores.

    Examples:
      acon demo
      acon demo second-try --seed 1 --model openai/gpt-4.1-mini
    """
    directory = context.obj / (directory or _unused_name(context.obj))
    if directory.exists() and any(directory.iterdir()):
        raise AconError(f"{directory} is not empty. Name a new folder: acon demo DIR.")
    if model.startswith("local/") and (path := Path(model.removeprefix("local/"))).exists():
        model = f"local/{path.absolute()}"
    say(INTRODUCTION.format(model=model))
    _check_model(validate(ModelSettings, {"model": model, "api_base": api_base}, "demo"))
    directory.mkdir(parents=True, exist_ok=True)
    with chdir(directory):
        endpoint = ["--api-base", api_base] if api_base else []
        _run("init", "--model", model, *endpoint, "--context-budget", str(CONTEXT_BUDGET))
        with Path("acon.toml").open("a") as config:
            config.write(f"\n[optimize]\nruns = {RUNS}\n")
        Path(TASKS_FILE).parent.mkdir()
        with jsonlines.open(TASKS_FILE, "w") as tasks:
            tasks.write_all(make_tasks(seed, TASKS))
        _run("collect", "--tasks", TASKS_FILE, "--agent", "acon.demo.courier:agent")
        _run("optimize")
        _show_results(Folder(Path()))
    say(f"\nThe workspace is in {directory}, and the guideline to ship is {directory / 'guideline.md'}.")
    if model == TINY_MODEL:
        say(TINY_CAVEAT)


def _check_model(settings: ModelSettings) -> None:
    """Before anything is written, so that the same command works once the fault is put right."""
    if settings.is_local:
        from acon.models.local import engine

        engine.fingerprint(settings.model)
    else:
        Model(settings).complete([{"role": "user", "content": "Say OK."}])


def _unused_name(parent: Path) -> Path:
    names = (Path("acon-demo" if number == 1 else f"acon-demo-{number}") for number in count(1))
    return next(name for name in names if not (parent / name).exists())


def _show_results(workspace: Folder) -> None:
    for feedback in workspace.versions.all()[-1].feedback[:1]:
        _run("pairs", feedback.pairs[0])
        say(f"\nThe reflector's feedback\n  Lost: {feedback.lost}\n  Lesson: {feedback.lesson}")
        _run("diff")
    _run("export", "-o", "guideline.md")
    say(Path("guideline.md").read_text(encoding="utf-8").rstrip())


def _run(*arguments: str) -> None:
    """In this process, so that the model is loaded once."""
    typer.echo(styled(f"\n$ acon {shlex.join(arguments)}", bold=True))
    if status := app(list(arguments), prog_name="acon", standalone_mode=False):
        raise typer.Exit(status)
