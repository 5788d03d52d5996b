"""The agents that a version can be exported to."""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from acon.errors import AconError
from acon.files import suggest
from acon.playbook.render import prompt_only
from acon.playbook.versions import Measurement, Version


class Target(NamedTuple):
    name: str
    takes: Literal["playbook", "prompt", "addendum"]
    """The whole playbook, a prompt that replaces the target's own, or text that is added to it."""
    writer: str
    where: str
    frame: str = "$prompt"
    limits: Sequence[str] = ()
    max_chars: int | None = None
    """The longest guideline that reaches the target's summarizer whole."""
    beside: Sequence[str] = ()
    """Fixed files that have to lie in the same folder."""

    def measurement_of(self, version: Version) -> Measurement | None:
        """The version's scores, if they were measured on the rendering that this target gets."""
        measurement = version.measurement
        if measurement is None or self.takes == "addendum":
            return None
        has_one_rendering = prompt_only(version.playbook) == version.playbook
        return (
            measurement if has_one_rendering or measurement.prompt_only == (self.takes == "prompt") else None
        )


@cache
def targets() -> dict[str, Target]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Target(name, **fields) for name, fields in table.items()}


def find_target(name: str, also: Sequence[str] = ()) -> Target:
    """`also` are other names that the caller accepts, to suggest for a misspelling."""
    if name not in targets():
        raise AconError(f"There is no target {name!r}. {suggest(name, [*targets(), *also])}")
    return targets()[name]


def runs_code(target: str) -> bool:
    """Whether the target applies pins and projections, or only reads them as sentences."""
    return find_target(target).takes == "playbook"
