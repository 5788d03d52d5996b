"""Each real framework runs against a loopback model until it compacts."""

import asyncio
import json
from pathlib import Path

import pytest

from acon import Compressor
from acon.trajectory.tokens import count_request
from tests.histories import takes_turns
from tests.model_server import Raw
from tests.shipping import AWKWARD, QUIET, SUMMARY, adding, get_order, learn, order_agent, said

STEPS = 12
BUDGET = 1500
TASK = "Look up my orders."
SYSTEM = "You help with orders. " * 40


@pytest.fixture(autouse=True)
def workspace(acon, server, monkeypatch, tmp_path):
    for name, value in {**QUIET, "OPENAI_API_KEY": "dummy", "XDG_DATA_HOME": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    acon("init", "--model", "openai/m")
    learn(adding(AWKWARD))
    server.respond = order_agent(STEPS)


@pytest.fixture
def compressor(acon, server):
    acon("export", "-o", "guideline.md")
    return Compressor.load("guideline.md", model="openai/m", api_base=server.url, context_budget=BUDGET)


def check_guideline_was_followed(server):
    summarized = [index for index, request in enumerate(server.requests) if not request.get("tools")]
    assert summarized
    assert AWKWARD in said(server.requests[summarized[0]])
    assert "W7000" in said(server.requests[summarized[0]])
    assert SUMMARY in said(server.requests[summarized[0] + 1])
    return summarized


def check_compressed(server):
    assert len(check_guideline_was_followed(server)) < STEPS / 2
    turns = [request for request in server.requests if request.get("tools")]
    assert len(turns) == STEPS + 1
    for request in turns:
        assert count_request(request["messages"], request["tools"]) <= BUDGET * 1.02
        assert takes_turns(request["messages"])
        assert "acon_position" not in json.dumps(request)
        calls = [call["id"] for message in request["messages"] for call in message.get("tool_calls") or ()]
        assert calls == [m["tool_call_id"] for m in request["messages"] if m["role"] == "tool"]
    assert [message["role"] for message in turns[-1]["messages"]].count("tool") < STEPS
    # The scripted summary names no order, so only the pins can have carried this one.
    assert all(text in said(turns[-1]) for text in (SYSTEM.strip(), TASK, "W7000"))


def chat_model(server):
    return pytest.importorskip("langchain_openai").ChatOpenAI(model="m", base_url=server.url)


def test_langchain_summarizes_with_the_exported_prompt(acon, server):
    model = chat_model(server)
    from langchain.agents import create_agent
    from langchain.agents.middleware import SummarizationMiddleware

    prompt = acon("export", "--to", "langchain").out
    summarizing = SummarizationMiddleware(
        model,
        summary_prompt=prompt,
        trigger=("tokens", BUDGET),
        keep=("messages", 2),
        trim_tokens_to_summarize=None,
    )
    create_agent(model, [get_order], middleware=[summarizing]).invoke({"messages": [TASK]})
    check_guideline_was_followed(server)


@pytest.mark.parametrize("is_async", [False, True])
def test_langchain_middleware(server, compressor, is_async):
    model = chat_model(server)
    from langchain.agents import create_agent

    from acon.ship.langchain import CompressionMiddleware

    agent = create_agent(
        model, [get_order], system_prompt=SYSTEM, middleware=[CompressionMiddleware(compressor)]
    )
    state = (
        asyncio.run(agent.ainvoke({"messages": [TASK]})) if is_async else agent.invoke({"messages": [TASK]})
    )
    check_compressed(server)
    assert len(state["messages"]) == 2 * STEPS + 2


def test_langgraph_graph_of_ones_own(server, compressor):
    model = chat_model(server)
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    from acon.ship.langchain import compressing

    chain = compressing(compressor, [get_order]) | model.bind_tools([get_order])
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([get_order]))
    graph.add_node(
        "agent", lambda state: {"messages": chain.invoke([("system", SYSTEM), *state["messages"]])}
    )
    graph.add_edge(START, "agent").add_edge("tools", "agent").add_conditional_edges("agent", tools_condition)
    graph.compile().invoke({"messages": [TASK]})
    check_compressed(server)


def test_a_failed_summary_leaves_the_agent_running_within_its_budget(server, compressor, caplog):
    model, agent = chat_model(server), server.respond
    from langchain.agents import create_agent

    from acon.ship.langchain import CompressionMiddleware

    server.respond = lambda request: agent(request) if request.get("tools") else Raw(400)
    create_agent(model, [get_order], middleware=[CompressionMiddleware(compressor)]).invoke(
        {"messages": [TASK]}
    )
    turns = [request for request in server.requests if request.get("tools")]
    assert len(turns) == STEPS + 1 and count_request(turns[-1]["messages"]) <= BUDGET
    assert "without a summary" in caplog.text


