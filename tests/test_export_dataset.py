import json
from pathlib import Path

import pytest

from acon import Compressor
from acon.evidence.split import is_heldout
from acon.ship.targets import targets
from acon.trajectory.messages import tool_call
from acon.trajectory.records import Compaction, Trajectory
from acon.workspace.folder import Folder
from tests.shipping import get_order

TASKS = [f"task-{number}" for number in range(8)]
TRAINING = [task for task in TASKS if not is_heldout(task)]


@pytest.fixture
def store(acon):
    acon("init", "--model", "openai/m", "--context-budget", 1500)
    return Folder.open(Path()).trajectories


def compressed_run(task):
    """A run under the compressor, with each request that its summarizer got and the reply."""
    exchanges = []

    def summarize(request):
        reply = {"role": "assistant", "content": f"Part {len(exchanges) + 1} of {task} is done."}
        exchanges.append([*request, reply])
        return reply["content"]

    compressor = Compressor.load(None, summarize, context_budget=1500)
    messages, compactions = [{"role": "user", "content": f"Do {task}."}], []
    for number in range(28):
        if (result := compressor.compress(messages)).compacted:
            compactions.append(Compaction(at=len(messages), kept_from=result.kept_from, summary=result.note))
        messages += [
            {"role": "assistant", "tool_calls": [tool_call(f"c{number}", "get_order", {"number": number})]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": get_order(number)},
        ]
    run = Trajectory(
        id=task, task=task, messages=messages, compactions=compactions, reward=0.5, source="rollout"
    )
    return run, exchanges


def rows_of(ran):
    return [json.loads(line) for line in ran.out.splitlines()]


def test_examples_are_what_the_summarizer_read_and_wrote_on_training_tasks(acon, store):
    runs = {task: compressed_run(task) for task in TASKS}
    store.put(run for run, _ in runs.values())
    ran = acon("export", "--to", "dataset")
    expected = [(task, 0.5, exchange) for task in TRAINING for exchange in runs[task][1]]
    assert len(expected) > len(TRAINING) > 0
    assert [(row["task"], row["reward"], row["messages"]) for row in rows_of(ran)] == expected
    assert "of held-out tasks" in ran.err


def test_another_compressors_summaries_are_taken_whole(acon, store):
    run, _ = compressed_run(TRAINING[0])
    compactions = [Compaction(at=9, kept_from=9), Compaction(at=31, kept_from=31, summary="Their own words.")]
    store.put([run.model_copy(update={"compactions": compactions, "source": "claude-code", "reward": None})])
    ran = acon("export", "--to", "dataset")
    [row] = rows_of(ran)
    assert (row["messages"][-1]["content"], row["reward"]) == ("Their own words.", None)
    assert all(order in row["messages"][0]["content"] for order in ("W7000", "W7014"))
    assert "1 with no summary" in ran.err


def test_a_summary_far_longer_than_was_asked_for_is_left_out(acon, store):
    run, _ = compressed_run(TRAINING[0])
    compactions = [Compaction(at=9, kept_from=9, summary="Far too much is said here. " * 200)]
    store.put([run.model_copy(update={"compactions": compactions})])
    assert "would not accept" in acon("export", "--to", "dataset", ok=False).err


def test_a_file_is_replaced_only_if_no_line_is_lost(acon, store):
    assert "No run of a training task" in acon("export", "--to", "dataset", ok=False).err
    for task in TRAINING[:2]:
        store.put([compressed_run(task)[0]])
        acon("export", "--to", "dataset", "-o", "examples.jsonl")
    assert Path("examples.jsonl").read_text() == acon("export", "--to", "dataset").out
    acon("export", "--to", "dataset", "-o", store.path, ok=False)
    assert len(list(store)) == 2


def test_no_key_from_a_log_or_the_environment_reaches_an_export(acon, store, monkeypatch):
    key = "sk-" + "a1B2" * 10
    monkeypatch.setenv("OPENAI_API_KEY", key)
    run, _ = compressed_run(TRAINING[0])
    Path("run.json").write_text(run.model_dump_json().replace("W7001", key).replace("Part 1", key))
    acon("collect", "run.json")
    exports = {target: acon("export", "--to", target) for target in [*targets(), "dataset"]}
    assert "REDACTED" in exports["dataset"].out
    assert not any(key in ran.out + ran.err for ran in exports.values())
