"""The compressor in LangChain and LangGraph. The graph's state keeps the whole history."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.utils.function_calling import convert_to_openai_tool

from acon.compress.compressor import Compressor
from acon.compress.items import ROLES
from acon.compress.result import Result
from acon.ship.adapter import kept, numbered
from acon.trajectory.messages import Message, tool_call

CALL_BLOCKS = ("tool_use", "tool_call", "function_call")


class CompressionMiddleware(AgentMiddleware[Any, Any]):
    """`create_agent(model, tools, middleware=[CompressionMiddleware(compressor)])`"""

    def __init__(self, compressor: Compressor) -> None:
        super().__init__()
        self.compressor = compressor

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        history = _History(request.messages, request.tools)
        result = self.compressor.compress(history.views, history.tools, system=request.system_prompt)
        return handler(request.override(messages=history.after(result)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        history = _History(request.messages, request.tools)
        result = await self.compressor.acompress(history.views, history.tools, system=request.system_prompt)
        return await handler(request.override(messages=history.after(result)))


def compressing(compressor: Compressor, tools: Sequence[Any] = ()) -> Runnable[Any, list[Any]]:
    """For a graph of your own: `compressing(compressor, tools) | model.bind_tools(tools)`."""

    def compress(messages: Any) -> list[Any]:
        history = _History(messages, tools)
        return history.after(compressor.compress(history.views, history.tools))

    async def acompress(messages: Any) -> list[Any]:
        history = _History(messages, tools)
        return history.after(await compressor.acompress(history.views, history.tools))

    return RunnableLambda(compress, acompress, name="acon")


class _History:
    def __init__(self, messages: Sequence[Any] | PromptValue | str, tools: Sequence[Any]) -> None:
        self.messages = convert_to_messages([messages] if isinstance(messages, str) else messages)
        self.views = numbered([_view(message) for message in self.messages])
        self.tools = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in tools]

    def after(self, result: Result) -> list[Any]:
        messages: list[BaseMessage] = []
        for position, view, is_changed in kept(result, self.views):
            made = AIMessage if view["role"] == "assistant" else HumanMessage
            message = made("") if position is None else self.messages[position]
            messages.append(
                message.model_copy(update={"content": view["content"]}) if is_changed else message
            )
        return messages


def _view(message: BaseMessage) -> Message:
    content = message.content
    if isinstance(message, ToolMessage):
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content}
    if not isinstance(message, AIMessage):
        role = "system" if isinstance(message, SystemMessage) else getattr(message, "role", "user")
        return {"role": role if role in ROLES else "user", "content": content}
    if isinstance(content, list):
        # Some providers list each call here as well as in `tool_calls`.
        content = [
            block for block in content if isinstance(block, str) or block.get("type") not in CALL_BLOCKS
        ]
    asked: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    calls = [tool_call(call["id"], call["name"], call["args"]) for call in asked]
    return {"role": "assistant", "content": content, "tool_calls": calls}
