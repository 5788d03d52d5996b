"""The OpenAI Agents SDK's own agent loop, streaming, given one tool. `gateway_agents` runs it."""

import asyncio
import json
import sys
from pathlib import Path

from agents import Agent, Runner, function_tool, set_default_openai_api


@function_tool
def read(page: int) -> str:
    """Read one page."""
    return Path(f"page{page}.txt").read_text()


async def main():
    set_default_openai_api("chat_completions")
    agent = Agent(name="reader", model="gpt-4.1-mini", tools=[read])
    result = Runner.run_streamed(agent, json.load(sys.stdin)["prompt"], max_turns=20)
    deltas = [event async for event in result.stream_events() if event.type == "raw_response_event"]
    print(json.dumps({"reward": float(bool(deltas) and result.final_output == "walnut")}))


asyncio.run(main())
