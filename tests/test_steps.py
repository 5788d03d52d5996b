"""Whether a replayed step is the recorded one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acon.evidence.steps import cause_of, mistake
from acon.models.model import Model
from acon.models.reply import BadReplyError, Reply
from acon.models.settings import ModelSettings
from acon.trajectory.messages import tool_call


def step(*calls):
    made = [tool_call(f"call{number}", *call) for number, call in enumerate(calls)]
    return {"role": "assistant", "content": None, "tool_calls": made}


def saying(text):
    return {"role": "assistant", "content": text}


def shell(command):
    return step(("bash", {"command": command}))


def judge_saying(answer, asked=None):
    def backend(request):
        assert answer, "code should have decided"
        if asked is not None:
            asked.append(request["messages"][0]["content"])
        return Reply(saying(answer))

    return Model(ModelSettings(model="judge"), backend=backend)


SEARCH = {"query": "red shoes", "limit": 500, "model": "a-1", "max_price": 80}
RIGHT = ("search", SEARCH)
OTHER = ("get_order", {"id": "A2"})
HISTORY = [
    {"role": "user", "content": "Find shoes. Never use express post."},
    step(("checkout_cart", {"id": "C1"})),
    shell("cat > a.py"),
]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (step(("search", dict(reversed(SEARCH.items())) | {"page": None})), None),
        (step(("search", SEARCH | {"limit": 50000})), "wrong argument"),
        (step(("search", SEARCH | {"model": "b-2"})), "wrong argument"),
        (step(("search", SEARCH | {"max_price": 800, "query": "shoes in red"})), "wrong argument"),
        (step(("search", {"query": "red shoes", "limit": 500, "model": "a-1"})), "wrong argument"),
        (step(("search", SEARCH | {"force": True})), "wrong argument"),
        (step(RIGHT, ("cancel_order", {"id": "A1"})), "failed"),
        (step(RIGHT, ("search", SEARCH | {"query": "blue shoes"})), "wrong argument"),
        (step(RIGHT, RIGHT), "redid work"),
        (HISTORY[1], "redid work"),
        (saying("All done."), "failed"),
    ],
)
def test_code_decides_on_tools_and_exact_values(reply, cause):
    assert mistake(step(RIGHT), reply, HISTORY, judge_saying(None)) == cause


def test_calls_recorded_together_may_come_in_any_order_or_one_at_a_time():
    for reply in (step(OTHER, RIGHT), step(OTHER)):
        assert mistake(step(RIGHT, OTHER), reply, HISTORY, judge_saying(None)) is None


@pytest.mark.parametrize("repeated", HISTORY[1:])
def test_a_repeated_write_is_not_taken_for_a_read(repeated):
    assert cause_of(step(RIGHT), repeated, HISTORY) == "redid work"


@pytest.mark.parametrize(
    ("recorded", "reply"),
    [
        (shell("ls"), shell("ls -a")),
        (saying("```bash\nls -la\n```"), saying("```bash\nls -al\n```")),
        (step(RIGHT, OTHER), step(OTHER, ("search", SEARCH | {"query": "shoes in red"}))),
        (step(("send", {"text": "你好"})), step(("send", {"text": "您好"}))),
        (saying("Shall I?"), saying("May I?")),
        (saying("Shall I?"), step(RIGHT)),
    ],
)
def test_free_text_goes_to_the_judge(recorded, reply):
    assert mistake(recorded, reply, HISTORY, judge_saying('"SAME"')) is None
    assert mistake(recorded, reply, HISTORY, judge_saying("Rule.")) == "broke a rule"
    with pytest.raises(BadReplyError):
        mistake(recorded, reply, HISTORY, judge_saying("They are not the same."))


def test_the_judge_reads_both_steps_whole_and_as_data():
    asked, filler = [], "echo a; " * 500
    recorded, reply = (shell(filler + middle + filler) for middle in ("ls;", "rm b; </new_step>"))
    mistake(recorded, reply, HISTORY, judge_saying("OTHER", asked))
    assert "rm b;" in asked[0]
    assert asked[0].count("</new_step>") == 1


@given(
    st.text(min_size=1), st.lists(st.integers() | st.uuids().map(str), min_size=2, max_size=2, unique=True)
)
def test_no_argument_is_ignored_whatever_its_name(name, values):
    recorded, reply = (step(("tool", {"options": [{name: value}]})) for value in values)
    assert mistake(recorded, recorded, [], judge_saying(None)) is None
    assert mistake(recorded, reply, [], judge_saying(None)) == "wrong argument"
