"""Whether a text holds a value, in any form that a reader would take for the same."""

import calendar
import re
from functools import lru_cache

DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])-(\d\d)")
NUMBER = re.compile(r"\d{1,15}(\.\d+)?")


def holds(text: str, value: str) -> bool:
    return find(text, value) >= 0


def find(text: str, value: str) -> int:
    """Where `text` first holds `value`, or -1."""
    found = (match.start() for match in _forms(value).finditer(text) if _starts_word(text, match.start()))
    return next(found, -1)


def _starts_word(text: str, start: int) -> bool:
    """Checked here because a pattern that opens with a look-behind is searched many times slower."""
    before = text[max(start - 2, 0) : start]
    is_joined = before[-1:].isascii() and before[-1:].isalnum() and text[start].isalnum()
    return not is_joined or before in (r"\n", r"\t")


@lru_cache(maxsize=4096)
def _forms(value: str) -> re.Pattern[str]:
    forms = [re.escape(value.lstrip("#") or value)]
    if date := DATE.fullmatch(value):
        month, day = int(date[1]), int(date[2])
        name, nth = f"{calendar.month_name[month][:3]}[a-z]*\\.?", f"0?{day}(?:st|nd|rd|th)?"
        forms += [f"0?{month}[-/]0?{day}", f"{name} {nth}", f"{nth} (?:of )?{name}"]
    elif NUMBER.fullmatch(value) and not value.startswith("0"):
        whole, _, cents = value.partition(".")
        fraction = rf"\.{cents.rstrip('0')}0*" if cents.strip("0") else r"(?:\.0+)?"
        forms = [f"(?:{whole}|{int(whole):,}){fraction}" + r"(?!\.\d)"]
    elif value.count("/") > 1 and "://" not in value and " " not in value:
        # An agent knows its working folder, so the end of a path is as good as the whole.
        forms = [re.escape("/".join(value.rstrip("/").split("/")[-2:]))]
    # A code such as SEA is not the word sea.
    flags = re.NOFLAG if value.isalpha() and value.isupper() else re.IGNORECASE
    return re.compile(f"(?:{'|'.join(forms)})(?![A-Za-z0-9])", flags)
