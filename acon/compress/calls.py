"""What the tools that most agents have do: ask the user, keep a to-do list and change files."""

import re
from collections.abc import Iterator

from acon.compress.context import ToolResult
from acon.compress.paths import leaves
from acon.compress.text import clip
from acon.trajectory.messages import Call

QUESTION_TOOL = re.compile(
    r"(?:^|[_.])(?:ask_?\w*(?:user|human|question)\w*|\w*(?:user|human)_?input|question|human)$",
    re.IGNORECASE,
)
TODO_TOOL = re.compile(r"todo|update_?plan", re.IGNORECASE)
QUESTION_TOKENS = 40
ANSWER_TOKENS = 300

_FILE_ARGUMENT = re.compile(r"(?:\w*path|\w*file|file_?name)", re.IGNORECASE)
_NEW_TEXT_ARGUMENT = re.compile(r"contents?|file_text|new_?\w+|insert_text|edits|diff|patch", re.IGNORECASE)
_COMMAND_ARGUMENTS = ("command", "commands", "cmd")
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (\S.{0,200})$", re.MULTILINE)
_HEREDOC = re.compile(r"<<-? ?['\"]?(\w{1,40})['\"]?([^\n]*)\n.*?(?:^\s*\1$|\Z)", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
_WRITTEN = re.compile(
    r"(?:(?<![=>&-])>>? *|\btee +(?:-a +)?|\bsed +-i[^|;&\n]{0,200} )"
    r"(?!/dev/)([\w./~][\w./~-]{2,200})(?![^\s|;&)])"
)


def question_and_answer(result: ToolResult) -> list[str]:
    """What the user answered through a question tool, with the question. Empty for any other tool."""
    if not QUESTION_TOOL.search(result.call.tool) or not (answer := result.text.strip()):
        return []
    question = next((leaf.text for leaf in leaves(result.call.arguments) if " " in leaf.text), "")
    asked = "" if question in answer else f"({clip(question, QUESTION_TOKENS)}) "
    return [asked + clip(answer, ANSWER_TOKENS)]


def todo_items(call: Call) -> list[str] | None:
    """The items of the to-do list that a call writes, or None if it writes none."""
    if not TODO_TOOL.search(call.tool) or not isinstance(call.arguments, dict):
        return None
    items = next((part for part in call.arguments.values() if isinstance(part, list)), None)
    if items is None:
        return None
    # Claude Code words each item twice.
    return ["; ".join(leaf.text for leaf in leaves(item) if leaf.name != "activeForm") for item in items]


def changed_files(call: Call) -> Iterator[str]:
    """The files that a call writes: by an editing tool, a patch, a redirection, `tee` or `sed -i`."""
    names = call.arguments if isinstance(call.arguments, dict) else ()
    has_new_text = any(map(_NEW_TEXT_ARGUMENT.fullmatch, names))
    for leaf in leaves(call.arguments):
        if has_new_text and _FILE_ARGUMENT.fullmatch(leaf.name) and 0 < len(leaf.text) <= 200:
            yield leaf.text
        yield from _PATCHED.findall(leaf.text)
        if leaf.name in _COMMAND_ARGUMENTS:
            yield from _WRITTEN.findall(_QUOTED.sub("''", _HEREDOC.sub(r"\2", leaf.text)))
