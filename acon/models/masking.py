"""Keeping credentials out of the journal, while an agent that needs one still gets it back.

A model can repeat only what its request holds, and the journal is asked with that same request. So a
credential is stored as its place in the request, which is not stored.
"""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from acon.models.reply import Reply, Request

FindCredentials = Callable[[bytes], Iterable[tuple[int, int, bytes]]]
"""Gives the start and end of each credential, and what identifies it."""

MASKED = "masked"
LEAST_CHARACTERS = 4


def mask(reply: Reply, request: Request, find: FindCredentials) -> Reply:
    asked, said = json.dumps(request, sort_keys=True), json.dumps(reply.message)
    found = {text[start:end] for text in (asked, said) for start, end, _ in find(text.encode())}
    # A key of many lines is escaped once more inside a tool call, so each line is looked for by itself.
    lines = {line for credential in found for line in re.split(r"\\+[nr]?", credential)}
    repeated = [line for line in lines if len(line) >= LEAST_CHARACTERS and line in said and line in asked]
    if not repeated:
        return reply
    longest_first = sorted(repeated, key=len, reverse=True)
    parts: list[Any] = re.split(f"({'|'.join(map(re.escape, longest_first))})", said)
    parts[1::2] = [[start := asked.index(line), start + len(line)] for line in parts[1::2]]
    return replace(reply, message={MASKED: parts})


def unmask(reply: Reply, request: Request) -> Reply:
    if MASKED not in reply.message:
        return reply
    asked = json.dumps(request, sort_keys=True)
    said = "".join(part if isinstance(part, str) else asked[slice(*part)] for part in reply.message[MASKED])
    return replace(reply, message=json.loads(said))
