import json
import re
import stat

import pytest

from acon import Compressor
from acon.compress.context import ToolResult
from acon.compress.pins import values_of
from acon.playbook.entries import Content
from acon.trajectory.messages import Call
from tests.histories import (
    SHAPES,
    Writer,
    compressor,
    guideline,
    opening,
    pin,
    prose,
    reply,
    step,
    steps,
    text,
)

ORDER = {"id": "A100", "items": [{"sku": "S100", "about": prose(700)}, {"sku": "S200", "about": prose(700)}]}
PROJECTION = {"kind": "projection", "tool": "look", "paths": ["$.items[*].sku"]}


@pytest.mark.parametrize("strategy", ["window", "mask", "offload"])
def test_strategies_without_a_model_still_carry_values(strategy, tmp_path):
    history = [*opening(), *step(f"job_7731 {prose(200)}"), *steps(8)]
    result = Compressor.load(context_budget=1000, strategy=strategy, archive=tmp_path).compress(history)
    assert result.status == "compressed" and "job_7731" in result.note


@pytest.mark.parametrize("shape", SHAPES)
def test_hybrid_masks_first_and_summarizes_late(shape):
    shared = compressor(writer := Writer(), strategy="hybrid")
    history = [*opening(shape), *step(f"job_7731 {prose(200)}", shape=shape), *steps(8, shape=shape)]
    masked = shared.compress(history)
    assert len(masked.messages) == len(history) and "[Result removed]" in masked.note and not writer.prompts
    late = shared.compress([*history, *steps(60, shape=shape, start=8)])
    assert late.summary and "job_7731" in late.note and "job_7731" not in writer.prompts[0]


@pytest.mark.parametrize(
    ("given", "result", "expected"),
    [
        ({"paths": ["$.items[*].sku"]}, ORDER, ["S100", "S200"]),
        ({"paths": ["$.to"]}, {"to": {"city": "New York", "zip": 10001}}, ["New York", "10001"]),
        ({"paths": ["$"]}, "mia_li_3668", ["mia_li_3668"]),
        ({"paths": ["$"]}, prose(500), []),
        ({"paths": ["$.id"]}, "Error: no such order", []),
        ({"paths": ["$.id"], "tool": "other"}, ORDER, []),
        ({"values": "path"}, {"log": "saved\n/tmp/out/a.txt"}, ["/tmp/out/a.txt"]),
    ],
)
def test_what_a_pin_selects(given, result, expected):
    result = result if isinstance(result, str) else json.dumps(result)
    values = values_of([Content(kind="pin", **given)], ToolResult(Call("1", "look", {}), result))
    assert [value.text for value in values] == expected


def test_paths_win_over_kinds_earlier_pins_over_later_and_newer_results_over_older(tmp_path):
    def result(n):
        return {"first": [f"F{n}x{k}00" for k in range(12)], "second": f"S{n}000", "text": f"K{n}000"}

    path = guideline(tmp_path, {"kind": "pin", "values": "id"}, pin("$.first"), pin("$.second"))
    history = [*opening(), *(m for n in range(9) for m in step(result(n), arguments={"n": n})), *steps(2)]
    note = compressor(guideline=path).compress(history).note
    assert "F8x000" in note and not re.search("F0x|S[0-7]000|K[0-7]000", note)


def test_an_id_is_shown_once_and_outlives_the_summary_that_showed_it():
    shared = compressor(Writer("It is S100.", "Pages were read."))
    found = step({"a": {"sku": "S100"}, "b": {"sku": "S200"}, "c": {"sku": "S200"}}, tool="list")
    first = shared.compress([*opening(), *found, *steps(12)])
    assert (first.note.count("S100"), first.note.count("S200")) == (1, 1)
    assert "list: S100 S200" in shared.compress([*first.messages, *steps(12)]).note


def test_a_projection_shrinks_what_the_summarizer_reads(tmp_path):
    shared = compressor(writer := Writer(), guideline=guideline(tmp_path, PROJECTION, pin("$.id")))
    result = shared.compress([*opening(), *step(ORDER), *step("Error: none", arguments={"n": 1}), *steps(2)])
    assert 'Result of look: {"items":[{"sku":"S100"},{"sku":"S200"}]}' in writer.prompts[0]
    assert "Error: none" in writer.prompts[0] and "A100" in result.note


