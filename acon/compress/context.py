"""A context as the compressor sees it: each item with its size, its part in the run and its source."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from acon.compress.items import is_instruction, is_reply, with_results
from acon.compress.pairing import broken_pairs, lasting_calls, links
from acon.trajectory.messages import Call, Message, actions_of, observations, text_of
from acon.trajectory.shapes import as_chat
from acon.trajectory.tokens import count_message

Kind = Literal["system", "user", "reply", "result", "gap"]
Removal = Callable[[Message], Message]
"""Gives back the very same item where there is nothing to remove."""

GAP = "[removed]"
"""An `assistant` message that goes between two `user` messages, since strict chat templates need turns."""
GAP_TOKENS = 7
UNKNOWN_CALL = Call("", "tool", {})


class Edit(NamedTuple):
    """How to make an item of the output from the input. It is all that is remembered of the item."""

    origin: int
    text: str | None = None
    """The text of a message of the compressor's making."""
    results: tuple[str | None, ...] = ()
    removals: tuple[Removal, ...] = ()
    role: str = "user"

    def apply(self, item: Message) -> Message:
        """The item of the output, given the input's item at `origin`."""
        if self.text is not None:
            return {"role": self.role, "content": self.text}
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
        """A `user` message that the compressor writes."""
        edit = Edit(origin, text)
        return cls(edit, edit.apply({}), count_message(edit.apply({})), "user", user_text=text)

    @classmethod
    def gap(cls) -> Self:
        """The message that keeps two `user` messages apart."""
        edit = Edit(0, GAP, role="assistant")
        return cls(edit, edit.apply({}), GAP_TOKENS, "gap")

    def with_results(self, texts: Sequence[str | None]) -> Self:
        """A copy with new text for each tool result. None leaves one as it is."""
        if not any(texts):
            return self
        earlier = self.edit.results or [None] * len(texts)
        edit = self.edit._replace(results=tuple(new or old for new, old in zip(texts, earlier, strict=True)))
        results = (
            ToolResult(old.call, new or old.text) for new, old in zip(texts, self.results, strict=True)
        )
        return replace(self._edited(edit), results=tuple(results))

    def after(self, remove: Removal) -> Self:
        """A copy without what `remove` takes out."""
        if remove(self.item) is self.item:
            return self
        return self._edited(self.edit._replace(removals=(*self.edit.removals, remove)))

    def _edited(self, edit: Edit) -> Self:
        item = edit.apply(self.item)
        return replace(self, edit=edit, item=item, tokens=count_message(item))


def total_tokens(context: Iterable[ContextMessage]) -> int:
    """The tokens of the messages together."""
    return sum(message.tokens for message in context)


def lasting_length(context: Sequence[ContextMessage]) -> int:
    """The length without the user and system messages at the end, which may be sent only once."""
    turns = (at for at in range(len(context), 0, -1) if context[at - 1].kind in ("reply", "result"))
    return next(turns, 0)


def read_context(
    items: Sequence[Message], edits: Sequence[Edit] | None = None, user_results: bool | None = None
) -> list[ContextMessage]:
    """Read `items`, or the context that `edits` make of them. `user_results` is the setting of that name."""
    edits = [Edit(index) for index in range(len(items))] if edits is None else edits
    edited = [edit.apply(items[edit.origin]) for edit in edits]
    chats = [[] if _is_gap(item) else as_chat(item) for item in edited]
    broken = {index for index, _ in broken_pairs(edited)}
    in_user_messages = _results_in_user_messages(chats, user_results)
    is_held = [False, *lasting_calls(edited)]
    context: list[ContextMessage] = []
    asked: list[Call] = []
    for index, (edit, item, chat) in enumerate(zip(edits, edited, chats, strict=True)):
        after_reply = bool(context) and context[-1].kind == "reply"
        kind: Kind = "system" if is_instruction(item) else "user"
        results = _results(chat, asked)
        if after_reply and index in in_user_messages:
            results = (in_user_messages[index],)
        text = "" if is_reply(item) or len(results) == len(chat) else text_of(chat[-1])
        if _is_gap(item):
            kind = "gap"
        elif is_reply(item):
            kind = "reply"
            asked = [*(asked if after_reply else ()), *(call for m in chat for call in actions_of(m))]
        elif results:
            kind = "result"
        else:
            asked = []
        goes_on = kind == "result" or (kind == "reply" and after_reply and _continues(item, context[-1]))
        can_cut = not goes_on and not is_held[index]
        is_open = any(call.id for call in asked) or is_held[index + 1]
        tokens = count_message(item)
        context.append(
            ContextMessage(edit, item, tokens, kind, can_cut, text, results, is_open, index in broken)
        )
    return context


def _is_gap(item: Message) -> bool:
    return item.get("role") == "assistant" and text_of(item) == GAP and not links(item)[0]


def _continues(item: Message, before: ContextMessage) -> bool:
    """Responses items of one reply belong together: a call is refused without its reasoning."""
    return "role" not in item or "role" not in before.item or "type" in item


def _results_in_user_messages(chats: list[list[Message]], user_results: bool | None) -> dict[int, ToolResult]:
    """By index, the `user` messages that hold what a tool returned and not what a person said."""
    indexes = [index for index, chat in enumerate(chats) for _ in chat]
    messages = [message for chat in chats for message in chat]
    found = {} if user_results is False else {each.position: each.call for each in observations(messages)}
    return {
        index: ToolResult(found.get(position, UNKNOWN_CALL), text_of(message))
        for position, (index, message) in enumerate(zip(indexes, messages, strict=True))
        if message.get("role") == "user" and len(chats[index]) == 1 and (user_results or position in found)
    }


def _results(chat: list[Message], asked: list[Call]) -> tuple[ToolResult, ...]:
    """The tool messages in one item. The calls that they answer are taken off `asked`."""
    results = []
    for message in (message for message in chat if message.get("role") in ("tool", "function")):
        if call := next((call for call in asked if call.id == (message.get("tool_call_id") or "")), None):
            asked.remove(call)
        unknown = UNKNOWN_CALL._replace(tool=message.get("name") or "tool")
        results.append(ToolResult(call or unknown, text_of(message)))
    return tuple(results)
