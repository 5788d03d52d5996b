"""The tuned playbooks that come with the package. Each is an unedited export of what `optimize` learned."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from acon.errors import AconError
from acon.files import suggest
from acon.playbook.guideline_file import read_guideline
from acon.playbook.versions import Version

FOLDER = Path(__file__).parent


class Preset(NamedTuple):
    """A tuned playbook's name, and the record of how it was learned."""

    name: str
    learned: str
    """The date."""
    data: str
    models: str
    result: str
    """Against the starter, on held-out tasks."""

    @property
    def version(self) -> Version:
        """The preset as a version that belongs to no workspace."""
        playbook = read_guideline(FOLDER / f"{self.name}.md")
        return Version(name=self.name, created=self.learned, origin="preset", playbook=playbook)

    @property
    def record(self) -> str:
        """What the preset was learned from, and what it gained."""
        return f"The preset {self.name} was learned from {self.data}, with {self.models}. {self.result}"


@cache
def presets() -> dict[str, Preset]:
    """Give every preset by its name."""
    table = tomllib.loads((FOLDER / "records.toml").read_text(encoding="utf-8"))
    return {name: Preset(name, **fields) for name, fields in table.items()}


def find_preset(name: str) -> Preset:
    """Give the named preset, or suggest one for a misspelling."""
    if name not in presets():
        raise AconError(f"There is no preset {name!r}. {suggest(name, list(presets()))}")
    return presets()[name]