def test_openai_agents_input_filter(server, compressor):
    agents = pytest.importorskip("agents")
    from openai import AsyncOpenAI

    from acon.ship.openai_agents import input_filter

    model = agents.OpenAIChatCompletionsModel("m", AsyncOpenAI(base_url=server.url))
    agent = agents.Agent("orders", instructions=SYSTEM, model=model, tools=[agents.function_tool(get_order)])
    config = agents.RunConfig(call_model_input_filter=input_filter(compressor), tracing_disabled=True)
    run = asyncio.run(agents.Runner.run(agent, TASK, run_config=config, max_turns=STEPS + 1))
    check_compressed(server)
    assert len(run.to_input_list()) == 2 * STEPS + 2


def pydantic_agent(server, compressor, tool=get_order, **options):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from acon.ship.pydantic_ai import Compression

    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=server.url))
    tools = [pydantic_ai.Tool(tool, name="get_order")]
    return pydantic_ai.Agent(model, tools=tools, capabilities=[Compression(compressor)], **options)


@pytest.mark.parametrize("option", ["instructions", "system_prompt"])
def test_pydantic_ai_capability(server, compressor, option):
    run = asyncio.run(pydantic_agent(server, compressor, **{option: SYSTEM}).run(TASK))
    check_compressed(server)
    assert len(run.all_messages()) == 2 * STEPS + 2


def test_pydantic_ai_images_count_against_the_budget(server, compressor, caplog):
    agent = pydantic_agent(server, compressor)
    from pydantic_ai import BinaryContent

    server.respond = lambda _: "Seen."
    asyncio.run(agent.run([TASK, *[BinaryContent(b"picture", media_type="image/png")] * 3]))
    assert "over its budget" in caplog.text


def test_a_result_too_long_for_the_budget_is_cut_in_either_framework(server, compressor):
    model = chat_model(server)
    from langchain.agents import create_agent
    from langchain_core.tools import tool

    from acon.ship.langchain import CompressionMiddleware

    def long_order(number: int) -> str:
        """Look up an order."""
        return "a long line of notes\n" * 2000

    graph = create_agent(
        model, [tool("get_order")(long_order)], middleware=[CompressionMiddleware(compressor)]
    )
    server.respond = order_agent(1)
    graph.invoke({"messages": [TASK]})
    server.respond = order_agent(1)
    asyncio.run(pydantic_agent(server, compressor, long_order).run(TASK))
    for request in server.requests[1::2]:
        assert request["messages"][-1]["tool_call_id"] == "call_0"
        assert 500 < len(request["messages"][-1]["content"]) < 4 * BUDGET


def test_inspect_summarizes_with_the_exported_prompt(acon, server, monkeypatch):
    inspect_ai = pytest.importorskip("inspect_ai")
    from inspect_ai.agent import react
    from inspect_ai.dataset import Sample
    from inspect_ai.model import CompactionSummary, get_model
    from inspect_ai.tool import ToolDef

    async def look_up(number: int) -> str:
        return get_order(number)

    async def count_text_tokens(text):
        return len(text) // 4

    model = get_model("openai-api/loopback/m", base_url=server.url, api_key="dummy", memoize=False)
    # Its own counter would download a tokenizer.
    monkeypatch.setattr(model.api, "count_text_tokens", count_text_tokens)
    tool = ToolDef(look_up, "get_order", "Look up an order.", {"number": "Which one."}).as_tool()
    summary = CompactionSummary(prompt=acon("export", "--to", "inspect").out, threshold=BUDGET)
    task = inspect_ai.Task([Sample(TASK)], solver=react(tools=[tool], submit=False, compaction=summary))
    [log] = inspect_ai.eval(task, model=model, display="none", log_dir="logs", log_realtime=False)
    assert log.status == "success", log.error
    check_guideline_was_followed(server)


def test_google_adk_summarizes_with_the_exported_template(acon, server):
    pytest.importorskip("google.adk")
    from google.adk.agents import LlmAgent
    from google.adk.apps.app import App, EventsCompactionConfig
    from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
    from google.adk.models.lite_llm import LiteLlm
    from google.adk.runners import InMemoryRunner

    acon("export", "--to", "google-adk", "-o", "template.txt")
    model = LiteLlm("openai/m", api_base=server.url)
    summarizer = LlmEventSummarizer(model, prompt_template=Path("template.txt").read_text(encoding="utf-8"))
    compaction = EventsCompactionConfig(summarizer=summarizer, compaction_interval=1, overlap_size=0)
    agent = LlmAgent(name="orders", model=model, tools=[get_order])
    runner = InMemoryRunner(app=App(name="orders", root_agent=agent, events_compaction_config=compaction))
    asyncio.run(runner.run_debug([TASK, "Anything else?"], quiet=True))
    check_guideline_was_followed(server)


def test_the_anthropic_sdk_sends_the_exported_arguments(acon, server):
    anthropic = pytest.importorskip("anthropic")
    server.respond = lambda request: Raw(body='{"type": "message", "role": "assistant", "content": []}')
    client = anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), api_key="dummy")
    exported = acon("export", "--to", "anthropic").json
    client.beta.messages.create(
        model="m", max_tokens=100, messages=[{"role": "user", "content": TASK}], **exported
    )
    assert AWKWARD in server.requests[0]["context_management"]["edits"][0]["instructions"]
