"""The guideline file: Markdown that people can read and the compressor can run.

Any text is a valid one, so a person's own prompt loads the same way as an export.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from acon.errors import AconError
from acon.files import FORMAT, check_format, check_merged, read_text, validate
from acon.playbook.entries import OBSERVATIONS, Content, Entry, Playbook, check_paths
from acon.playbook.render import block, heading, markdown

MAX_ENTRIES = 1000
MAX_REPEATS = 50
MAX_LINES = 20_000
CODE_HEADING = "Pins and projections"
EXACT_HEADING = "Guidelines that Markdown would alter"
CODE_FENCE = "acon"
END_OF_SECTION = "<!-- acon: no section -->"
HEADER = re.compile(r"\s*<!--\sacon\sguideline\sformat=(\d{1,9})\b(?:\sversion=(v\d+)\shash=(\w+))?.*?-->")
POLICY = re.compile(r"\sstrategy=([\w+]+)\scontext_budget=(\d{1,12})\s")
MARKER = re.compile(r" {0,3}(?:[-*+]|\d+[.)]) +(?=\S)")
STARTER = Path(__file__).with_name("starter.md")
PLAIN = Path(__file__).with_name("plain.md")


class Block(NamedTuple):
    kind: Literal["heading", "code", "text"]
    text: str
    line: int


class FilePolicy(NamedTuple):
    """A guideline file's playbook, with the strategy and budget that its header names, if it names any."""

    playbook: Playbook
    strategy: str | None = None
    context_budget: int | None = None


def write_guideline(
    playbook: Playbook, version: str, strategy: str | None = None, context_budget: int | None = None
) -> str:
    """Write a file that reads back as the same entries. What Markdown cannot hold exactly goes in as JSON."""
    policy = f" strategy={strategy} context_budget={context_budget}" if strategy and context_budget else ""
    header = f"<!-- acon guideline format={FORMAT} version={version} hash={playbook.hash}{policy} -->"
    for as_json in (_is_code, _needs_json):
        if _reads_back(body := _body(playbook.entries, as_json), playbook.entries):
            return f"{header}\n\n{body}\n"
    return f"{header}\n\n{_body(playbook.entries, lambda entry: True)}\n"


def _body(entries: Sequence[Entry], as_json: Callable[[Entry], bool]) -> str:
    def place(entry: Entry) -> tuple[bool, str]:
        if as_json(entry):
            return True, CODE_HEADING if _is_code(entry) else EXACT_HEADING
        return False, entry.section

    parts, in_section = [], False
    for (is_json, section), group in groupby(entries, place):
        if in_section and not section:
            parts.append(END_OF_SECTION)
        if is_json:
            dumps = (entry.content.model_dump(exclude_defaults=True) for entry in group)
            lines = "\n".join(json.dumps(dump, ensure_ascii=False) for dump in dumps)
            parts += [heading(section), f"```{CODE_FENCE}\n{lines}\n```"]
        else:
            parts.append(markdown(group))
        in_section = not is_json
    return "\n\n".join(parts)


def _is_code(entry: Entry) -> bool:
    return entry.kind != "guideline"


def _needs_json(entry: Entry) -> bool:
    # An unclosed fence or comment shows only in what it does to the next entry.
    pair = [entry, Entry(id="", kind="pin", values="id")]
    return _is_code(entry) or not _reads_back(_body(pair, _is_code), pair)


def _reads_back(body: str, entries: Sequence[Entry]) -> bool:
    try:
        found = list(_contents(body, "", is_export=True, checked=False))
    except AconError:
        return False
    return found == [entry.content for entry in entries]


def read_guideline(path: Path, *, locked: bool = False) -> Playbook:
    return parse_guideline(read_text(path), str(path), locked=locked)


def read_policy(path: Path) -> FilePolicy:
    """Read a guideline file together with the strategy and budget that it was exported under."""
    text = read_text(path)
    playbook, header = parse_guideline(text, str(path)), HEADER.match(text)
    if named := header and POLICY.search(header[0]):
        return FilePolicy(playbook, named[1], int(named[2]))
    return FilePolicy(playbook)


