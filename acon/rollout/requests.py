"""The parts of a Chat Completions request that acon reads. Any other field is left as it is."""

from typing import Any

from pydantic import BaseModel, Field

# Only these reach the model. LiteLLM would also obey `base_url`, and send the provider's key there.
MODEL_PARAMS = frozenset(
    """frequency_penalty logit_bias max_completion_tokens max_tokens messages parallel_tool_calls prediction
    presence_penalty reasoning_effort response_format seed stop temperature thinking tool_choice tools top_k
    top_p verbosity""".split()  # noqa: SIM905
)


class Function(BaseModel):
    name: str
    arguments: str | dict[str, Any] | None = None


class ToolCall(BaseModel):
    id: str | None = None
    function: Function | None = None
    custom: Function | None = None


class Part(BaseModel):
    type: str
    text: str | None = None


class ChatMessage(BaseModel):
    role: str
    content: str | list[Part] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None


class ChatRequest(BaseModel):
    messages: list[ChatMessage] = Field(min_length=1)
    tools: list[dict[str, Any]] | None = None
    max_tokens: int | None = Field(None, strict=True)
    max_completion_tokens: int | None = Field(None, strict=True)
