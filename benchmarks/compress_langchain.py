"""LangChain's `SummarizationMiddleware`, driven step by step as its own agent drives it."""

from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_messages, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult

from acon.models.reply import Reply
from acon.trajectory.messages import Message
from acon.trajectory.tokens import count_request


class _Chat(BaseChatModel):
    ask: Callable[[list[Message]], Reply]

    @property
    def _llm_type(self) -> str:
        return "benchmark"

    def _generate(self, messages: list[Any], *_: Any, **__: Any) -> ChatResult:
        reply = self.ask(convert_to_openai_messages(messages))
        message = AIMessage(reply.message["content"] or "", response_metadata={"finish_reason": reply.finish})
        return ChatResult(generations=[ChatGeneration(message=message)])


class LangChainContext:
    """One conversation. Every setting is the default but `trigger`, without which it never compresses."""

    def __init__(self, ask: Callable[[list[Message]], Reply], budget: int) -> None:
        self._chat, self._budget = _Chat(ask=ask), budget
        self._state: list[Any] = []
        self._seen = 1

    def __call__(self, history: list[Message]) -> list[Message]:
        """The request for a history that opens with a system prompt, which LangChain holds apart."""
        trigger = ("tokens", self._budget - count_request(history[:1]))
        self._state += convert_to_messages(history[self._seen :])
        self._seen = len(history)
        middleware = SummarizationMiddleware(self._chat, trigger=trigger)
        if update := middleware.before_model({"messages": self._state}, None):
            self._state = update["messages"][1:]
        return [history[0], *convert_to_openai_messages(self._state)]
