"""Which failures become pairs when `collect` runs an agent."""

import random
from pathlib import Path

import pytest

from acon.evidence.posterior import BoundaryPosterior, Start, Thresholds
from acon.evidence.split import is_heldout
from acon.optimize.baselines.halving import Halving, halving_pairs
from benchmarks import confirmation_world as simulated
from benchmarks.confirmation import counted, procedures
from tests import scripted
from tests.model_server import Raw
from tests.scripted import role_of, write_lines

TRAINING = [n for n in range(60) if not is_heldout(f"t{n}")]
HELDOUT = [n for n in range(60) if is_heldout(f"t{n}")]


@pytest.fixture
def collect(acon, server, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    server.respond = scripted.respond

    def run(numbers, agent="tests.scripted:agent", *options, budget=scripted.BUDGET, settings="", ok=True):
        if not Path("acon.toml").exists():
            acon("init", "--model", "openai/m", "--api-base", server.url, "--context-budget", budget)
            Path("acon.toml").write_text(Path("acon.toml").read_text() + settings)
        tasks = write_lines(Path("t.jsonl"), ({"id": f"t{n}", "number": n} for n in numbers))
        return acon("collect", "--tasks", tasks, "--agent", agent, "--json", *options, ok=ok)

    return run


def test_a_few_pairs_are_repeated_and_vouch_for_the_rest(acon, server, collect):
    found = collect([*HELDOUT[:7], *TRAINING[:5]]).json
    assert (found["pairs"], found["suspects"]["confirmed"], found["suspects"]["alike"]) == (12, 4, 8)
    repeated = [pair for pair in acon("pairs", "--json").json if pair["compressed"]["runs"]]
    assert [(pair["heldout"], pair["compressed"]["successes"]) for pair in repeated] == [(False, 0)] * 4
    calls = len(server.requests)
    assert collect([*HELDOUT[:7], *TRAINING[:5]]).json["pairs"] == 12
    assert len(server.requests) == calls


def test_a_steady_agent_is_repeated_once(acon, collect):
    collect(TRAINING[:6], "tests.scripted:agent", "--exhaustive")
    tries = [pair["compressed"]["runs"] + pair["full"]["runs"] for pair in acon("pairs", "--json").json]
    assert min(tries[:4]) > 3
    assert tries[4:] == [2, 2]


def test_a_failure_that_does_not_come_again_makes_no_pair(server, collect):
    unlucky = set()

    def respond(request):
        reply = scripted.respond({"messages": [*request["messages"], {"content": "shelf word"}]})
        if role_of(request) == "compressor":
            return reply
        reply, goal = scripted.respond(request), request["messages"][1]["content"]
        if "fetch" in str(reply) and "The order is on" in str(request) and goal not in unlucky:
            unlucky.add(goal)
            return scripted.calling("fetch", {"shelf": "a slip"})
        return reply

    server.respond = respond
    found = collect(TRAINING[:2]).json
    assert (found["pairs"], found["suspects"]["cleared"]) == (0, 2)


@pytest.mark.parametrize(
    ("fault", "cause"), [("value", "wrong argument"), ("rule", "wrong argument"), ("progress", "extra steps")]
)
def test_the_harmful_boundary_is_found(acon, server, collect, fault, cause):
    world = simulated.World(0, noise=False)
    world.plant = lambda number: simulated.Plant(fault, 1)
    server.respond = world.respond
    collect(TRAINING[:1], "benchmarks.confirmation_world:agent", budget=simulated.BUDGET)
    [pair] = acon("pairs", "--json").json
    assert "Note 1." in pair["compressed"]["context"]
    assert pair["cause"] == cause


def test_an_agent_that_cannot_be_forked_is_run_whole(acon, collect):
    ran = collect(TRAINING[:1], "tests.evidence_agents:restless")
    assert "whole runs" in ran.err
    assert (ran.json["pairs"], ran.json["errors"]) == (1, 0)
    assert acon("pairs", "--json").json[0]["compressed"]["runs"] > 1


@pytest.mark.parametrize(("agent", "said"), [("crashing", "no such shelf"), ("hanging", "timed out")])
def test_a_crash_or_a_timeout_is_an_error_and_no_pair(acon, collect, agent, said):
    settings = "[rollout]\ntimeout = 8\n" if agent == "hanging" else ""
    ran = collect(TRAINING[:1], f"tests.evidence_agents:{agent}", settings=settings, ok=False)
    assert acon("pairs", "--json").json == []
    assert said in ran.err


@pytest.mark.parametrize("answered", [0, 2], ids=["in the first run", "during confirmation"])
def test_an_outage_is_an_error_and_no_pair(acon, server, collect, answered):
    def respond(request):
        after_summary = ["The order was found" in str(earlier) for earlier in server.requests]
        return Raw(503) if sum(after_summary) > answered else scripted.respond(request)

    server.respond = respond
    assert "scripted failure" in collect(TRAINING[:1], settings="attempts = 1\n", ok=bool(answered)).err
    assert acon("pairs", "--json").json == []


def test_noise_is_seldom_blamed_and_harm_is_placed():
    def blamed(seed, harmful):
        draw, posterior = random.Random(seed), BoundaryPosterior(3, None, Thresholds(0.92, 0.015, 40))
        for _ in range(40):
            if posterior.is_settled:
                break
            start = posterior.next_start([12, 8, 4])
            is_harmed = harmful is not None and start >= Start(harmful, with_summary=True)
            posterior.observe(start, draw.random() < (0.05 if is_harmed else 0.65))
        return posterior.harmful_boundary

    assert sum(blamed(seed, None) is not None for seed in range(100)) <= 3
    assert sum(blamed(seed, seed % 3) == seed % 3 for seed in range(100)) >= 90


def test_under_noise_pairs_are_real_and_cheaper_than_halving():
    with counted(simulated.World(0, planted=0.4), 12) as live:
        ours = live.score(next(procedures(live, []))[1])
        theirs = live.score(halving_pairs(live, list(live.samples), live.policy, Halving(repeats=2)))
    assert ours["pairs"] == ours["real"] >= theirs["real"] > 0
    assert ours["calls"] < theirs["calls"]
