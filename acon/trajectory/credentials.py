"""Finding credentials in text: by a vendor's own prefix, or by what stands before them."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

import re2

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
_NAMES = r"(?:pass(?:word|wd|phrase)|[_-]pass|_pwd|secret|token|(?:api|access|secret|private|auth)[_ -]?key)"
_VALUE = (
    rf"""(?:{_QUOTE}(?P<quoted>[^\s"'\\]{{4,}}){_QUOTE}|`?(?P<bare>[^\s"'`\\,;&<>(){{}}\[\]]{{4,}}[(\[]?))"""
)
CONTEXTS = (
    r"""(?P<pem>-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:[^"\\-]|\\+[nr]|-[^-"\\])*"""
    r"(?:-----END [A-Z0-9 ]*-----)?)",
    r"""://[^\s:/@"'\\]*:(?P<url>[^\s/"'\\]+)@""",
    r"""curl [^\n"]*?(?:-u|--user) \\*["']?[\w.@-]+:(?P<login>[^\s"'\\]+)""",
    r"(?:(?i:bearer)|(?i:authorization)\W+(?:Basic|Token)) (?P<header>[\w.~+/=-]{12,})",
    rf"(?P<name>(?i:{_NAMES}))(?P<link>(?:{_QUOTE})?\]? *(?:=>|:=|[:=]) *| is:? | ){_VALUE}",
)
_KINDS = (b"bare", b"quoted", b"key", b"url", b"header", b"login", b"pem")

_NAME_START = re.compile(rb"[\w-]{0,40}\Z")
_NOT_SECRET_NAME = re.compile(
    rb"page|next|cursor|continu|sync|idempot|cancel|resum|payment|card|booking", re.I
)
_STAND_IN = re.compile(
    rb"[$<{%*=/~]|REDACTED_|.*\.\.\.|(?:your|example|changeme|xxxx|https?:)|(?:none|null|true|false|string)\Z",
    re.I,
)
_CODE = re.compile(rb"[A-Za-z_][A-Za-z_.]*\Z|[A-Za-z_]\w*\.[A-Za-z_][\w.]*\Z|.*[(\[]\Z")
_KEY_LINE = re.compile(rb"(?:\\+[nr])|([A-Za-z0-9+/=]{24,})")


def compiled(pattern: bytes) -> Any:
    """RE2 scans in linear time, and several times faster than `re`."""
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
            value = value.rstrip(b".:?") if kind == b"bare" else value
            end = start + len(value)
            name_at, link_at = match.span(scanner.groupindex[b"name"])
            lead = _NAME_START.search(data, max(name_at - 40, 0), name_at)
            name = data[lead.start() if lead else name_at : link_at]
            value = value if _is_assigned_secret(name, data[link_at:start], value) else b""
        elif _STAND_IN.match(value) or (kind in (b"key", b"header") and not _is_random(value)):
            value = b""
        if value:
            yield start, end, value
        # What was turned down may still hold a key, but no stretch is scanned over and over.
        position = end if value else max(start, match.start() + 1, min(reached, match.end()) - 200)
        reached = match.end()


def _is_random(value: bytes) -> bool:
    """Unlike a name such as `sk-learn-estimator-label`."""
    return re.search(rb"\d|[A-Z].*[A-Z]|[a-z]{20}", value) is not None


def _is_assigned_secret(name: bytes, link: bytes, value: bytes) -> bool:
    """Source code says `token = next_token` and `password: str` far more often than it holds either."""
    if _STAND_IN.match(value) or _NOT_SECRET_NAME.search(name):
        return False
    is_quoted = link[-1:] in (b'"', b"'")
    is_variable = name.isupper() and link.rstrip(b"\\\"'") == b"="
    is_mixed = bool(re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value))
    if not is_quoted and (link.lstrip(b"\\")[:1] == b'"' or (_CODE.match(value) and not is_variable)):
        return False
    if not link.strip(b" \\\"'`") and not name.startswith(b"--"):
        return False
    if re.search(rb"(?i)(pass(word|wd|phrase)|_pwd)\Z", name):
        return is_variable or is_mixed or (len(value) >= 6 and b" is" not in link)
    if is_variable and not _CODE.match(value):
        return len(value) >= 8 and not value.isdigit()
    return is_mixed and len(value) >= (16 if name.lower().endswith(b"token") else 8)
