"""Our own search, over several rounds and many commands."""

import json
import random
import re
import sys
from contextlib import contextmanager
from itertools import combinations, count

import dspy
import pytest

from acon.evidence.pairs import pair_store
from acon.optimize.curator import Curator, Edit
from acon.optimize.validate import is_near_duplicate, playbook_tokens
from acon.playbook.entries import Content, Playbook
from acon.playbook.versions import Versions
from acon.trajectory.messages import render
from benchmarks.simulation import made_up_word, simulated_workspace
from tests import scripted
from tests.scripted import LESSON, role_of

SECOND = "Say which bay the order leaves from."
TASKS = [{"id": f"t{number}", "number": number} for number in range(16)]


@contextmanager
def collected(respond, agent=scripted.agent, tasks=TASKS, **optimize):
    with simulated_workspace(respond, context_budget=scripted.BUDGET, optimize=optimize) as workspace:
        workspace.collect(tasks=tasks, agent=agent)
        yield workspace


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
    with collected(with_a_hidden_loss) as workspace:
        result = workspace.optimize()
        stored = {pair.id for pair in pair_store(workspace.folder)}
    assert result.verdict == "improved"
    first, second = (e for e in result.made.playbook.entries if e.text in (LESSON, SECOND))
    assert first.helpful > 0 and second.helpful > 0
    assert second.pairs
    assert set(second.pairs) <= stored


@pytest.mark.parametrize("step", ["add", "promote"])
def test_a_search_that_is_killed_at_its_end_loses_no_pair_and_ends_the_same(step, monkeypatch):
    def ending(is_killed):
        calls = []
        with collected(lambda request: calls.append(request) or with_a_hidden_loss(request)) as workspace:
            before = len(list(pair_store(workspace.folder)))
            if is_killed:
                with monkeypatch.context() as patch, pytest.raises(SystemExit):
                    patch.setattr(Versions, step, lambda *_, **__: sys.exit(137))
                    workspace.optimize()
                assert len(list(pair_store(workspace.folder))) > before
            version = workspace.optimize().made
            return version.name, version.deltas, list(pair_store(workspace.folder)), len(calls)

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

    with collected(respond) as workspace:
        result = workspace.optimize()
    assert result.made is None
    assert "The best edits did no better on training tasks." in result.problems


def test_a_curator_module_of_the_users_own_takes_the_place_of_ours():
    class Own(Curator):
        def forward(self, **inputs):
            assert "find_order" in inputs["agent"] and "`guideline`" in inputs["agent"]
            assert "The shelf was dropped." in inputs["feedback"] and LESSON in inputs["feedback"]
            return dspy.Prediction(accept=[], edits=[Edit(op="add", text="Write down the shelf word.")])

    with collected(scripted.respond) as workspace:
        result = workspace.optimize(curator=Own())
    assert [delta.content.text for delta in result.made.deltas] == ["Write down the shelf word."]


@pytest.mark.parametrize("runs", [20, 60])
def test_the_limit_on_runs_holds(runs):
    started = count()

    def agent(task, chat):
        next(started)
        return scripted.agent(task, chat)

    def respond(request):
        return edits(SECOND) if role_of(request) == "curator" else scripted.respond(request)

    with collected(respond, agent, runs=runs) as workspace:
        before = next(started) + 1
        assert workspace.optimize().verdict == "unproven"
    assert 0 < next(started) - before <= runs


def test_after_thirty_rounds_the_playbook_is_small_and_whole():
    """Every candidate of a curator that never stops adding is promoted, although none passes the gate."""
    rng, limit = random.Random(0), 400

    def respond(request):
        if role_of(request) != "curator":
            return scripted.respond(request)
        listed = re.findall(r'"\[(guide-\w+)\] (.*?) \(([^()]*)\)"', render(request["messages"][-1]))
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

    with collected(respond, tasks=TASKS[:4], playbook_tokens=limit, runs=24, rounds=1) as workspace:
        versions = workspace.versions
        starter = versions.get().playbook
        own = starter.new_entry(Content(text="Write in plain English."), locked=True)
        policy = workspace.folder.policy(Playbook(entries=(*starter.entries, own)))
        versions.promote(versions.add(policy, "edit"))
        for _ in range(30):
            workspace.collect()
            versions.promote(versions.get(workspace.optimize().version))
        made = versions.get().playbook
    assert limit - 40 < playbook_tokens(made) <= limit
    assert own in made.entries
    assert not any(is_near_duplicate(*two) for two in combinations(made.entries, 2))


def test_shortening_at_the_default_margin_keeps_success_and_counts_whole_runs():
    short = "Leave out remarks about the belt."

    def respond(request):
        if role_of(request) == "curator":
            return edits(short)
        if role_of(request) != "compressor":
            return scripted.respond(request)
        text = render(request["messages"][0])
        kept = scripted.respond({"messages": [{"role": "user", "content": f"{text} shelf word"}]})
        return kept + " The belt moved on and on." * 9 * (short not in text)

    tasks = [{"id": f"t{number}", "number": number} for number in range(160)]
    with collected(respond, tasks=tasks, runs=280, samples=4) as workspace:
        result = workspace.optimize(shorten=True)
    assert result.verdict == "leaner", result
    assert result.heldout.after == 1
    assert result.heldout.tokens_after < result.heldout.tokens_before
