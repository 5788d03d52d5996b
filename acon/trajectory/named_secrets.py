"""Deciding whether `NAME=value`, `"name": "value"` or `--name value` gives a secret away.

Source code says `token = next_token` and `password: str` far more often than it holds a secret. So the less
surely a name means a secret, the more its value must look generated.
"""

import re
from typing import NamedTuple

_SECRET_WORD = r"pass(?:word|wd|phrase)|[_-]pass|_pwd|secret|token"
_SECRET_KEY = r"(?:api|openai|access|secret|private|auth|signing|encryption|master|subscription)[_ -]?key"
# Some words name a secret only in an environment variable: `cache_key` and `auth` are common in code.
NAME = rf"(?:(?i:{_SECRET_WORD}|{_SECRET_KEY})|_(?:KEY|AUTH|PAT|PW|SALT|CREDENTIAL))[Ss]?(?:_[A-Za-z0-9]+)*"
"""The end of a name, from the first word that may mark a secret."""

_PASSWORD = re.compile(rb"(?:(?i:pass(?:word|wd|phrase)|_pwd)|_PASS|_PW)(?:_\d+)?\Z")
_SECRET = re.compile(rf"(?i:{_SECRET_WORD}|{_SECRET_KEY})(?:_\d+)?\Z".encode())
# These stand for a place in a list or for a record, and an agent must pass them on as they are.
_HANDLE = re.compile(
    rb"(?:(?:page|next|continuation|resume|cancel(?:lation)?|idempotency)[_-]?token"
    rb"|(?-i:(?:cursor|sync|payment|card|booking)_?[Tt]oken)"
    rb"|(?:idempotency|public|primary|cache)_key|_(?:ids?|address|name|arn))\Z",
    re.IGNORECASE,
)
_STAND_IN = re.compile(
    rb"[<{=]|\*+\w*\Z|%(?:\(|[srd]\b|\w+%)|\$(?:[{(]|(?:[A-Z_][A-Z0-9_]*|[a-z_]+|env:\w+)(?:\Z|[/:.}$-]))"
    rb"|REDACTED_|.*\.\.\.|(?i:your|example|changeme|xxxx|https?:|(?:none|null|true|false|string)\Z)"
)
_PATH = re.compile(rb"(?:~|\.{1,2}|/[\w.@-]+)(?:/[\w.@*-]*)+\Z")
_CODE = re.compile(rb"\$?[A-Za-z_][A-Za-z_.]*\Z|[A-Za-z_]\w*\.[A-Za-z_][\w.]*\Z|.*[(\[]\Z")
_SENTENCE = re.compile(rb".{100}|\D*(?:(?i:password)\D*|[.?:])\Z")
"""A form's label or an error message, rather than a password with spaces."""


class Assignment(NamedTuple):
    """A value under a name that may mark a secret, with the text around the value."""

    name: bytes
    link: bytes
    """What stands between the two, including an opening quote."""
    value: bytes
    following: bytes

    @property
    def is_quoted(self) -> bool:
        return self.link[-1:] in (b'"', b"'")

    @property
    def is_setting(self) -> bool:
        """Whether it reads as a line of a `.env` file, a shell script or a Compose file."""
        link = self.link.rstrip(b"\\\"'")
        is_yaml = link == b": " and re.fullmatch(rb"[a-z][\w-]{7,}", self.value) is not None
        return self.name.isupper() and (link == b"=" or is_yaml)


def is_stand_in(value: bytes) -> bool:
    """Whether a value only refers to a secret: a variable, a template's field, a file or an example."""
    if _PATH.match(value):
        # Base64 may open with a slash too, but it changes case and has digits all the way.
        return len(re.findall(rb"[a-z][A-Z]|[A-Za-z]\d+[A-Za-z]", value)) < 4
    return _STAND_IN.match(value) is not None


def is_secret(found: Assignment) -> bool:
    """Whether the value must be replaced."""
    name, link, value, _ = found
    is_prose = not link.strip(b" \\\"'`") and not name.startswith(b"--")
    if is_prose or _HANDLE.search(name) or is_stand_in(value) or _is_code(found):
        return False
    is_mixed = _is_mixed(value)
    if _PASSWORD.search(name):
        if b" " in value and _SENTENCE.match(value):
            return found.is_setting
        return found.is_setting or is_mixed or (len(value) >= 6 and b" is" not in link)
    if _SECRET.search(name):
        if found.is_setting or (name.isupper() and b"SECRET" in name and not value.isupper()):
            return len(value) >= 8 and not value.isdigit()
        return is_mixed and b" " not in value and len(value) >= (16 if name.lower().endswith(b"token") else 8)
    # Such as `SECRET_KEY_BASE` or `MAPS_KEY`, but also `PASSWORD_MIN_LENGTH` or `SORT_KEY`.
    least = 8 if found.is_setting else 16
    return any(len(part) >= least and _is_mixed(part) for part in re.split(rb"[\s_.:-]", value))


def _is_code(found: Assignment) -> bool:
    """Whether the value is an expression, or a JSON number."""
    if found.is_quoted:
        return False
    if found.link.lstrip(b"\\")[:1] == b'"':
        return True
    if not _CODE.match(value := found.value):
        return False
    # `PASSWORD=word` is a setting, unless the word is called, indexed or passed on as a variable.
    is_variable = value.upper() in found.name or re.search(rb"[_.]", value) is not None
    is_argument = is_variable and (found.following in (b",", b")") or value.isupper())
    return not found.is_setting or is_argument or value[-1:] in b"(["


def _is_mixed(value: bytes) -> bool:
    return bool(re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value))
