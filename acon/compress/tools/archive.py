"""What `offload` removes, and the two tools with which an agent reads it again.

A record is named by its content, and the tools open only records that the conversation points to.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acon.compress.items import is_reply
from acon.compress.text import clip
from acon.errors import AconError
from acon.files import FORMAT, digest, write_text
from acon.trajectory.messages import SYSTEM_ROLES, Message, parse_json
from acon.trajectory.tokens import content_of, count_text

POINTER = re.compile(r"\[memory ([0-9a-f]{16})\]")
HEADER = f"acon archive format={FORMAT}"
LINE_CHARACTERS = 400
# A result that is one long line of JSON could not be read by line range otherwise.
LINE = re.compile(rf".{{1,{LINE_CHARACTERS}}}(?:[, ]|$)|.{{{LINE_CHARACTERS}}}", re.MULTILINE)
MOST_HITS = 10
TOOLS: list[dict[str, Any]] = json.loads(Path(__file__).with_name("memory_tools.json").read_bytes())


class Archive:
    def __init__(self, root: Path, messages: Sequence[Message], answer_tokens: int) -> None:
        self._root = root.expanduser()
        self._messages = messages
        self._answer_tokens = answer_tokens
        first = next((message for message in messages if message.get("role") not in SYSTEM_ROLES), {})
        # Compactions keep the task, so it names the same folder before and after them.
        task = content_of(first)[0] if first.get("role") == "user" else ""
        self._folder = self._root / digest("" if POINTER.search(task) else task, 16)

    def put(self, text: str) -> str:
        """The pointer to `text`."""
        from acon.trajectory.redact import redact

        name = digest(text, 16)
        try:
            for folder in (self._root, self._folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_text(path := self._folder / f"{name}.txt", f"{HEADER}\n{redact(text)}")
            path.chmod(0o600)
        except OSError as error:
            raise AconError(
                f"Cannot write to the archive {self._root}: {error.strerror}. Set `archive` elsewhere."
            ) from None
        return f"[memory {name}]"

    def answer(self, tool: str, arguments: Any) -> str:
        """A mistake in a call is told to the agent, which can try again."""
        given = parse_json(arguments) if isinstance(arguments, str) else arguments
        try:
            if tool == "memory_search":
                return self._search(str(given["query"]))
            if tool == "memory_get":
                return self._get(str(given["id"]), int(given.get("start") or 1), int(given.get("end") or 0))
        except (KeyError, TypeError, ValueError, OverflowError):
            pass
        return "Error: call memory_search(query) or memory_get(id, start, end), with whole line numbers."

    def _search(self, query: str) -> str:
        words = set(re.findall(r"\w+", query.casefold())[:32])
        lines = [
            (f"{name} line {number}: {line}", {word for word in words if word in line.casefold()})
            for name, record in self._records().items()
            for number, line in enumerate(record, 1)
        ]
        # A word that few lines hold says the most about which line is meant.
        weights = {word: 1 / max(1, sum(word in found for _, found in lines)) for word in words}
        lines.sort(key=lambda line: -sum(weights[word] for word in line[1]))
        hits = [line for line, found in lines[:MOST_HITS] if found]
        return "\n".join(self._fitting(hits)) or "Nothing found."

    def _get(self, name: str, start: int, end: int) -> str:
        record = self._records().get(name := name.strip("[] ").removeprefix("memory "))
        if record is None:
            return "Error: this conversation has no such record. Use memory_search to find one."
        start = max(start, 1)
        wanted = [f"{n}: {record[n - 1]}" for n in range(start, min(end or len(record), len(record)) + 1)]
        shown = self._fitting(wanted)
        return "\n".join([*shown, f"({len(shown)} of the {len(record)} lines of {name})"])

    def _fitting(self, lines: list[str]) -> list[str]:
        """An answer that filled the context would be removed again at once."""
        room = self._answer_tokens
        for index, line in enumerate(lines):
            if (room := room - count_text(line)) < 0:
                return lines[:index] or [clip(line, max(self._answer_tokens, LINE_CHARACTERS))]
        return lines

    def _records(self) -> dict[str, list[str]]:
        """Those that the context points to, and those that they point to in turn."""
        records: dict[str, list[str]] = {}
        given = (content_of(message)[0] for message in self._messages if not is_reply(message))
        names = [name for text in given for name in POINTER.findall(text)]
        while names:
            if (name := names.pop()) not in records and (path := self._folder / f"{name}.txt").is_file():
                text = path.read_text(encoding="utf-8").partition("\n")[2]
                records[name] = LINE.findall(text)
                names += POINTER.findall(text)
        return records