def parse_guideline(text: str, place: str, *, locked: bool = False) -> Playbook:
    if header := HEADER.match(text):
        check_format(int(header[1]), place)
        text = "\n" * header[0].count("\n") + text[header.end() :]
    playbook, repeats = Playbook(), Counter[str]()
    for content in _contents(text, place, is_export=bool(header)):
        repeats[content.sentence] += 1
        if repeats[content.sentence] > MAX_REPEATS:
            raise AconError(f"{place} repeats {content.sentence[:40]!r} more than {MAX_REPEATS} times.")
        if len(playbook.entries) == MAX_ENTRIES:
            raise AconError(f"{place} has more than the limit of {MAX_ENTRIES:,} entries.")
        playbook = Playbook(entries=(*playbook.entries, playbook.new_entry(content, locked=locked)))
    if not playbook.entries:
        raise AconError(f"{place} holds no guideline. Write the summarizer's instructions in it.")
    return playbook


def _contents(text: str, place: str, *, is_export: bool, checked: bool = True) -> Iterator[Content]:
    """One entry for each paragraph and each top-level list item, in the words it was written in."""
    blocks = _blocks(text, place)
    # In a person's own prompt, "Observations" is a heading like any other.
    is_ours = is_export or any(item.kind == "code" for item in blocks)
    section = ""
    for item, following in zip(blocks, [*blocks[1:], None], strict=False):
        if item.kind == "code":
            yield from _json_lines(item, place, checked)
        elif is_ours and item.text == END_OF_SECTION:
            section = ""
        elif item.kind == "text":
            yield _guideline(item.text, section)
        elif following and following.kind == "code":
            section = ""
        elif following and following.kind == "text" and _section(item.text, is_ours) != section:
            section = _section(item.text, is_ours)
        elif not is_ours or item.text not in (heading(CODE_HEADING), heading(OBSERVATIONS)):
            # A prompt may list headings for the summary to fill in; those are part of its wording.
            yield Content(section=section, text=item.text, marker="")


def _blocks(text: str, place: str) -> list[Block]:
    """Each block runs to the start of the next, so no line can be left out."""
    from markdown_it import MarkdownIt

    lines = re.split(r"\r\n|\r|\n", text)
    check_merged(text, place)
    if len(lines) > MAX_LINES:
        raise AconError(f"{place} has more than the limit of {MAX_LINES:,} lines.")
    # Text copied from a web page may have a no-break space after the marks of a heading.
    text = re.sub(r"(?m)^(#+)\xa0", r"\1 ", text)
    # Link definitions would vanish from the token stream, and an underlined line is prose in a prompt.
    tokens = MarkdownIt().disable(["reference", "lheading", "inline"]).parse(text)
    starts = {t.map[0]: t for t in tokens if t.map and t.level == (t.type == "list_item_open")}
    blocks = []
    for (start, token), end in zip(starts.items(), [*list(starts)[1:], len(lines)], strict=False):
        if token.type == "fence" and token.info.strip().lower() == CODE_FENCE:
            blocks.append(Block("code", token.content, start + 1))
        elif words := "\n".join(lines[start:end]).rstrip():
            blocks.append(Block("heading" if token.type == "heading_open" else "text", words, start + 1))
    return blocks


def _section(line: str, is_ours: bool) -> str:
    """A heading that is not a plain `## Title` keeps its own marks."""
    title = line.removeprefix("## ")
    return title if heading(title) == line and (is_ours or title != OBSERVATIONS) else line


def _guideline(text: str, section: str) -> Content:
    if opening := MARKER.match(text):
        rest = text[opening.end() :].replace("\n" + " " * opening.end(), "\n")
        if block(item := Content(section=section, text=rest, marker=opening[0])) == text:
            return item
    return Content(section=section, text=text, marker="")


def _json_lines(code: Block, place: str, checked: bool) -> Iterator[Content]:
    for number, line in enumerate(code.text.split("\n"), code.line + 1):
        if not line.strip():
            continue
        try:
            content = validate(Content, json.loads(line), f"{place}, line {number}")
            if checked:
                check_paths(content)
        except (ValueError, RecursionError) as error:
            raise AconError(
                f"{place}, line {number}: {getattr(error, 'msg', error)}. Each line of this block is one "
                'entry, such as {"kind": "pin", "tool": "get_order", "paths": ["$.id"]}.'
            ) from None
        yield content
