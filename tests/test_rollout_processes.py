import json
import shlex
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress
from importlib.util import find_spec

import pytest

from acon.errors import AconError
from acon.models.meter import LimitReachedError, Limits, Meter
from acon.parallel import parallel_map
from acon.rollout.agents import AgentSpec
from acon.rollout.runner import Fork
from tests import rollout_world as world
from tests.model_server import Raw
from tests.rollout_setup import (
    FUNCTION,
    ROOT,
    TASK,
    compressor_on,
    eventually,
    has_ended,
    model_on,
    run_once,
    runner_for,
    world_on,
)

PYTHON = shlex.quote(sys.executable)
CALL = """
import json, os, urllib.request
body = json.dumps({"messages": [{"role": "user", "content": "Go."}]}).encode()
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(urllib.request.Request(url, body, headers))
"""
HANG = "sleep 600 & echo $! > pid.tmp; mv pid.tmp pid; wait"


@pytest.fixture
def command(tmp_path):
    """A command that makes one model call, and then runs the given shell text."""
    (tmp_path / "call.py").write_text(CALL)
    return lambda rest, check=None: AgentSpec(
        command=f"{PYTHON} call.py; {rest}", check=check, directory=str(tmp_path)
    )


@pytest.fixture
def function(tmp_path):
    def write(source, name="mine:agent"):
        (tmp_path / "mine.py").write_text(textwrap.dedent(source))
        return AgentSpec(function=name, directory=str(tmp_path))

    return write


def test_a_function_and_a_streaming_command_do_as_the_plain_callable_does(server):
    model = world_on(server)
    streaming = AgentSpec(command=f"{PYTHON} -m tests.rollout_world", directory=ROOT)
    plain, imported, run = (
        run_once(a, model, compressor_on(model)) for a in (world.agent, FUNCTION, streaming)
    )
    assert imported == plain
    assert (run.error, run.trajectory.compactions) == (None, plain.trajectory.compactions)
    assert run.stats.steps == plain.stats.steps


def test_64_runs_at_once_do_not_mix(server):
    tasks = [{"id": f"t{n}", "code": f"code{n}"} for n in range(64)]
    with runner_for(FUNCTION, world_on(server), concurrency=64) as runner:
        runs = parallel_map(lambda task: runner.run(task, None, sample=""), tasks, 64)
    assert {run.error for run in runs} == {None}
    for task, run in zip(tasks, runs, strict=True):
        pages = [message["content"] for message in run.trajectory.messages if message["role"] == "tool"]
        assert run.trajectory.reward == 1 and pages == [world.page(task, n) for n in range(world.PAGES)]


def test_a_module_is_imported_once_and_each_run_starts_clean(server, function, tmp_path):
    agent = function(
        """
        open("imports", "a").write("x")
        seen = []
        async def agent(task, chat):
            print("noise")
            seen.append(chat([{"role": "user", "content": "Go."}]))
            return len(seen)
        """,
        name="mine.py:agent",
    )
    with runner_for(agent, model_on(server)) as runner:
        assert [runner.run(TASK, None, sample="").trajectory.reward for _ in range(3)] == [1, 1, 1]
    assert (tmp_path / "imports").read_text() == "x"


@pytest.mark.parametrize(
    ("source", "name", "cause"),
    [
        ("", "absent:agent", "No module named 'absent'"),
        ("", "mine:agent", "no attribute 'agent'"),
        ("", "mine", "no colon"),
        ("agent = 3", "mine:agent", "not a function"),
        ("def agent(:", "mine:agent", "SyntaxError"),
        ("import os; os._exit(3)", "mine:agent", "died"),
    ],
)
def test_an_agent_that_cannot_be_imported_is_refused_at_once(server, function, source, name, cause):
    with pytest.raises(AconError, match=cause):
        runner_for(function(source, name), model_on(server))


def test_a_function_that_dies_costs_one_run(server, function):
    source = """
        import os
        def agent(task, chat):
            chat([{"role": "user", "content": "Go."}])
            return os._exit(0) if task["id"] == 0 else 1 / (task["id"] - 1)
        """
    with runner_for(function(source), model_on(server)) as runner:
        died, raised, fine = (runner.run({"id": n}, None, sample="") for n in range(3))
    assert "died" in died.error and "mine.py:5: ZeroDivisionError" in raised.error
    assert fine.trajectory.succeeded


@pytest.mark.parametrize(
    ("rest", "check", "reward", "cause"),
    [
        ("""echo log; printf '{"reward": 0.5}\\r\\n\\n'""", None, 0.5, None),
        ('cat > "$ACON_RUN_DIR/answer"', 'cmp - "$ACON_RUN_DIR/answer"', 1, None),
        ("true", "exit 1", 0, None),
        ("true", "no-such-check", None, "--check could not run"),
        (
            """echo '{"reward": 0}'; echo broken >&2; exit 3""",
            None,
            None,
            "status 3. Its output ended: broken",
        ),
        ("kill -9 $$", "true", None, "status -9"),
        ("echo done", None, None, "last line"),
        ("""echo '{"reward": "yes"}'""", None, None, "'yes' as its reward"),
    ],
)
def test_a_commands_reward(server, command, rest, check, reward, cause):
    run = run_once(command(rest, check), model_on(server))
    assert run.trajectory.reward == reward
    assert cause in run.error if cause else run.error is None


def test_a_commands_reward_on_another_scale_is_refused(server, command):
    with pytest.raises(AconError, match="reward of 87"):
        run_once(command("""echo '{"reward": 87}'"""), model_on(server))


