"""A context as the compressor sees it: each item with its size, its part in the run and its source."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from acon.compress.items import is_instruction, is_reply, with_results
from acon.compress.pairing import broken_pairs, lasting_calls, links
from acon.compress.text import RULE
from acon.trajectory.messages import Call, Message, actions_of, text_of
from acon.trajectory.shapes import as_chat
from acon.trajectory.tokens import count_message

Kind = Literal["system", "user", "reply", "result"]
Removal = Callable[[Message], Message]
"""Gives back the very same item where there is nothing to remove."""

# How agents that have no tool calls open the `user` message that holds a result.
RESULT_OPENING = re.compile(
    r"\s*(?:(?:observation|(?:tool|function|command|execution|code|api)[ _](?:result|output|response)s?)"
    r"\b[^\n:]{0,60}:|\[[^\n]{0,80}\] Result:"
    r"|[<\[](?:tool[ _](?:result|output|response)|function_result|observation|returncode|output|result))",
    re.IGNORECASE,
)
SHORT_RULE = 300
UNKNOWN_CALL = Call("", "tool", {})


class Edit(NamedTuple):
    """How to make an item of the output from the input. It is all that is remembered of the item."""

    origin: int
    text: str | None = None
    """A `user` message of the compressor's making."""
    results: tuple[str | None, ...] = ()
    removals: tuple[Removal, ...] = ()

    def apply(self, item: Message) -> Message:
        if self.text is not None:
            return {"role": "user", "content": self.text}
        item = with_results(item, self.results) if self.results else item
        for remove in self.removals:
            item = remove(item)
        return item


class ToolResult(NamedTuple):
    """The text of a tool result, with the call that it answers."""

    call: Call
    text: str


@dataclass(frozen=True)
class ContextMessage:
    """One message of a context, with what a compaction needs to know about it."""

    edit: Edit
    item: Message
    tokens: int
    kind: Kind
    can_cut_before: bool = True
    user_text: str = ""
    """What the user or the system says in it, which in a result is the text beside the tool's."""
    results: tuple[ToolResult, ...] = ()
    has_open_call: bool = False
    """Whether a call is still unanswered after it."""
    broken: bool = False

    @classmethod
    def made(cls, text: str, origin: int) -> Self:
        edit = Edit(origin, text)
        return cls(edit, edit.apply({}), count_message(edit.apply({})), "user", user_text=text)

    def with_results(self, texts: Sequence[str | None]) -> Self:
        if not any(texts):
            return self
        earlier = self.edit.results or [None] * len(texts)
        edit = self.edit._replace(results=tuple(new or old for new, old in zip(texts, earlier, strict=True)))
        results = (
            ToolResult(old.call, new or old.text) for new, old in zip(texts, self.results, strict=True)
        )
        return replace(self._edited(edit), results=tuple(results))

    def after(self, remove: Removal) -> Self:
        if remove(self.item) is self.item:
            return self
        return self._edited(self.edit._replace(removals=(*self.edit.removals, remove)))

    def _edited(self, edit: Edit) -> Self:
        item = edit.apply(self.item)
        return replace(self, edit=edit, item=item, tokens=count_message(item))


def total_tokens(context: Iterable[ContextMessage]) -> int:
    return sum(message.tokens for message in context)


def read_context(items: Sequence[Message], edits: Sequence[Edit] | None = None) -> list[ContextMessage]:
    """`items`, or the context that `edits` make of them."""
    edits = [Edit(index) for index in range(len(items))] if edits is None else edits
    edited = [edit.apply(items[edit.origin]) for edit in edits]
    broken = {index for index, _ in broken_pairs(edited)}
    has_calls = any(links(item)[0] for item in edited)
    is_held = [False, *lasting_calls(edited)]
    context: list[ContextMessage] = []
    asked: list[Call] = []
    for index, (edit, item) in enumerate(zip(edits, edited, strict=True)):
        chat = as_chat(item)
        after_reply = bool(context) and context[-1].kind == "reply"
        kind: Kind = "system" if is_instruction(item) else "user"
        results = _results(chat, asked, after_reply, has_calls)
        said = "" if is_reply(item) or len(results) == len(chat) else text_of(chat[-1])
        if is_reply(item):
            kind = "reply"
            asked = [*(asked if after_reply else ()), *(call for m in chat for call in actions_of(m))]
        elif results:
            kind = "result"
        else:
            asked = []
        goes_on = kind == "result" or (kind == "reply" and after_reply and _continues(item, context[-1]))
        opens = not goes_on and not is_held[index]
        waiting = any(call.id for call in asked) or is_held[index + 1]
        context.append(
            ContextMessage(
                edit, item, count_message(item), kind, opens, said, results, waiting, index in broken
            )
        )
    return context


def _continues(item: Message, before: ContextMessage) -> bool:
    """Responses items of one reply belong together: a call is refused without its reasoning."""
    return "role" not in item or "role" not in before.item or "type" in item


def _results(
    chat: list[Message], asked: list[Call], after_reply: bool, has_calls: bool
) -> tuple[ToolResult, ...]:
    """The tool results in one item. The calls they answer are taken off `asked`."""
    results: list[ToolResult] = []
    for message in chat:
        role, text = message.get("role"), text_of(message)
        if role in ("tool", "function"):
            call = next((call for call in asked if call.id == (message.get("tool_call_id") or "")), None)
        elif role == "user" and after_reply and not results:
            call = next((call for call in asked if not call.id), None)
            # People answer replies that end on a code block too, and their rules must not be lost.
            is_output = call and not has_calls and not (len(text) < SHORT_RULE and RULE.search(text))
            if not is_output and not RESULT_OPENING.match(text):
                continue
        else:
            continue
        if call:
            asked.remove(call)
        results.append(ToolResult(call or UNKNOWN_CALL._replace(tool=message.get("name") or "tool"), text))
    return tuple(results)
