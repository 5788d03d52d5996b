import errno
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from acon.files import write_text
from acon.workspace.folder import Folder
from tests import scripted
from tests.scripted import write_logs


def git(*arguments, check=True):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *arguments], check=check, capture_output=True, text=True).stdout


def commit():
    git("add", ".")
    git("commit", "-m", "work")


@pytest.fixture
def config(acon, server):
    server.respond = scripted.respond
    acon("init", "--model", "openai/m", "--api-base", server.url, "--context-budget", scripted.BUDGET)
    write_logs(Path("logs.jsonl"), 4)
    return Path("acon.toml")


def test_a_command_outside_a_workspace_says_how_to_make_one(acon):
    assert "acon init" in acon("log", ok=False).err


def test_init_never_overwrites_a_workspace(acon, config):
    before = config.read_text()
    assert "already a workspace" in acon("init", "--model", "openai/other", ok=False).err
    assert config.read_text() == before


def test_init_again_keeps_the_playbook_that_is_there(acon, config):
    acon("edit", "--add", "Keep dates.")
    config.unlink()
    assert "v2 holds" in acon("init", "--model", "openai/other").out
    assert "Keep dates." in acon("show").out


def test_a_misspelled_folder_does_not_mean_the_workspace_around_it(acon, config):
    assert "nope is not a folder" in acon("-C", "nope", "edit", "--add", "Keep dates.", ok=False).err


def test_a_workspace_is_found_from_a_folder_inside_it(acon, config):
    Path("deep/down").mkdir(parents=True)
    assert "v1" in acon("-C", "deep/down", "log").out


def test_settings_saved_on_windows_work(acon, config):
    config.write_bytes(b"\xef\xbb\xbf\r\n" + config.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert acon("collect", "logs.jsonl", "--json").json["pairs"] == 4


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("concurency = 2", "Did you mean 'concurrency'?"),
        ("Concurrency = 2", "Did you mean 'concurrency'?"),
        ('[models]\nreflecter = "openai/n"', "Did you mean 'reflector'?"),
        ('[compress]\nstrategy = "sumary"', "Did you mean 'summary'?"),
        ('target = "langchian"', "Did you mean 'langchain'?"),
        ("concurrency = 0", "concurrency: Input should be greater than 0"),
        ("target = codex", "line 5"),
        ("target = \u201ccodex\u201d", "plain spaces and quotes"),
        ('strategy = "mask"', "'strategy' belongs under [compress]"),
        ("[optimize]\nconcurrency = 2", "'concurrency' belongs at the top"),
        ("<<<<<<< HEAD", "merge conflict"),
        ('[params]\napi_key = "hunter2"', "api_key_env"),
        ('api_key_env = "sk-hunter2"', "not the key"),
        (f'api_key_env = "gsk_{"hunter2" * 6}"', "not the key"),
        ('[models]\ncurator = " "', "name a model"),
    ],
)
def test_a_wrong_setting_is_named(acon, config, line, words):
    config.write_text(f"{config.read_text()}{line}\n", encoding="utf-8")
    error = acon("collect", "logs.jsonl", ok=False).err
    assert words in error
    assert "hunter2" not in error


def test_an_address_with_a_password_is_not_stored(acon):
    error = acon("init", "--model", "openai/m", "--api-base", "http://me:hunter2@127.0.0.1/v1", ok=False).err
    assert "api_key_env" in error
    assert "hunter2" not in error
    assert not Path("acon.toml").exists()


@pytest.mark.parametrize(
    "name",
    ["acon.toml", "playbook/v1.json", "playbook/current.json", "data/pairs.jsonl", "data/trajectories.jsonl"],
)
def test_a_newer_format_is_refused(acon, config, name):
    acon("collect", "logs.jsonl")
    text = Path(name).read_text()
    Path(name).write_text(text.replace('"format": 2', '"format": 3').replace("format = 2", "format = 3"))
    error = acon("optimize", ok=False).err
    assert name in error
    assert "Upgrade acon" in error


