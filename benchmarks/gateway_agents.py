"""Two agents from PyPI through the gateway, with configuration only. The model is scripted.

python -m venv VENV && VENV/bin/pip install mini-swe-agent openai-agents
python -m benchmarks.gateway_agents VENV
"""

import json
import os
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from acon.compress.compressor import Compressor
from acon.models.model import Model
from acon.models.settings import ModelSettings
from acon.playbook.entries import Playbook
from acon.rollout.agents import AgentSpec
from acon.rollout.runner import Fork, Runner
from acon.rollout.settings import RolloutSettings
from acon.trajectory.messages import tool_call
from tests import rollout_world as world
from tests.model_server import ModelServer

TASK = {"id": "t", "code": "walnut", "prompt": "Read the pages, and give the code."}
QUIET = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "MSWEA_CONFIGURED": "true",
    "MSWEA_COST_TRACKING": "ignore_errors",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}
MINI = """mini --yolo --exit-immediately -m openai/gpt-4.1-mini -o "$ACON_RUN_DIR/log.json" \
--task "$(python -c 'import json, sys; print(json.load(sys.stdin)["prompt"])')" """
SDK = f"python {shlex.quote(str(Path(__file__).with_name('gateway_sdk_agent.py')))}"
# The name, the command, its check, and a context budget that gives it several boundaries.
AGENTS = [
    ("mini-swe-agent", MINI, 'grep -qx walnut "$ACON_RUN_DIR/answer"', 1700),
    ("OpenAI Agents SDK, streaming", SDK, None, 800),
]


def respond(request):
    answer = world.respond(request)
    if not request.get("tools") or request["tools"][0]["function"]["name"] != "bash":
        return answer
    if isinstance(answer, str):
        name, command = (
            "last",
            f'echo {answer} > "$ACON_RUN_DIR/answer"; echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT',
        )
    else:
        name = answer["tool_calls"][0]["id"]
        command = f"cat page{name.removeprefix('call_')}.txt"
    return {"tool_calls": [tool_call(name, "bash", {"command": command})]}


def try_agent(agent, budget, server):
    model = Model(ModelSettings(model="openai/m", api_base=server.url))
    with Runner(agent, model, RolloutSettings(timeout=120), 1) as runner:

        def run(label, compressor=None, fork=None):
            server.requests.clear()
            done = runner.run(TASK, compressor, sample="", fork=fork)
            if done.error:
                sys.exit(done.error)
            row = {
                "reward": done.trajectory.reward,
                "steps": done.stats.steps,
                "compactions": len(done.trajectory.compactions),
                "agent calls at the server": sum("tools" in request for request in server.requests),
            }
            print(f"  {label}: {json.dumps(row)}")
            return done

        run("full context")
        recording = run("compressed", Compressor(Playbook(), model, budget))
        replayed = sum(
            m["role"] == "assistant"
            for m in recording.trajectory.messages[: recording.trajectory.compactions[0].at]
        )
        run(f"fork after {replayed} steps, without the summary", fork=Fork(recording, 0, with_summary=False))
        run(f"fork after {replayed} steps, with the summary", fork=Fork(recording, 0, with_summary=True))


def main(venv):
    with ModelServer(respond) as server, TemporaryDirectory() as folder:
        # An empty environment and home folder keep the user's own settings and keys out of it.
        os.environ.clear()
        os.environ.update(QUIET, HOME=folder, PATH=f"{Path(venv).absolute()}/bin:{os.defpath}")
        for number in range(world.PAGES):
            Path(folder, f"page{number}.txt").write_text(world.page(TASK, number))
        for name, command, check, budget in AGENTS:
            print(name)
            try_agent(AgentSpec(command=command, check=check, directory=folder), budget, server)


if __name__ == "__main__":
    main(*sys.argv[1:])