def test_the_quoted_output_of_a_command_holds_no_credential(server, command, tmp_path):
    lines = ["-----BEGIN RSA PRIVATE KEY-----", *["MIIq7Zx9" * 8] * 25, "-----END RSA PRIVATE KEY-----"]
    (tmp_path / "key.pem").write_text("\n".join(lines))
    run = run_once(command('cat key.pem; echo; echo "gave up on $OPENAI_API_KEY"; exit 1'), model_on(server))
    assert "gave up on REDACTED" in run.error and "MIIq7Zx9" not in run.error


def test_a_command_gets_its_task_as_data_and_no_providers_key(server, command, tmp_path, monkeypatch):
    key = "provider-key-0123456789"
    for name, value in {
        "MINE": key,
        "COPY": f"Bearer {key}",
        "GROQ_API_KEY": "other",
        "TOOL_KEY": "kept",
    }.items():
        monkeypatch.setenv(name, value)
    task = {"id": "$(touch pwned)", "text": "`touch pwned`; '\"\n你好"}
    run_once(command("cat > task; env > env", "true"), model_on(server, api_key_env="MINE"), task=task)
    seen = (tmp_path / "env").read_text()
    assert json.loads((tmp_path / "task").read_text()) == task and not (tmp_path / "pwned").exists()
    assert key not in seen and "GROQ_API_KEY" not in seen and "TOOL_KEY=kept" in seen


def test_a_timeout_ends_the_whole_process_group(server, tmp_path):
    with runner_for(AgentSpec(command=HANG, directory=str(tmp_path)), model_on(server), timeout=1) as runner:
        assert "timed out" in runner.run(TASK, None, sample="").error
        eventually(lambda: has_ended((tmp_path / "pid").read_text().strip()))


def test_an_outage_ends_a_command_that_would_carry_on(server, command):
    server.respond = lambda _: Raw(503)
    assert "scripted failure" in run_once(command("sleep 600"), model_on(server)).error


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_stopping_acon_ends_the_whole_process_group(server, acon, tmp_path, number):
    acon("init", "--model", "openai/m", "--api-base", server.url)
    (tmp_path / "tasks.jsonl").write_text('{"id": 1}\n')
    arguments = [sys.executable, f"{ROOT}/cli.py", "collect", "--tasks", "tasks.jsonl", "--run", HANG]
    # A test run in the background inherits an ignored SIGINT.
    listen = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        try:
            eventually((tmp_path / "pid").exists)
        finally:
            process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=20)[1]
    eventually(lambda: has_ended((tmp_path / "pid").read_text().strip()))


@pytest.mark.parametrize("trouble", ["crash", "outage", "timeout"])
def test_trouble_after_a_compaction_is_an_error_and_never_a_pair(server, acon, function, tmp_path, trouble):
    def respond(request):
        if not request.get("tools") or "Some pages" not in str(request):
            return world.respond(request)
        return Raw(503) if trouble == "outage" else trouble

    server.respond = respond
    function(
        f"""
        import sys, time
        sys.path.append({ROOT!r})
        from tests import rollout_world
        def agent(task, chat):
            def fragile(messages, tools):
                reply = chat(messages, tools)
                assert reply["content"] != "crash"
                time.sleep(600 if reply["content"] == "timeout" else 0)
                return reply
            return rollout_world.agent(task, fragile)
        """
    )
    acon("init", "--model", "openai/m", "--api-base", server.url, "--context-budget", 700)
    run_once(world.agent, model_on(server))  # Loads the model's library, which would use up the timeout.
    with (tmp_path / "acon.toml").open("a") as settings:
        settings.write(f"attempts = 1\n[rollout]\ntimeout = {2 if trouble == 'timeout' else 60}\n")
    (tmp_path / "tasks.jsonl").write_text("".join(json.dumps({**TASK, "id": n}) + "\n" for n in range(3)))
    ran = acon("collect", "--tasks", "tasks.jsonl", "--agent", "mine:agent", ok=False)
    assert "3 of 3 runs ended in an error" in ran.err
    assert acon("pairs", "--json").json == []


def test_ray_gives_the_same_results_and_keeps_the_same_limits(server, function, tmp_path):

    if not find_spec("ray"):
        pytest.skip("Ray is not installed")
    model = world_on(server)

    def story(**settings):
        with runner_for(FUNCTION, model, **settings) as runner:
            tasks = [{"id": n, "code": f"code{n}"} for n in range(4)]
            runs = parallel_map(lambda task: runner.run(task, compressor_on(model), sample=""), tasks, 4)
            return [*runs, runner.run(tasks[0], None, sample="", fork=Fork(runs[0], 0, with_summary=False))]

    try:
        assert story(ray="local") == story()
        with pytest.raises(LimitReachedError):
            run_once(FUNCTION, world_on(server, meter=Meter(Limits(calls=3))), ray="local")
        hanging = AgentSpec(command=HANG, directory=str(tmp_path))
        with runner_for(hanging, model, ray="local", timeout=1) as runner:
            assert "timed out" in runner.run(TASK, None, sample="").error
            eventually(lambda: has_ended((tmp_path / "pid").read_text().strip()))
        with pytest.raises(AconError, match="Cannot import"):
            runner_for(function(""), model, ray="local")
        check_ray_stays_on_this_machine()
    finally:
        sys.modules["ray"].shutdown()


def check_ray_stays_on_this_machine():
    from ray.thirdparty_files import psutil

    started, addresses = "", set()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):  # It has just ended.
            started += " ".join(process.cmdline())
            addresses |= {connection.laddr.ip for connection in process.net_connections()}
    assert "raylet" in started and "dashboard/dashboard.py" not in started
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