def test_an_arriving_result_is_projected_with_its_pinned_fields(tmp_path):
    path = guideline(tmp_path, PROJECTION, pin("$.id"))
    shared = compressor(writer := Writer(), 9000, path, strategy="summary+observations")
    result = shared.compress([*opening(), *step(ORDER)])
    assert json.loads(result.messages[-1]["content"]) == {
        "id": "A100",
        "items": [{"sku": "S100"}, {"sku": "S200"}],
    }
    assert (result.status, writer.prompts) == ("compressed", [])


@pytest.mark.parametrize("shape", SHAPES)
def test_an_arriving_result_is_shortened_once_by_a_model_that_knows_the_goal(shape):
    shared = compressor(writer := Writer("Two items."), 9000, strategy="summary+observations")
    history = [*opening(shape), *step(ORDER, "small", shape=shape)]
    first = shared.compress(history)
    assert all(part in text(first.messages) for part in ("Two items.", "S200", "small"))
    assert "Tidy my inbox." in writer.prompts[0] and "Keep errors" in writer.prompts[0]
    assert shared.compress([*history, reply("So.")]).messages[:-1] == first.messages
    assert shared.compress(first.messages).messages == first.messages and len(writer.prompts) == 1


def test_a_result_that_cannot_be_shortened_stays_whole():
    history = [*opening(), *step(ORDER)]
    result = compressor(Writer(""), 9000, strategy="summary+observations").compress(history)
    assert result.messages == history and "stays whole" in result.reason and result.status == "failed"


@pytest.mark.parametrize("strategy", ["offload", "mask+offload", "summary+offload"])
def test_the_agent_reads_back_what_was_offloaded_compactions_ago(tmp_path, strategy):
    def fresh():
        return compressor(strategy=strategy, archive=tmp_path / "archive")

    context = [*opening(), *step(f"{prose(200)}\nThe door opens with a blue key.\nIt is upstairs.")]
    for number in range(8):
        context = fresh().compress([*context, *steps(8, start=8 * number)]).messages
    assert "blue key" not in text(context)
    name, line = re.match(
        r"(\w+) line (\d+): The door", fresh().recall(context, "memory_search", '{"query": "blue door"}')
    ).groups()
    wanted = {"id": name, "start": int(line) + 1, "end": int(line) + 1}
    assert (
        fresh().recall(context, "memory_get", wanted).startswith(f"{int(line) + 1}: It is upstairs.\n(1 of")
    )
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o700, 0o600}


@pytest.mark.parametrize("strategy", ["offload", "mask+offload"])
def test_no_credential_reaches_the_archive(tmp_path, strategy):
    key = "sk-" + "a1B2" * 10
    history = [*opening(), *step(f"The door opens with {key}. {prose(200)}"), *steps(12)]
    compressor(strategy=strategy, archive=tmp_path).compress(history)
    stored = "".join(path.read_text() for path in tmp_path.rglob("*.txt"))
    assert "The door opens with REDACTED" in stored and key not in stored


def test_the_memory_tools_read_only_their_own_conversation(tmp_path):
    shared = compressor(strategy="offload", archive=tmp_path / "archive")
    (tmp_path / "secret.txt").write_text("\nmarmalade")
    mine, theirs = (shared.compress([*opening(), *step(word), *steps(12)]) for word in ("toast", "marmalade"))
    pointer = re.search(r"\[memory \w+\]", theirs.note)[0]
    assert "marmalade" in shared.recall(theirs.messages, "memory_get", {"id": pointer})
    context = [*mine.messages, reply(pointer)]
    assert shared.recall(context, "memory_search", {"query": "marmalade"}) == "Nothing found."
    for arguments in (
        {"id": pointer},
        {"id": "../../secret"},
        {"id": str(tmp_path / "secret")},
        {},
        "not JSON",
    ):
        assert shared.recall(context, "memory_get", arguments).startswith("Error")


def test_the_memory_tools_come_in_each_shape():
    shared = compressor()
    assert (
        shared.memory_tools()[0]["function"]["name"]
        == shared.memory_tools("responses")[0]["name"]
        == "memory_search"
    )
    assert "id" in shared.memory_tools("anthropic")[1]["input_schema"]["properties"]
