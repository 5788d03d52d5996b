"""Whether an export reaches the summarizer of a real coding agent, against a scripted loopback model.

    python -m benchmarks.targets --codex PATH --opencode PATH --claude-code PATH

Each agent gets an empty environment and home folder and a dummy key, with telemetry and updates off.
The model claims that the context is full, so that the agent compacts by itself.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from acon.playbook.deltas import apply
from acon.playbook.guideline_file import STARTER, read_guideline
from acon.playbook.render import history_guideline, prompt_only
from acon.playbook.versions import Version
from acon.ship.targets import find_target
from acon.ship.writers import export_text
from benchmarks import targets_wire as wire
from tests.model_server import ModelServer, Raw
from tests.shipping import AWKWARD, adding

CALLS = 4
FULL = 190_000
TASK = "Say hello."
CODEX_CONFIG = """
model = "m"
model_provider = "loopback"
model_auto_compact_token_limit = 100000
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
model_providers.loopback = {{ name = "loopback", base_url = "{url}", env_key = "DUMMY_KEY" }}
"""


class Setup(NamedTuple):
    files: dict[str, str]
    environment: dict[str, str]
    arguments: list[str]


def codex(export: str, url: str) -> Setup:
    files = {".codex/config.toml": export + CODEX_CONFIG.format(url=url)}
    return Setup(files, {"DUMMY_KEY": "dummy"}, ["exec", "--skip-git-repo-check", TASK])


def opencode(export: str, url: str) -> Setup:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": "dummy"},
        "models": {"m": {"limit": {"context": 100_000, "output": 4000}}},
    }
    config = {"provider": {"loopback": provider}, "model": "loopback/m", "share": "disabled"}
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    environment = {f"OPENCODE_DISABLE_{name}": "true" for name in switches} | {"npm_config_offline": "true"}
    files = {"opencode.json": json.dumps(config), ".opencode/plugins/acon.js": export}
    return Setup(files, environment, ["run", "--title", "test", TASK])


def claude_code(export: str, url: str) -> Setup:
    switches = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
    environment = dict.fromkeys(switches, "1") | {
        "ANTHROPIC_BASE_URL": url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW": "100000",
    }
    return Setup({"acon.json": export}, environment, ["--settings", "acon.json", "-p", TASK])


AGENTS = {
    "codex": (codex, wire.responses),
    "opencode": (opencode, wire.chat),
    "claude-code": (claude_code, wire.anthropic),
}


def strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from strings(part)


def arrives(name: str, program: Path) -> bool:
    playbook = apply(read_guideline(STARTER), adding(AWKWARD))
    export = export_text(Version(name="v2", created="", origin="edit", playbook=playbook), find_target(name))
    prepare, events = AGENTS[name]

    def respond(request: dict[str, Any]) -> Raw:
        turn = len(server.requests)
        return wire.streamed(events(f"call_{turn}" if turn <= CALLS else "", FULL if turn == CALLS else 100))

    with ModelServer(respond) as server, tempfile.TemporaryDirectory() as home:
        setup = prepare(export, server.url)
        for path, text in setup.files.items():
            Path(home, path).parent.mkdir(parents=True, exist_ok=True)
            Path(home, path).write_text(text, encoding="utf-8")
        environment = {"HOME": home, "PATH": "/usr/bin:/bin", **setup.environment}

        def run(*arguments: str) -> subprocess.CompletedProcess[str]:
            options: dict[str, Any] = {"input": "", "capture_output": True, "text": True, "timeout": 120}
            return subprocess.run([program.resolve(), *arguments], cwd=home, env=environment, **options)

        version, ran = run("--version").stdout.strip(), run(*setup.arguments)
    guideline = history_guideline(prompt_only(playbook))
    found = [
        n for n, sent in enumerate(server.requests, 1) if any(guideline in text for text in strings(sent))
    ]
    where = f"requests {found} of {len(server.requests)}"
    print(f"{name} ({version}): exit {ran.returncode}; the whole guideline is in {where}")
    if not found or ran.returncode:
        print(ran.stdout, ran.stderr, file=sys.stderr)
    return bool(found) and not ran.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in AGENTS:
        parser.add_argument(f"--{name}", dest=name, type=Path, metavar="PATH", help="its executable")
    given = {name: program for name, program in vars(parser.parse_args()).items() if program}
    if not given:
        parser.error("name at least one agent")
    outcomes = [arrives(name, program) for name, program in given.items()]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
