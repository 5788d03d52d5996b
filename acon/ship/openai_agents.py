"""The compressor in the OpenAI Agents SDK. The run and its session keep the whole history."""

from collections.abc import Awaitable, Callable
from typing import Any

from agents import FunctionTool
from agents.run import CallModelData, ModelInputData

from acon.compress.compressor import Compressor
from acon.ship.adapter import to_send


def input_filter(compressor: Compressor) -> Callable[[CallModelData[Any]], Awaitable[ModelInputData]]:
    """`Runner.run(agent, task, run_config=RunConfig(call_model_input_filter=input_filter(compressor)))`"""

    async def compress(data: CallModelData[Any]) -> ModelInputData:
        tools = [
            {"name": tool.name, "description": tool.description, "parameters": tool.params_json_schema}
            for tool in data.agent.tools
            if isinstance(tool, FunctionTool)
        ]
        instructions = data.model_data.instructions
        result = await compressor.acompress(data.model_data.input, tools, system=instructions)
        items: list[Any] = to_send(result)
        return ModelInputData(input=items, instructions=instructions)

    return compress
