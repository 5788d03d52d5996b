"""The guideline file: Markdown that people can read and the compressor can run.

Any text is a valid one, so a person's own prompt loads the same way as an export.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from acon.errors import AconError
from acon.files import FORMAT, check_format, check_merged, read_text, validate
from acon.playbook.entries import Content, Playbook, check_paths
from acon.playbook.render import markdown

MAX_ENTRIES = 1000
CODE_HEADING = "Pins and projections"
CODE_FENCE = "acon"
HEADER = re.compile(r"\s*<!-- acon guideline format=(\d{1,9})\b.*-->")
MARKER = re.compile(r" {0,3}(?:[-*+]|\d+[.)]) +")
STARTER = Path(__file__).with_name("starter.md")
PLAIN = Path(__file__).with_name("plain.md")


def write_guideline(playbook: Playbook, version: str) -> str:
    parts = [
        f"<!-- acon guideline format={FORMAT} version={version} hash={playbook.hash} -->",
        markdown(playbook.of_kind("guideline")),
    ]
    if applied_by_code := [entry for entry in playbook.entries if entry.kind != "guideline"]:
        dumps = (entry.content.model_dump(exclude_defaults=True) for entry in applied_by_code)
        lines = "\n".join(json.dumps(dump, ensure_ascii=False) for dump in dumps)
        parts += [f"## {CODE_HEADING}", f"```{CODE_FENCE}\n{lines}\n```"]
    return "\n\n".join(filter(None, parts)) + "\n"


def read_guideline(path: Path, *, locked: bool = False) -> Playbook:
    return parse_guideline(read_text(path), str(path), locked=locked)


def parse_guideline(text: str, place: str, *, locked: bool = False) -> Playbook:
    check_merged(text, place)
    if header := HEADER.match(text):
        check_format(int(header[1]), place)
        text = "\n" * header[0].count("\n") + text[header.end() :]
    playbook = Playbook()
    for content in dict.fromkeys(_contents(text, place)):
        if len(playbook.entries) == MAX_ENTRIES:
            raise AconError(f"{place} has more than the limit of {MAX_ENTRIES} entries.")
        playbook = Playbook(entries=(*playbook.entries, playbook.new_entry(content, locked=locked)))
    if not playbook.entries:
        raise AconError(f"{place} holds no guideline. Write the summarizer's instructions in it.")
    return playbook


def _contents(text: str, place: str) -> Iterator[Content]:
    """One entry for each paragraph and each top-level list item, in the words it was written in."""
    from markdown_it import MarkdownIt

    lines = re.split(r"\r\n|\r|\n", text)
    # Link definitions would vanish from the token stream, and an underlined line is prose in a prompt.
    tokens = MarkdownIt().disable(["reference", "lheading", "inline"]).parse(text)
    section, is_bare = "", False
    for index, token in enumerate(tokens):
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or not (is_item or token.level == 0) or token.type.endswith("_list_open"):
            continue
        block = lines[slice(*token.map)]
        if token.type == "heading_open":
            # A prompt may list headings for the summary to fill in; those are part of its wording.
            if is_bare:
                yield Content(text=f"## {section}", marker="")
            section = tokens[index + 1].content
        elif token.type == "fence" and token.info.strip() == CODE_FENCE:
            yield from _applied_by_code(token.content, place, token.map[0] + 2)
        elif "".join(block).strip():
            yield _guideline(block, section, is_item)
        is_bare = token.type == "heading_open"
    if is_bare:
        yield Content(text=f"## {section}", marker="")


def _guideline(block: list[str], section: str, is_item: bool) -> Content:
    opening = MARKER.match(block[0]) if is_item and block[0].strip()[2:] else None
    marker = opening[0] if opening and block[0][opening.end() :].strip() else ""
    rest = (line.removeprefix(" " * len(marker)) for line in block[1:])
    text = "\n".join([block[0].removeprefix(marker), *rest]).rstrip()
    return Content(section=section, text=text, marker=marker)


def _applied_by_code(block: str, place: str, first_line: int) -> Iterator[Content]:
    for number, line in enumerate(block.split("\n"), first_line):
        if not line.strip():
            continue
        try:
            content = validate(Content, json.loads(line), f"{place}, line {number}")
            check_paths(content)
        except (ValueError, RecursionError) as error:
            raise AconError(f"{place}, line {number}: not a pin or projection: {error}") from None
        yield content
