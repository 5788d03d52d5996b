"""Finding credentials in text: by a vendor's own prefix, or by what stands before them."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

import re2

from acon.trajectory.named_secrets import NAME, Assignment, is_secret, is_stand_in

# The detectors that match on a prefix. The others go by entropy or loose shapes, and take ids for keys.
DETECTORS = (
    "azure_storage_key.AzureStorageKeyDetector",
    "discord.DiscordBotTokenDetector",
    "github_token.GitHubTokenDetector",
    "gitlab_token.GitLabTokenDetector",
    "pypi_token.PypiTokenDetector",
    "sendgrid.SendGridDetector",
    "slack.SlackDetector",
    "stripe.StripeDetector",
    "telegram_token.TelegramBotTokenDetector",
)
# Model providers' keys and others that detect-secrets lacks, or matches only in part.
PREFIXES = (
    r"(?:sk|xai|pplx|nvapi|tvly|csk)-[\w-]{20}",
    r"(?:hf|gsk|r8|npm|whsec|github_pat|lsv2_[a-z]{2}|[rs]k_(?:test|live)|gh[pousr])_[A-Za-z0-9]{20}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    r"AIza[\w-]{30}",
    r"ya29\.[\w.-]{30}",
    r"xox[a-z]-[\w-]{16}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.",
)
_QUOTE = r"""\\*["']"""
# A quoted value may hold spaces, but not at its ends: `"password: " + name + "!"` holds no password.
_QUOTED = r"""[\w$/!@#*](?:[^"'\\\n]|'[a-z]){2,}[^\s"'\\]|[^\s"'\\]{4,}"""
_BARE = r"""[^\s"'`\\,;&<>(){}\[\]]{4,}[(\[]?"""
_VALUE = rf"(?:{_QUOTE}(?P<quoted>{_QUOTED}){_QUOTE}|`?(?P<bare>{_BARE}))"
CONTEXTS = (
    r"""(?P<pem>-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:[^"\\-]|\\+[nr]|-[^-"\\])*"""
    r"(?:-----END [A-Z0-9 ]*-----)?)",
    r"""://[^\s:/@"'\\]*:(?P<url>[^\s/"'\\]+)@""",
    r"""curl [^\n"]*?(?:-u|--user) \\*["']?[\w.@-]+:(?P<login>[^\s"'\\]+)""",
    r"(?:(?i:bearer)|(?i:authorization)\W+(?:Basic|Token)) (?P<header>[\w.~+/=-]{12,})",
    rf"(?P<name>{NAME})(?P<link>(?:{_QUOTE})?\]? *(?:=>|:=|[:=]) *| is:? | ){_VALUE}",
)
_KINDS = (b"bare", b"quoted", b"key", b"url", b"header", b"login", b"pem")

_NAME_START = re.compile(rb"[\w-]{0,40}\Z")
_LINE_START = re.compile(rb"(?:\A|\n|\\n)(?:export )?[A-Z0-9_]+=\Z")
_REST_OF_LINE = re.compile(rb"""[^\s"'`\\]{0,200}(?<![,;)])(?=\Z|[\r\n"\\])""")
_KEY_LINE = re.compile(rb"(?:\\+[nr])|([A-Za-z0-9+/=]{24,})")


def compiled(pattern: bytes) -> Any:
    """Compile a pattern with RE2, which scans in linear time and several times faster than `re`."""
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 32 << 20
    return re2.compile(pattern, options)


@cache
def _scanner() -> Any:
    vendors = list(PREFIXES)
    for detector in DETECTORS:
        module, name = detector.split(".")
        denylist = getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist
        # RE2 has no lookahead and no long repeats. The tail below finds a key's end instead.
        vendors += [re.sub(r"(,\d+)?\}\(\?!\\w\)", "}", pattern.pattern) for pattern in denylist]
    # In JSON text, a key at the start of a line follows the letter of `\n`.
    keys = rf"(?:\b|\\[nrt])(?P<key>(?:{'|'.join(vendors)})[\w-]*)"
    return compiled("|".join([keys, *CONTEXTS]).encode())


def find_credentials(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The start and end of each credential, and what identifies it however it was escaped."""
    scanner, position, reached = _scanner(), 0, 0
    while match := scanner.search(data, position):
        kind = next(kind for kind in _KINDS if match.start(scanner.groupindex[kind]) >= 0)
        start, end = match.span(scanner.groupindex[kind])
        value = data[start:end]
        if kind == b"pem":
            lines = [line for line in _KEY_LINE.finditer(value) if line[1]]
            end = end if value.endswith(b"-----") or not lines else start + lines[-1].end()
            value = lines[0][1] if lines else b""
        elif kind in (b"quoted", b"bare"):
            name_at, link_at = match.span(scanner.groupindex[b"name"])
            end = _end_of_secret(data, name_at, link_at, start, end)
            value = data[start:end]
        elif is_stand_in(value) or (kind in (b"key", b"header") and not _is_random(value)):
            value = b""
        if value:
            yield start, end, value
        # What was turned down may still hold a key, but no stretch is scanned over and over.
        position = end if value else max(start, match.start() + 1, min(reached, match.end()) - 200)
        reached = match.end()


def _end_of_secret(data: bytes, name_at: int, link_at: int, start: int, end: int) -> int:
    """Where the named value at `start` ends, or `start` if it is no secret."""
    lead = _NAME_START.search(data, max(name_at - 40, 0), name_at)
    name_at = lead.start() if lead else name_at
    # In JSON text, a name at the start of a line follows the letter of `\\n`.
    name_at += data[name_at - 1 : name_at + 1] in (b"\\n", b"\\t")
    if data[start - 1] not in b"\"'":
        # On a line of its own, as in a `.env` file, punctuation is part of the value.
        rest = _LINE_START.search(data, max(name_at - 9, 0), start) and _REST_OF_LINE.match(data, end)
        end = rest.end() if rest else start + len(data[start:end].rstrip(b".:?"))
    found = Assignment(data[name_at:link_at], data[link_at:start], data[start:end], data[end : end + 1])
    return end if is_secret(found) else start


def _is_random(value: bytes) -> bool:
    """Whether a key looks generated, unlike a name such as `sk-learn-estimator-label`."""
    return re.search(rb"\d|[A-Z].*[A-Z]|[a-z]{20}", value) is not None
