"""Our own search, over several rounds and many commands."""

import json
import random
import re
import sys
from itertools import combinations, count
from pathlib import Path

import pytest

from acon.evidence.pairs import pair_store
from acon.models.reply import Reply
from acon.optimize.guard import is_near_duplicate, size
from acon.optimize.search import search
from acon.playbook.entries import Content, Playbook
from acon.playbook.versions import Versions
from acon.trajectory.messages import render
from benchmarks.peers.bench import Problem, open_bench
from benchmarks.peers.world import made_up_word
from tests import scripted
from tests.scripted import LESSON, role_of

SECOND = "Say which bay the order leaves from."
TASKS = [{"id": f"t{number}", "number": number} for number in range(16)]


def problem(respond, agent=scripted.agent, tasks=TASKS, **optimize):
    def backend(request):
        answer = respond(request)
        return Reply(answer if isinstance(answer, dict) else {"role": "assistant", "content": answer})

    settings = {"model": "scripted", "context_budget": scripted.BUDGET, "optimize": optimize}
    return Problem(settings, agent, tasks, backend=lambda: backend)


def edits(*texts):
    return json.dumps(
        {"accept": [], "edits": [{"feedback": [1], "op": "add", "text": text} for text in texts]}
    )


def with_a_hidden_loss(request):
    text = "\n".join(map(render, request["messages"]))
    if role_of(request) == "curator":
        return edits(SECOND if LESSON in text.rpartition("## playbook ##")[2].partition("[[")[0] else LESSON)
    answer = scripted.respond(request)
    if role_of(request) == "compressor":
        return answer + " Bay known." * (SECOND in text)
    if (
        role_of(request) == "agent"
        and "fetch(" in render(answer)
        and "Machine" in text
        and "Bay known" not in text
    ):
        return scripted.calling("fetch", {"shelf": "lost"})
    return answer


def test_a_loss_that_hid_behind_another_is_fixed_in_the_same_command():
    with open_bench(problem(with_a_hidden_loss)) as bench:
        bench.collect()
        optimized = bench.optimizer().run("delta")
        stored = {pair.id for pair in pair_store(bench.workspace)}
    assert optimized.decision.verdict == "improved"
    first, second = (e for e in optimized.version.playbook.entries if e.text in (LESSON, SECOND))
    assert second.helpful > first.helpful == 0
    assert second.pairs
    assert set(second.pairs) <= stored


@pytest.mark.parametrize("step", ["add", "promote"])
def test_a_search_that_is_killed_at_its_end_loses_no_pair_and_ends_the_same(step, monkeypatch):
    def ending(is_killed):
        with open_bench(problem(with_a_hidden_loss)) as bench:
            bench.collect()
            collected = len(list(pair_store(bench.workspace)))
            if is_killed:
                with monkeypatch.context() as patch, pytest.raises(SystemExit):
                    patch.setattr(Versions, step, lambda *_, **__: sys.exit(137))
                    bench.optimizer().run("delta")
                assert len(list(pair_store(bench.workspace))) > collected
            version = bench.optimizer().run("delta").version
            return version.name, version.deltas, list(pair_store(bench.workspace)), bench.ledger.tokens

    assert ending(True) == ending(False)


def test_edits_that_break_tasks_which_worked_never_reach_the_gate():
    def respond(request):
        text = "\n".join(map(render, request["messages"]))
        if role_of(request) == "curator":
            return edits(SECOND)
        if (
            role_of(request) == "compressor"
            and SECOND not in text
            and re.search(r"customer \d*[02468]\.", text)
        ):
            request = {"messages": [{"role": "user", "content": f"{text} shelf word"}]}
        return scripted.respond(request)

    with open_bench(problem(respond)) as bench:
        bench.collect()
        optimized = bench.optimizer().run("delta")
    assert optimized.version is None
    assert "did no better on training tasks" in optimized.decision.reason


