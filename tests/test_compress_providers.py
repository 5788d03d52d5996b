"""What OpenAI and Anthropic demand of a request, beyond a result beside each call."""

from itertools import pairwise

import pytest

from acon.trajectory.tokens import count_request
from tests.histories import (
    IMAGE,
    Writer,
    compressor,
    is_valid,
    opening,
    prose,
    reply,
    step,
    steps,
    text,
    user,
)

LONG = [*opening("anthropic"), *steps(12, shape="anthropic")]


def said(role, *content):
    return {"role": role, "content": list(content)}


def test_a_local_shell_output_names_its_call_in_its_id():
    call = {"type": "local_shell_call", "id": "lsh_1", "call_id": "c1", "action": {"command": ["ls"]}}
    last = [call, {"type": "local_shell_call_output", "id": "c1", "output": "a.txt"}]
    result = compressor().compress([*opening(), *steps(12, shape="responses"), *last])
    assert result.status == "compressed" and result.messages[-2:] == last


def test_a_call_that_anthropic_ran_needs_no_result_in_litellms_messages():
    searched = step("")[0]
    searched["tool_calls"][0]["id"] = "srvtoolu_1"
    last = [searched, user("Thanks.")]
    assert compressor().compress([*opening(), *last]).status == "unchanged"
    assert compressor().compress([*opening(), *steps(12), *last]).messages[-2:] == last


def result_of(name, **fields):
    return said("user", {"type": "tool_result", "tool_use_id": name, "content": "ok", **fields})


LASTING = {
    "a paused search": [
        said("assistant", {"type": "server_tool_use", "id": "s1", "input": {"query": prose(300)}}),
        said("assistant", {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []}),
    ],
    "a result that runs on": [
        said("assistant", {"type": "tool_use", "id": "t1", "name": "build", "input": {"all": prose(300)}}),
        result_of("t1", status="running"),
        reply("Waiting."),
        result_of("t1", status="completed"),
    ],
    "a program that calls tools": [
        {"type": "program", "id": "p", "call_id": "p1", "code": prose(300)},
        *steps(2, 3, shape="responses"),
        {"type": "program_output", "id": "o", "call_id": "p1", "result": "ok"},
    ],
    "an approval": [
        {"type": "mcp_approval_request", "id": "a1", "name": "send", "arguments": prose(300)},
        user("Go ahead."),
        {"type": "mcp_approval_response", "approval_request_id": "a1", "approve": True},
    ],
}


@pytest.mark.parametrize("turns", LASTING.values(), ids=LASTING)
def test_a_call_that_spans_turns_stays_until_its_result_and_goes_with_it(turns):
    for end in range(1, len(turns) + 1):
        result = compressor().compress([*LONG, *turns[:end]])
        assert result.status == "compressed" and result.messages[-end:] == turns[:end]
    later = compressor().compress([*LONG, *turns, *steps(3)])
    assert later.status == "compressed" and turns[0] not in later.messages and turns[-1] not in later.messages


@pytest.mark.parametrize("ending", [[], [reply(prose(400)), user("Go on.")]])
@pytest.mark.parametrize("at", [1, 3])
def test_no_user_message_comes_to_follow_an_anthropic_system_message(at, ending):
    rule, shared = {"role": "system", "content": "Answer in French."}, compressor()
    context = [*LONG[:at], rule, *LONG[at:]]
    for each in (shared, shared, compressor()):
        result = each.compress([*context, *ending])
        roles = [message["role"] for message in result.messages]
        assert result.compacted and result.messages.count(rule) == 1 and is_valid(result.messages)
        assert result.messages[0] == LONG[0] and ("system", "user") not in pairwise(roles)
        context = [*result.messages, *LONG[1:]]


def test_items_that_no_summary_can_stand_in_for_stay():
    standing = [
        {"type": "compaction", "encrypted_content": "c2ln"},
        {"type": "configuration_update", "reasoning": {"effort": "low"}},
        *({"type": "additional_tools", "role": "developer", "tools": [{"name": name}]} for name in "ab"),
    ]
    history = [*opening(), *steps(1, shape="responses"), *standing, *steps(12, shape="responses")]
    assert compressor().compress(history).messages[2:6] == standing
    assert count_request([{**standing[-1], "tools": [{"description": prose(200)}]}]) > 100


