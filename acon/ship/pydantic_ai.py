"""The compressor in Pydantic AI. The run's own messages keep the whole history."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    BinaryContent,
    FileUrl,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryFeedbackPart,
    SystemPromptPart,
    TextContent,
    TextPart,
    ThinkingPart,
    ToolReturnPart,
    UploadedFile,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from acon.compress.compressor import Compressor
from acon.ship.adapter import Kept, kept, numbered
from acon.trajectory.messages import Message, text_of, tool_call

MEDIA = (BinaryContent, FileUrl, UploadedFile)


@dataclass
class Compression(AbstractCapability[Any]):
    """`Agent(model, capabilities=[Compression(compressor)])`"""

    compressor: Compressor

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        tools = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
            for tool in [*parameters.function_tools, *parameters.output_tools]
        ]
        system = "\n\n".join(part.content for part in parameters.instruction_parts or ())
        units = _units(request_context.messages)
        shown = [(index, view) for index, unit in enumerate(units) if (view := _view(unit))]
        views = numbered([view for _, view in shown])
        result = await self.compressor.acompress(views, tools, system=system)
        rebuilt = _rebuilt(units, [index for index, _ in shown], kept(result, views))
        return replace(request_context, messages=_joined(rebuilt))

    @classmethod
    def get_serialization_name(cls) -> None:
        return None


class Unit(NamedTuple):
    """A whole response, or one part of a request."""

    message: ModelMessage
    part: Any = None


def _units(messages: list[ModelMessage]) -> list[Unit]:
    return [
        Unit(message, part)
        for message in messages
        for part in (message.parts if isinstance(message, ModelRequest) and message.parts else [None])
    ]


def _view(unit: Unit) -> Message | None:
    """None for a part that steers the framework, such as a change of tools. Those are always kept."""
    message, part = unit
    if isinstance(message, ModelResponse):
        calls = [tool_call(c.tool_call_id, c.tool_name, c.args_as_json_str()) for c in message.tool_calls]
        # Only Anthropic signs thinking against the history; other providers need theirs sent back.
        signed = message.thinking if message.provider_name == "anthropic" else None
        thinking = [{"type": "thinking", "thinking": signed}] if signed else []
        return {
            "role": "assistant",
            "content": message.text,
            "tool_calls": calls,
            "thinking_blocks": thinking,
        }
    if isinstance(part, ToolReturnPart):
        return {"role": "tool", "tool_call_id": part.tool_call_id, "content": part.model_response_str()}
    if isinstance(part, SystemPromptPart):
        return {"role": "system", "content": part.content}
    if isinstance(part, RetryFeedbackPart):
        return {"role": "user", "content": part.model_response()}
    if isinstance(part, UserPromptPart):
        content = part.content
        return {
            "role": "user",
            "content": content if isinstance(content, str) else list(map(_block, content)),
        }
    return None


def _block(item: Any) -> Message:
    text = item.content if isinstance(item, TextContent) else item
    if isinstance(text, str):
        return {"type": "text", "text": text}
    # A source makes it count as media, which a cache point is not.
    return {"type": item.kind, "source": {"type": "file"} if isinstance(item, MEDIA) else None}


def _rebuilt(units: list[Unit], shown: list[int], context: Iterable[Kept]) -> Iterator[Unit]:
    unseen = sorted(set(range(len(units))) - set(shown), reverse=True)
    for position, view, is_changed in context:
        if position is None and view["role"] == "assistant":
            yield Unit(ModelResponse([TextPart(text_of(view))]))
            continue
        if position is None:
            yield Unit(ModelRequest([]), UserPromptPart(text_of(view)))
            continue
        while unseen and unseen[-1] < shown[position]:
            yield units[unseen.pop()]
        yield _changed(units[shown[position]], view) if is_changed else units[shown[position]]
    yield from (units[index] for index in reversed(unseen))


def _changed(unit: Unit, view: Message) -> Unit:
    message, part = unit
    if isinstance(message, ModelResponse):
        return Unit(replace(message, parts=[p for p in message.parts if not isinstance(p, ThinkingPart)]))
    return Unit(message, replace(part, content=text_of(view)))


def _joined(units: Iterable[Unit]) -> list[ModelMessage]:
    messages: list[ModelMessage] = []
    for message, part in units:
        if isinstance(message, ModelRequest):
            earlier: Any = messages.pop().parts if messages and isinstance(messages[-1], ModelRequest) else ()
            message = replace(message, parts=[*earlier, part] if part else earlier)
        messages.append(message)
    return messages
