"""The levels of evidence that a workspace has, cheapest first. The last one decides."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from acon.evidence.levels import Compressors, Evidence
from acon.evidence.live import Live, recall_setup
from acon.evidence.replay import Replay
from acon.evidence.retention import Case, Retention, cases_by_task
from acon.rollout.agents import AgentSpec, Task
from acon.rollout.keys import key_names
from acon.rollout.runner import Runner
from acon.workspace.config import ROLES
from acon.workspace.folder import Folder
from acon.workspace.models import Models


@dataclass(frozen=True)
class Ladder:
    levels: list[Evidence]
    cases: dict[str, list[Case]]
    compressors: Compressors


def build_ladder(workspace: Folder, team: Models, compressors: Compressors, live: Live | None) -> Ladder:
    cases = cases_by_task(workspace.trajectories, compressors)
    replay = replay_of(workspace, team, compressors)
    stronger: list[Evidence] = [level for level in (replay, live) if level and level.tasks]
    return Ladder([Retention(cases, compressors), *stronger], cases, compressors)


def replay_of(workspace: Folder, team: Models, compressors: Compressors) -> Replay | None:
    """Only `[models] agent` says which model wrote the logs. Runs that acon made are better run again."""
    if workspace.config.models.agent is None:
        return None
    return Replay((run for run in workspace.trajectories if run.source != "rollout"), compressors, team)


@contextmanager
def open_ladder(workspace: Folder, team: Models, compressors: Compressors) -> Iterator[Ladder]:
    if setup := recall_setup(workspace):
        with open_live(workspace, team, compressors, *setup) as live:
            yield build_ladder(workspace, team, compressors, live)
    else:
        yield build_ladder(workspace, team, compressors, None)


@contextmanager
def open_live(
    workspace: Folder, team: Models, compressors: Compressors, agent: AgentSpec, tasks: list[Task]
) -> Iterator[Live]:
    config = workspace.config
    keys = [name for role in ROLES for name in key_names(config.model_for(role))]
    with Runner(agent, team.agent, config.rollout, config.concurrency, keys) as runner:
        yield Live(runner, tasks, compressors, workspace.trajectories)
