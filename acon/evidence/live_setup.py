"""How to start the user's agent again, as `collect --tasks` stores it."""

import os
from collections.abc import Sequence
from pathlib import Path

from acon.errors import AconError
from acon.files import FORMAT, Record, read_record, validate, write_record
from acon.logs.tasks import read_tasks
from acon.rollout.agents import Agent, AgentSpec, Task
from acon.trajectory.redact import redact
from acon.workspace.folder import Folder
from acon.workspace.session import AgentTasks


class LiveSetup(Record):
    """What `collect --tasks` was given, with paths relative to the workspace."""

    format: int = FORMAT
    agent: AgentSpec
    tasks: tuple[str, ...]
    """Task files are named, not copied, since they may hold answers and keys."""


def given_agent(
    tasks: str | os.PathLike[str] | Sequence[Task],
    agent: str | Agent | None,
    run: str | None,
    check: str | None,
) -> AgentTasks:
    """Check the agent and the tasks that `collect` was given."""
    listed = read_tasks(Path(tasks)) if isinstance(tasks, str | os.PathLike) else list(tasks)
    if not all(isinstance(task, dict) and "id" in task for task in listed):
        raise AconError('Each task is a dict with an id, such as {"id": "refund-1"}.')
    if callable(agent):
        return AgentTasks(agent, listed)
    if redact(words := f"{run} {check}") != words:
        raise AconError(
            "The command holds a credential, and would be stored. Export it as a variable instead."
        )
    return AgentTasks(
        validate(AgentSpec, {"function": agent, "command": run, "check": check}, "collect"), listed
    )


def save_setup(folder: Folder, setup: AgentTasks, tasks: object) -> bool:
    """Store the agent, and add its task file to those named before. False if it has no file, or no name."""
    agent = setup.agent
    if not isinstance(agent, AgentSpec) or not isinstance(tasks, str | os.PathLike):
        return False
    root, path = folder.root.resolve(), folder.data / "agent.json"
    earlier: Sequence[str] = read_record(LiveSetup, path).tasks if path.exists() else ()
    files = [
        *(name for name in earlier if (root / name).exists()),
        os.path.relpath(Path(tasks).resolve(), root),
    ]
    agent = agent.model_copy(update={"directory": os.path.relpath(Path(agent.directory).resolve(), root)})
    write_record(path, LiveSetup(agent=agent, tasks=tuple(dict.fromkeys(files))))
    return True


def read_setup(folder: Folder) -> AgentTasks | None:
    """Give the stored agent and the tasks of all its files."""
    if not (path := folder.data / "agent.json").exists():
        return None
    setup, root = read_record(LiveSetup, path), folder.root.resolve()
    tasks = {str(task["id"]): task for name in setup.tasks for task in read_tasks(root / name)}
    directory = str((root / setup.agent.directory).resolve())
    return AgentTasks(setup.agent.model_copy(update={"directory": directory}), list(tasks.values()))
