import json

import pytest

from acon.errors import AconError
from acon.logs.read import read_logs
from acon.logs.tasks import read_tasks


@pytest.fixture
def label(tmp_path):
    def run(text, rows=({"task_id": "a"}, {"task_id": 7}, {"task_id": "c"})):
        messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
        (tmp_path / "log.json").write_text(json.dumps([{**row, "messages": messages} for row in rows]))
        (tmp_path / "labels").write_bytes(text.encode())
        reading = read_logs([tmp_path], tmp_path / "labels")
        rewards = [run.reward for run in reading]
        assert not reading.skipped
        return rewards, reading.unmatched_labels

    return run


@pytest.mark.parametrize(
    "text",
    [
        "id,success\na,true\n7,false\nz,true\nc,\n",
        "\ufeffResults of May\r\n\r\nTask ID;Note;Reward\r\na;x, y;1,0\r\n;;\r\n7;;0,0\r\nz;;1\r\n",
        "instance_id\tresolved\n a \tPASS\n7\tFail\nz\tyes\nc\tn/a",
        "a,1\n7,0\nz,100%\n",
        "a;1,0\n7;0,0\nz;1,0\n",
        "ticket,verdict\na,pass\n7,fail\nz,pass\n",
        "ticket,score\na,1\n7,0\nz,1\n",
        '{"a": true, "7": 0, "z": "pass", "c": null}',
        '{"a": {"resolved": true}, "7": {"resolved": false}, "z": {"resolved": true}}',
        '{"total": 3, "resolved_ids": ["a", "z"], "unresolved_ids": [7], "error_ids": ["c"]}',
        '{"passed": 2, "rows": [{"id": "a", "reward": 1}, {"id": 7, "reward": 0}, {"id": "z", "reward": 1}]}',
        '{"task": "a", "success": true}\n\n{"task": 7.0, "success": false}\n{"task": "z", "success": true}\n',
    ],
)
def test_labels_as_people_save_them(label, text):
    assert label(text) == ([1, 0, None], ["z"])


def test_a_label_may_name_a_trial_a_kind_or_a_run(label):
    trials = [{"task_id": "a", "trial": 0}, {"task_id": "a", "trial": 1}]
    assert label("task_id,trial,reward\na,1,1\na,0,0\n", trials) == ([0, 1], [])
    kinds = [{"task_id": "a", "compressed": True}, {"task_id": "a"}]
    assert label("id,condition,reward\na,full,1\na,compressed,0\n", kinds) == ([0, 1], [])
    runs = [{"task_id": "a", "run_id": "r1", "reward": 0}, {"task_id": "a", "id": "r2"}]
    assert label("id,reward\nr1,1\nr2,0\n", runs) == ([1, 0], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,success\na,maybe\n", "line 2: 'maybe' is no outcome"),
        ("id,score\na,7\n", "line 2: '7' is no outcome"),
        ("id,reward\na,0,5\n", "line 2 has more cells"),
        ("id,success\na,1\na,0\n", "line 3 and .*line 2 give 'a' different"),
        ("id,success\n,1\n", "line 2 has an outcome but no id"),
        ("one,two,three\n", "no header"),
        ("id,failed\na,true\n7,false\n", "what the column 'failed' means"),
        ("id,error\na,1\n7,0\n", "what the column 'error' means"),
        ("id,cost\na,0.03\n", "what the column 'cost' means"),
        ('{"a": true, "7": "maybe"}', "'maybe' is no outcome for '7'"),
        ('{"id": "a", "reward": 1}\n{"id"', "line 2"),
        ("[]", "holds no labels"),
    ],
)
def test_unclear_labels_are_errors(label, text, message):
    with pytest.raises(AconError, match=message):
        label(text)


TASKS = [{"id": 0, "text": "a\u2028b"}, {"id": "b", "more": {"x": [1]}}]
LINES = [json.dumps(task, ensure_ascii=False) for task in TASKS]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n",
        ",\n".join(LINES),
        json.dumps(TASKS, indent=2),
    ],
)
def test_tasks_come_back_unchanged(tmp_path, text):
    (tmp_path / "tasks").write_bytes(text.encode())
    assert read_tasks(tmp_path / "tasks") == TASKS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"id": 1}\n\n{"id": "1"}', "line 3 repeats the id '1' of line 1"),
        ('{"id": 1}\n{"name": "x"}', "line 2 has no `id`"),
        ('{"id": 1}\n{"id": 2\n{"id": 3}', "line 2 is not valid JSON"),
        ("\n", "holds no tasks"),
    ],
)
def test_bad_tasks_name_the_line(tmp_path, text, message):
    (tmp_path / "tasks").write_text(text)
    with pytest.raises(AconError, match=message):
        read_tasks(tmp_path / "tasks")
