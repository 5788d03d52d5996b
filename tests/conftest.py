import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from acon.cli.app import main
from tests import scripted
from tests.model_server import ModelServer

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def corpora():
    if not (SHARED / "corpora").is_dir():
        pytest.skip("the corpora are not beside this checkout")
    return SHARED / "corpora"


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def acon(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and fails the test unless it exits as `ok` says."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, ok=True):
        monkeypatch.setattr("sys.argv", ["acon", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        ran = Ran(stop.value.code or 0, *capsys.readouterr())
        assert (ran.code == 0) == ok, ran
        return ran

    return run


@pytest.fixture
def sample_logs(acon, server, monkeypatch):
    """What the manual's examples assume: a folder `logs/`, and a model behind OpenAI's variables."""
    server.respond = scripted.respond
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    Path("logs").mkdir()
    scripted.write_logs(Path("logs/runs.jsonl"))