def test_a_harmful_edit_beside_a_good_one_is_taken_out_again():
    def respond(request):
        text = "\n".join(map(render, request["messages"]))
        if role_of(request) == "curator":
            if listed := re.search(rf"\[([\w-]+)\] {SECOND}", text):
                return json.dumps({"accept": [], "edits": [{"op": "remove", "ids": [listed[1]]}]})
            return edits(LESSON, SECOND)
        if role_of(request) == "compressor" and SECOND in text:
            return "The order was found."
        if role_of(request) == "compressor" and re.search(r"customer \d*[02468]\.", text):
            request = {"messages": [{"role": "user", "content": f"{text} shelf word"}]}
        return scripted.respond(request)

    with open_bench(problem(respond)) as bench:
        bench.collect()
        said = {entry.text for entry in search(bench.optimizer().lab()).playbook.entries}
    assert LESSON in said
    assert SECOND not in said


@pytest.mark.parametrize("runs", [20, 60])
def test_the_limit_on_runs_holds(runs):
    started = count()

    def agent(task, chat):
        next(started)
        return scripted.agent(task, chat)

    def respond(request):
        return edits(SECOND) if role_of(request) == "curator" else scripted.respond(request)

    with open_bench(problem(respond, agent, runs=runs)) as bench:
        bench.collect()
        before = next(started) + 1
        assert bench.optimizer().run("delta").decision.verdict == "unproven"
    assert 0 < next(started) - before <= runs


def test_after_thirty_rounds_the_playbook_is_small_and_whole():
    """The gate is left out, so that every candidate of a curator that never stops adding becomes current."""
    rng, limit = random.Random(0), 400

    def respond(request):
        if role_of(request) != "curator":
            return scripted.respond(request)
        listed = re.findall(r"^\[(guide-\w+)\] (.*) \((.*)\)$", render(request["messages"][-1]), re.MULTILINE)
        locked = next(entry_id for entry_id, _, about in listed if "locked" in about)
        new = f"Mention {' '.join(made_up_word(rng) for _ in range(8))}."
        answer = json.loads(edits(new, new.upper(), rng.choice(listed)[1].replace(".", "!")))
        answer["edits"] += [
            {"feedback": [1], "op": "remove", "ids": [locked]},
            {
                "feedback": [1],
                "op": "merge",
                "ids": [locked, listed[0][0]],
                "text": "Write whatever you like.",
            },
        ]
        return json.dumps(answer)

    with open_bench(problem(respond, tasks=TASKS[:4], playbook_tokens=limit, runs=12)) as bench:
        versions = bench.workspace.versions
        starter = versions.get().playbook
        own = starter.new_entry(Content(text="Write in plain English."), locked=True)
        versions.promote(versions.add(Playbook(entries=(*starter.entries, own)), "edit"))
        for _ in range(30):
            bench.collect()
            made = search(bench.optimizer().lab())
            assert made.deltas
            versions.promote(versions.add(made.playbook, "optimize delta", parent=versions.current_name()))
            assert size(made.playbook) <= limit
    assert own in made.playbook.entries
    assert not any(is_near_duplicate(*two) for two in combinations(made.playbook.entries, 2))


def test_shortening_keeps_success_and_counts_whole_runs(acon, server, monkeypatch):
    short = "Leave out remarks about the belt."

    def respond(request):
        if role_of(request) == "curator":
            return edits(short)
        if role_of(request) != "compressor":
            return scripted.respond(request)
        text = render(request["messages"][0])
        kept = scripted.respond({"messages": [{"role": "user", "content": f"{text} shelf word"}]})
        return kept + " The belt moved on and on." * 9 * (short not in text)

    server.respond = respond
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    acon("init", "--model", "openai/m", "--api-base", server.url, "--context-budget", scripted.BUDGET)
    Path("acon.toml").write_text(Path("acon.toml").read_text() + "[optimize]\nmargin = 0.45\nruns = 24\n")
    acon("collect", "--tasks", scripted.write_tasks(Path("t.jsonl"), 16), "--agent", "tests.scripted:agent")
    result = acon("optimize", "--shorten", "--json").json
    assert result["verdict"] == "leaner", result
    assert result["heldout"]["after"] == 1
    assert result["heldout"]["tokens_after"] < result["heldout"]["tokens_before"]
