"""The values that one call passes on, which are the candidates for needs."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from acon.trajectory.messages import Call
from acon.trajectory.values import exact_values, fields_of

Kind = Literal["argument", "path", "id", "search", "option", "command", "name"]

MAX_VALUE_CHARS = 80
MAX_VALUE_WORDS = 5
COMMAND_ARGUMENT = re.compile(r"(commands?|cmd|code|script|query|keystrokes|chars|)(\[\*\])?", re.IGNORECASE)
SEARCH_ARGUMENT = re.compile(r"pattern|regexp?", re.IGNORECASE)
# How long to wait and how much to show are the agent's own choice each time.
SETTING_ARGUMENT = re.compile(
    r"timeout|offset|limit|duration|model|max_?[a-z_]+|\w+_ms|view_range.*|\w+_line"
)

_EVERYWHERE = re.compile(r"(/(dev|usr|bin|proc|sys)/|https?://([\w.]*example\.\w+|www\.w3\.org)\b)")
_EXTENSIONS = (
    "py|js|ts|tsx|jsx|go|rs|rb|java|exs?|c|h|cpp|sh|sql|md|rst|txt|csv|json|ya?ml|toml|ini|cfg|log|html"
)
_FILE = re.compile(rf"(?<![\w./-])[\w-]{{3,60}}\.(?:{_EXTENSIONS})(?![\w(.])")
# Not `utf-8`, `float64`, `1200p` or a date: an address, a hash, or a word with a run of digits.
_OPAQUE = re.compile(
    r".*@.*\.[a-z]+|(?=.*[A-Za-z])(?!\d+[a-z]{1,2}$)(?!.*[_-]\d{2,4}[_-]\d\d)(?:.*\d{4}|[0-9a-f-]{7,}|(?:\D+\d){4})"
)
_NUMBER = re.compile(
    r"(?:\bkill(?: -\w+)?|\b(?:pr|issue|run) \w+|[_ -](?:id|pid|port)[ =]+|localhost:) ?(\d{3,})\b"
)
_OPTION = re.compile(r"(?:^|(?<=\s))(?:--[a-z][\w-]{1,40}|[A-Z][A-Z_]{3,40})=[\w./:-]{1,60}(?!\S)")
_SEARCH = re.compile(r"""\b(?:e?grep|rg)\b[^"'|\n]{0,80}(?:"([^"\n]{6,200})"|'([^'\n]{6,200})')""")
_TEST = re.compile(r"(?:::|-k |-run |\w\.)(test_\w{4,80}|Test\w{4,80})\b")
_NAME = re.compile(r"\b(?:_*[A-Za-z][a-z0-9]*(?:_[A-Za-z0-9]+|[A-Z][a-z0-9]+)+)\b")
_WORD_START = re.compile(r"_+|(?<=[a-z])[A-Z]")
_DEFINED = re.compile(
    r"\b(?:def|class|function|func|fn|defp|interface|type|struct) +(?:\([^()\n]*\) *)?(\w{6,})"
)
_WRITTEN = re.compile(r"""(?:(?<![>=-])>|\b(?:tee|touch|create|mkdir(?: -p)?|Add File:)) *["']?([\w./~-]+)""")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_ORDINARY = re.compile(
    r"(?:git|ls|cd|cat|echo|grep|sed|find|pip|rm|mkdir|import|from)\b"
    r"|\w+ (?:test|build|install|vet)[ ./]*$|.*''"
)


class Passed(NamedTuple):
    argument: str
    value: str
    kind: Kind


def values_passed(call: Call) -> Iterator[Passed]:
    for path, text in fields_of(call.arguments):
        argument, text = path.removeprefix("$").removeprefix("."), text.strip()
        is_command = COMMAND_ARGUMENT.fullmatch(argument) is not None
        is_short = len(text) <= MAX_VALUE_CHARS and len(text.split()) <= MAX_VALUE_WORDS
        found: Iterator[tuple[Kind, str]]
        if SETTING_ARGUMENT.fullmatch(argument):
            continue
        if SEARCH_ARGUMENT.fullmatch(argument):
            found = _searched(text)
        elif is_command and (" " in text or not is_short):
            found = _in_command(text)
        elif not is_short:
            # Prose, such as a thought, mentions ids that nothing depends on.
            found = _in_text(text)
        elif len(text) > 2 and text not in ("true", "false"):
            is_path = ("path", text) in exact_values(text) or _FILE.fullmatch(text)
            found = iter([("path" if is_path else "argument", text)])
        else:
            continue
        yield from (Passed(argument, value, kind) for kind, value in found)


def made_by(call: Call) -> set[str]:
    """The files that a call creates and the names that it defines, each by its last part."""
    texts = [text for _, text in fields_of(call.arguments)]
    # Looking for a definition does not make one.
    made = {name for text in texts for name in _DEFINED.findall(_SEARCH.sub("", text))}
    made |= {
        last_part(name) for text in texts for name in _WRITTEN.findall(text) if _FILE.search(last_part(name))
    }
    if re.search("write|create", call.tool, re.IGNORECASE) or "create" in texts:
        made |= {last_part(text) for text in texts if _FILE.fullmatch(last_part(text))}
    return made


def last_part(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _in_text(text: str) -> Iterator[tuple[Kind, str]]:
    if "/" in text:
        paths = (value for kind, value in exact_values(text) if kind != "id")
        yield from (("path", value) for value in paths if not _EVERYWHERE.match(value))
    yield from (("name", name) for name in _NAME.findall(text))


def _in_command(text: str) -> Iterator[tuple[Kind, str]]:
    yield from _in_text(text)
    yield from (("id", value) for kind, value in exact_values(text) if kind == "id" and _OPAQUE.match(value))
    yield from (("id", number) for number in _NUMBER.findall(text))
    yield from (("path", name) for name in _FILE.findall(text))
    yield from (("search", name) for name in _TEST.findall(text))
    for quoted in _SEARCH.findall(text):
        yield from _searched("".join(quoted))
    # What follows a here-document's first line is a file, not a command.
    for step in re.split(r"&&|\|\|?|;|2>&1", _QUOTED.sub("''", text.partition("\n")[0])):
        step = step.strip()
        yield from (("option", option) for option in _OPTION.findall(step))
        if 12 <= len(step) <= MAX_VALUE_CHARS and " " in step and not _ORDINARY.match(step):
            yield "command", step


def _searched(pattern: str) -> Iterator[tuple[Kind, str]]:
    """An error's own words, or a name of three words or more. Shorter ones are a library's, or guessed."""
    for choice in re.split(r"\\?\|", pattern):
        if re.fullmatch(r"[\w'-]+( [\w'-]+){2,}", choice) and len(choice) <= MAX_VALUE_CHARS:
            yield "search", choice
        else:
            yield from (
                ("search", name) for name in _NAME.findall(choice) if len(_WORD_START.findall(name)) > 1
            )
