"""No `collect` removes a label or a pair, or shortens a run."""

import json
import random
import shutil
from contextlib import suppress

import pytest

from acon import AconError, Workspace
from acon.evidence.pairs import pair_store
from tests import scripted
from tests.model_server import Raw


@pytest.mark.parametrize("seed", range(4))
def test_any_series_of_collects_only_adds(server, tmp_path, seed):
    rng, logs, labels = random.Random(seed), tmp_path / "logs.jsonl", tmp_path / "labels.json"
    workspace = Workspace.create(
        tmp_path, "openai/m", api_base=server.url, context_budget=scripted.BUDGET, attempts=1
    )
    runs, pairs = {}, set()
    for _ in range(8):
        rows = [scripted.log_row(number, reward=None) for number in rng.sample(range(5), 3)]
        scripted.write_lines(
            logs, ({**row, "messages": row["messages"][: rng.choice([6, 16])]} for row in rows)
        )
        labels.write_text(json.dumps({rng.choice(rows)["task_id"]: rng.random() < 0.5}))
        server.respond = rng.choice([scripted.respond, scripted.respond, lambda _: Raw(503)])
        if rng.random() < 0.5:
            shutil.rmtree(workspace.folder.private)
            workspace = Workspace.open(tmp_path)
        with suppress(AconError):
            workspace.collect(logs, labels=rng.choice([labels, None]), evidence="retention")
        stored = {run.id: run for run in workspace.folder.trajectories}
        for name, old in runs.items():
            assert len(stored[name].messages) >= len(old.messages)
            assert old.reward is None or stored[name].reward is not None
        found = {pair.id for pair in pair_store(workspace.folder)}
        assert pairs <= found
        runs, pairs = stored, found
    assert len(runs) <= 5 and pairs


def test_a_collect_during_an_outage_fails(acon, server):
    server.respond = lambda _: Raw(503)
    Workspace.create(".", "openai/m", api_base=server.url, context_budget=scripted.BUDGET, attempts=1)
    logs = scripted.write_logs(Workspace.open().folder.root / "logs.jsonl", 3)
    assert "3 of 3 runs ended in an error" in acon("collect", logs, ok=False).err


def test_two_agents_tasks_with_one_id_stay_two_tasks(server, tmp_path):
    server.respond = scripted.respond
    workspace = Workspace.create(tmp_path, "openai/m", api_base=server.url, context_budget=scripted.BUDGET)
    flights = scripted.log_row(1)
    flights["messages"][:2] = [
        {"role": "system", "content": "Book flights."},
        {"role": "user", "content": "To Oslo."},
    ]
    for row in (scripted.log_row(1), flights, flights, scripted.log_row(2, task_id="t1")):
        workspace.collect(scripted.write_lines(tmp_path / "logs.jsonl", [row]))
    assert [run.task for run in workspace.folder.trajectories] == ["t1", "t1~2", "t1"]
