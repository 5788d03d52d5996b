"""Counting the pages of a PDF that a message carries, since providers charge for it by the page."""

import binascii
import re
import zlib
from contextlib import suppress
from typing import Any

_ENCODED = re.compile(r"(?:data:[^,]{0,200},)?JVBERi")  # `%PDF-` in base64
_PAGE = re.compile(rb"/Type\s*/Page\b")
_OBJECT_STREAM = re.compile(rb"/ObjStm\b.{0,500}?stream\r?\n", re.DOTALL)
LARGEST_STREAM = 1 << 20


def encoded_pdf(block: Any) -> str:
    """The base64 text or data URL of the PDF in a content block, or nothing."""
    if isinstance(block, dict):
        return next(filter(None, map(encoded_pdf, block.values())), "")
    return block if isinstance(block, str) and _ENCODED.match(block) else ""


def count_pages(encoded: str) -> int:
    """The page objects in a PDF, including those in compressed object streams. A damaged file has one."""
    try:
        data = binascii.a2b_base64(encoded.rpartition(",")[2] + "==")
    except ValueError:
        return 1
    pages = len(_PAGE.findall(data))
    for stream in _OBJECT_STREAM.finditer(data):
        compressed = memoryview(data)[stream.end() : stream.end() + LARGEST_STREAM]
        with suppress(zlib.error):
            pages += len(_PAGE.findall(zlib.decompressobj().decompress(compressed, LARGEST_STREAM)))
    return max(pages, 1)
