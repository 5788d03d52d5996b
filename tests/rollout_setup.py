"""What the tests of the rollout layer share."""

import time
from pathlib import Path

from acon.compress.compressor import Compressor
from acon.compress.settings import CompressSettings
from acon.models.model import Model
from acon.models.settings import ModelSettings
from acon.playbook.entries import Playbook
from acon.rollout.agents import AgentSpec
from acon.rollout.runner import Runner
from acon.rollout.settings import RolloutSettings
from tests import rollout_world

ROOT = str(Path(__file__).parents[1])
TASK = {"id": "t", "code": "walnut"}
BUDGET = 700
FUNCTION = AgentSpec(function="tests.rollout_world:agent", directory=ROOT)


def model_on(server, journal=None, meter=None, **settings):
    settings = ModelSettings(model="openai/m", api_base=server.url, attempts=1, **settings)
    return Model(settings, journal=journal, meter=meter)


def world_on(server, **options):
    server.respond = rollout_world.respond
    return model_on(server, **options)


def compressor_on(model, budget=BUDGET, **settings):
    return Compressor(Playbook(), model, budget, CompressSettings(**settings))


def runner_for(agent, model, concurrency=4, **settings):
    return Runner(agent, model, RolloutSettings(**settings), concurrency)


def run_once(agent, model, compressor=None, task=TASK, **settings):
    with runner_for(agent, model, **settings) as runner:
        return runner.run(task, compressor, sample="0")


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True
