"""Reading text, and making it shorter, by rule."""

import re

from acon.trajectory.tokens import count_text

SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
BLOB = re.compile(r"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{200,}|(?:[A-Za-z0-9+/]{60,76}\r?\n){4,})={0,2}")
OMITTED = " characters omitted ...]\n"


def without_blobs(text: str) -> str:
    """The text with each long run of base64 replaced by its length."""
    return BLOB.sub(lambda match: f"[{len(match[0]):,} characters of encoded data]", text)


def clip(text: str, tokens: int) -> str:
    """The head and tail of `text`, round a marker that says how much is missing."""
    clipped, keep = text, len(text)
    while (found := count_text(clipped)) > tokens and keep:
        keep = min(keep - 1, keep * max(tokens, 0) * 97 // (found * 100))
        # Half an id would pass for a whole one.
        head = re.sub(r"(?a)[\w-]{1,40}\Z", "", text[: keep * 2 // 3][-40:])
        head = text[: max(0, keep * 2 // 3 - 40)] + head
        tail = re.sub(r"(?a)\A[\w-]{1,40}", "", text[len(text) - keep // 3 :])
        clipped = f"{head}\n[... {len(text) - len(head) - len(tail):,}{OMITTED}{tail}"
    return clipped


def whole_sentences(text: str, tokens: int) -> str:
    """As many of the first sentences as fit, which may be none."""
    if count_text(text) <= tokens:
        return text
    fitting = ""
    for end in SENTENCE_END.finditer(text):
        if count_text(text[: end.start()]) > tokens:
            break
        fitting = text[: end.start()]
    return fitting.strip()