def test_two_images_with_no_words_are_not_one_message_said_twice():
    images = [said("user", {"type": "image_url", "image_url": {"url": IMAGE + end}}) for end in "AB"]
    history = [*opening(), reply("Yes?"), images[0], reply("And?"), images[1], *steps(60, 300)]
    assert compressor(budget=16_000).compress(history).messages[3:6:2] == images


def test_a_citation_does_not_outlive_its_source():
    answer = {"type": "text", "text": "It is noon."}
    cited = said("assistant", {**answer, "citations": [{"type": "web_search_result_location"}]})
    assert compressor().compress([*LONG, cited, user("Thanks.")]).messages[-2] == said("assistant", answer)


def test_thinking_goes_from_both_places_where_litellm_holds_it():
    thought, answer = (
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "text", "text": "So."},
    )
    last = [{**said("assistant", thought, answer), "thinking_blocks": [thought]}, user("Thanks.")]
    assert compressor().compress([*LONG, *last]).messages[-2] == said("assistant", answer)


@pytest.mark.parametrize("shape", ["chat", "anthropic"])
def test_a_clipped_result_keeps_its_cache_marker(shape):
    asked, answered = step("", shape=shape)
    holder = answered if shape == "chat" else answered["content"][0]
    holder["content"] = [{"type": "text", "text": prose(3000), "cache_control": {"type": "ephemeral"}}]
    sent = text(compressor().compress([*opening(shape), asked, answered]).messages)
    assert "characters omitted" in sent and sent.count("ephemeral") == 1


@pytest.mark.parametrize("shape", ["chat", "responses", "anthropic"])
def test_a_result_that_the_agent_has_not_read_stays_when_the_user_speaks_next(shape):
    found = step(f"The report opens here. {prose(3000)}", shape=shape)
    result = compressor().compress([*opening(shape), *steps(12, shape=shape), *found, user("And hurry.")])
    assert result.status == "compressed" and is_valid(result.messages)
    assert "The report opens here." in text(result.messages[-2:-1])


def test_blocks_in_a_tuple_are_read_like_a_list():
    found = [
        {**message, "content": tuple(message["content"])} for message in step("job_1", shape="anthropic")
    ]
    assert "look: job_1" in compressor().compress([LONG[0], *found, *LONG[1:]]).note


@pytest.mark.parametrize("shape", ["chat", "responses", "anthropic"])
def test_empty_content_is_never_made(shape):
    thought = said("assistant", {"type": "redacted_thinking", "data": "c2ln"})
    history = [*opening(shape), *steps(12, shape=shape), *step("", shape=shape), thought, user("Well?")]
    result = compressor(strategy="mask").compress(history)
    made = [message for message in result.messages if message not in history]
    assert made and all(message.get("content") or message.get("output") for message in made)


KEY = "a blue key"


def built_in(tool, asked, output):
    call = {"type": f"{tool}_call", "call_id": "c1", **asked}
    return [call, {"type": f"{tool}_call_output", "call_id": "c1", "output": output}]


@pytest.mark.parametrize(
    "turn",
    [
        built_in("shell", {"action": {}}, [{"stdout": KEY, "stderr": ""}]),
        built_in("apply_patch", {"operation": {"diff": KEY}}, "ok"),
        [{"type": "mcp_call", "id": "m", "name": "find", "arguments": "{}", "output": KEY}],
        [said("assistant", {"type": "compaction", "content": KEY})],
        [said("assistant", {"type": "mcp_tool_result", "tool_use_id": "m", "content": KEY})],
        [said("user", {"type": "document", "source": {"type": "text", "data": KEY}})],
    ],
)
def test_the_summarizer_reads_the_text_of_every_kind_of_item(turn):
    compressor(writer := Writer()).compress([*LONG[:3], *turn, *LONG[3:]])
    assert KEY in writer.prompts[0]