def test_a_newer_journal_is_refused(acon, config):
    acon("collect", "logs.jsonl")
    with closing(sqlite3.connect(".acon/journal.sqlite")) as journal:
        journal.execute("PRAGMA user_version = 3")
    assert "journal.sqlite has format 3" in acon("optimize", ok=False).err


def test_a_second_writer_is_refused_while_readers_go_on(acon, config):
    with Folder(Path()).writing():
        assert "Another acon" in acon("collect", "logs.jsonl", ok=False).err
        assert "v1" in acon("log").out


def test_a_full_disk_loses_nothing(acon, config, monkeypatch):
    acon("collect", "logs.jsonl")
    before = {path: path.read_bytes() for path in Path("data").iterdir()}

    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", no_space)
    error = acon("collect", write_logs(Path("more.jsonl"), 8), ok=False).err
    assert "No space left on device: data/trajectories.jsonl" in error
    assert {path: path.read_bytes() for path in Path("data").iterdir()} == before


def test_a_draft_left_by_a_kill_is_never_committed_and_is_cleared_away(acon, config):
    git("init")
    commit()
    before = set(Path("playbook").iterdir())
    script = (
        "import os, pathlib; from acon.files import replacing\n"
        "with replacing(pathlib.Path('playbook/current.json')) as file:\n"
        "    file.write('half'); file.flush(); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", script], check=False)
    assert set(Path("playbook").iterdir()) > before
    assert git("status", "--porcelain") == ""
    assert "already current" in acon("promote", "v1").out
    assert set(Path("playbook").iterdir()) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs file modes")
def test_a_private_file_stays_private_when_it_is_rewritten(tmp_path):
    (path := tmp_path / "trajectories.jsonl").touch(0o600)
    write_text(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_the_remedy_for_a_merge_leaves_no_version_of_the_other_branch(acon, config):
    git("init", "-b", "ours")
    commit()
    git("branch", "theirs")
    for branch, texts in (("theirs", ["Keep dates.", "Keep totals."]), ("ours", ["Keep names."])):
        git("checkout", branch)
        for text in texts:
            acon("edit", "--add", text)
        commit()
    git("merge", "theirs", check=False)
    program, *remedy = acon("log", ok=False).err.split("`")[1].split()
    assert program == "git"
    git(*remedy)
    git("commit", "-m", "merge")
    assert [row["name"] for row in acon("log", "--json").json] == ["v1", "v2"]
    assert "Keep names." in acon("show").out


def test_two_branches_that_each_added_a_version_give_a_clear_message(acon, config):
    git("init", "-b", "base")
    commit()
    for branch, count in (("one", 20), ("other", 30)):
        git("checkout", "-b", branch, "base")
        acon("collect", write_logs(Path("logs.jsonl"), count))
        acon("optimize")
        commit()
    git("merge", "one", check=False)
    for command in ("log", "export", "pairs"):
        assert "merge conflict" in acon(command, ok=False).err
    assert ".acon" not in git("ls-files")


def test_a_credential_in_a_log_reaches_no_file_and_no_model(acon, server, config):
    secret = "ghp_" + "Zq8Lw3Tn5Vb7Xc1Md9Kf2Hj4Gs6Ay0PeRu3W"
    rows = [scripted.log_row(number) for number in range(20)]
    for row in rows:
        row["messages"][5]["content"] += f" Signed in with {secret}."
    acon("collect", scripted.write_lines(Path("logs.jsonl"), rows))
    Path("logs.jsonl").unlink()
    acon("optimize")
    assert secret not in json.dumps(server.requests)
    assert not [path for path in Path().rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def test_a_role_of_the_same_provider_stays_on_the_workspaces_endpoint(config, server):
    config.write_text(f'{config.read_text()}[models]\nreflector = "openai/big"\ncurator = "anthropic/big"\n')
    config.write_text(f'{config.read_text()}compressor = "gpt-4.1-mini"\n')
    settings = Folder(Path()).config
    assert settings.model_for("reflector").api_base == server.url
    assert settings.model_for("compressor").api_base == server.url
    assert settings.model_for("curator").api_base is None
