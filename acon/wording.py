"""Wording that messages in every layer share."""


def counted(count: int, one: str, many: str = "") -> str:
    """Write a count with its noun, such as `1 task` or `1,200 tasks`."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"
