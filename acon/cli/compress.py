"""`acon compress`."""

import shutil
import sys
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from acon.cli.options import ApiBase, AsJson
from acon.compress.compressor import Compressor
from acon.compress.settings import CompressSettings
from acon.compress.strategies import STRATEGIES
from acon.errors import AconError
from acon.files import validate
from acon.logs.read import read_logs
from acon.logs.source import STDIN, LogFile, Unreadable, check_nesting
from acon.models.model import Model
from acon.models.settings import ModelSettings
from acon.playbook.guideline_file import STARTER, read_policy
from acon.report.terminal import note, print_json
from acon.trajectory.messages import Message, ToolSchema
from acon.trajectory.records import Trajectory
from acon.trajectory.redact import redact_trajectory
from acon.workspace.folder import Folder

REPORTED = ("status", "reason", "tokens_before", "tokens_after", "note", "guideline", "messages")


def compress(
    context: typer.Context,
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A log, a list of messages, or - for standard input.")
    ],
    context_budget: Annotated[
        int | None, typer.Option(min=1, metavar="TOKENS", help="The most that the whole request may hold.")
    ] = None,
    strategy: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{', '.join(STRATEGIES)}, or several joined by +.")
    ] = None,
    guideline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An exported guideline, or your own prompt.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="A LiteLLM name, or local/ and a repository or path."),
    ] = None,
    api_base: ApiBase = None,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="In a log of many runs, a task or run id.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Prints the compressed messages. A bare list of messages keeps its shape; a log becomes chat messages.

    In a workspace, the defaults are its model, budget, settings and current version.
    An exported guideline brings its own budget and strategy. Secrets are replaced with placeholders.

    Examples:
      acon compress run.json --context-budget 8000 --model openai/gpt-4.1-mini
      acon compress run.json --context-budget 8000 --strategy mask --json
    """
    workspace = Folder.find(context.obj)
    config = workspace.config if workspace else None
    policy = read_policy(guideline or STARTER)
    if not (budget := context_budget or policy.context_budget or (config and config.context_budget)):
        raise AconError("Give the most tokens that the request may hold, such as --context-budget 8000.")
    settings = config.compress if config else CompressSettings()
    if (strategy := policy.strategy if strategy is None else strategy) is not None:
        settings = validate(CompressSettings, {**dict(settings), "strategy": strategy}, "--strategy")
    model_settings = {"model": model} if model else dict(config.model_for("compressor")) if config else {}
    if not model_settings and settings.needs_model:
        raise AconError(f"The {settings.strategy} strategy needs --model MODEL. Or use --strategy mask.")
    model_settings |= {"api_base": api_base} if model_settings and api_base else {}
    summarizer = Model(validate(ModelSettings, model_settings, "--model")) if model_settings else None
    playbook = workspace.versions.get().playbook if workspace and not guideline else policy.playbook

    result = Compressor(playbook, summarizer, budget, settings).compress(*_read(log, task))

    print_json({key: getattr(result, key) for key in REPORTED} if as_json else result.messages)
    sizes = f"{result.status}: {result.tokens_before:,} -> {result.tokens_after:,} tokens"
    note(f"{sizes}; {result.reason}." if result.reason else f"{sizes}.")
    if result.status == "failed":
        raise AconError(f"{log} was compressed without a summary. Check the model, or use --strategy mask.")
    if not result.ok:
        raise AconError(f"{log} is still over the budget of {budget:,} tokens. Raise --context-budget.")


def _read(log: Path, task: str | None) -> tuple[list[Message], list[ToolSchema]]:
    if log == STDIN:
        # It has to be read twice where it turns out to be a log.
        with TemporaryDirectory() as folder:
            with (copy := Path(folder, "standard input")).open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
            return _read(copy, task)
    if messages := _bare_list(log):
        return redact_trajectory(Trajectory.model_construct(task="", messages=messages)).messages, []
    reading, longest, found = read_logs([log], rewards=False), None, 0
    for run in reading:
        if task in (None, *reading.names):
            found += 1
            longest = run if longest is None or len(run.messages) > len(longest.messages) else longest
    for remark in reading.remarks():
        note(remark)
    if longest is None:
        raise AconError(f"{log} holds no run of task {task!r}. Leave out --task to take its longest run.")
    if found > 1:
        note(f"Of {found:,} runs, this is the longest, of task {longest.task}. Choose a task with --task.")
    return longest.messages, longest.tools


def _bare_list(log: Path) -> list[Message]:
    """Nothing for any other file, whose faults the log readers can explain better."""
    with suppress(Unreadable, RecursionError):
        file = LogFile(log)
        rows = list(islice(file.rows(), 2))
        if len(rows) == 1 and list(rows[0]) == ["messages"] and isinstance(rows[0]["messages"], list):
            check_nesting(rows)
            return [] if file.bad_lines else rows[0]["messages"]
    return []
