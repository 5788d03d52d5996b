"""Immutable versions of a playbook, and the pointer to the one to ship."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from acon.errors import AconError
from acon.files import FORMAT, MAX_TEXT_BYTES, Record, read_record, write_record
from acon.playbook.deltas import Delta
from acon.playbook.entries import Playbook
from acon.playbook.policy import Policy

Verdict = Literal["improved", "leaner", "unproven"]


class Feedback(Record):
    """The reflector's account of some pairs."""

    pairs: tuple[str, ...]
    lost: str
    lesson: str


class Look(Record):
    """One look at a candidate's held-out results. A later test of the same candidate allows for it."""

    gains: dict[str, float]
    """By a digest of the task's id."""
    alpha: float
    """The error rate that this look and all before it may use together."""


class Heldout(Record):
    """A version against its parent on held-out tasks. Scores run from 0 to 1."""

    tasks: int
    runs: int = 0
    """Of each side, over all the tasks."""
    before: float
    after: float
    low: float
    high: float
    """The interval for `after - before`."""
    confidence: float
    p_value: float
    tokens_before: float
    tokens_after: float
    """Mean tokens of a whole run, the compressor's included."""


class Measurement(Record):
    """The held-out test of a version, and what it was made with."""

    verdict: Verdict
    evidence: str
    heldout: Heldout
    prompt_only: bool = False
    """Whether it was measured with pins and projections as sentences."""
    model: str
    context_budget: int


class Listing(Record):
    """A version without its playbook, which is most of the cost of reading one."""

    model_config = ConfigDict(extra="ignore")
    format: int = Field(default=FORMAT, le=FORMAT)
    name: str
    parent: str | None = None
    created: str
    origin: str
    """What made it: `init`, `edit`, or `optimize` and the method."""
    measurement: Measurement | None = None


class Version(Listing):
    """An immutable policy, with its parent, deltas and measurement."""

    model_config = ConfigDict(extra="forbid")
    strategy: str | None = None
    context_budget: int | None = None
    """What it was made under. Format 1 did not record these."""
    deltas: tuple[Delta, ...] = ()
    feedback: tuple[Feedback, ...] = ()
    playbook: Playbook
    looks: tuple[Look, ...] = ()


class Current(Record):
    format: int = FORMAT
    version: str


class Versions:
    """The `playbook/` folder. Writers hold the workspace's lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pointer = folder / "current.json"

    def names(self) -> list[str]:
        stems = (path.stem for path in self.folder.glob("v*.json"))
        return sorted((stem for stem in stems if re.fullmatch(r"v\d+", stem)), key=lambda s: int(s[1:]))

    def current_name(self) -> str:
        return read_record(Current, self.pointer).version

    def get(self, name: str | None = None) -> Version:
        """The named version, or the current one."""
        name = self.current_name() if name in (None, "current") else f"v{str(name).lower().lstrip('v')}"
        path = self.folder / f"{name}.json"
        if not re.fullmatch(r"v\d+", name) or not path.exists():
            raise AconError(f"There is no version {name}. `acon log` lists them.")
        version = read_record(Version, path)
        if version.name != name:
            raise AconError(
                f'{path} calls itself {version.name}. Rename it back, or set its "name" to {name}.'
            )
        return version

    def listing(self, name: str) -> Listing:
        """Read a version without its playbook, which is three times as fast as `get`."""
        path = self.folder / f"{name}.json"
        with suppress(ValidationError):
            if path.stat().st_size <= MAX_TEXT_BYTES:
                found = Listing.model_validate_json(path.read_bytes())
                if found.name == name:
                    return found
        return self.get(name)

    def all(self) -> list[Version]:
        return [self.get(name) for name in self.names()]

    def add(self, policy: Policy, origin: str, **details: Any) -> Version:
        """Store a policy as the next version."""
        from acon.trajectory.redact import redact

        for entry in policy.playbook.entries:
            if (shown := redact(entry.text)) != entry.text:
                raise AconError(f'Versions go into git, and this holds a credential. Remove it: "{shown}"')
        number = max((int(name[1:]) for name in self.names()), default=0) + 1
        created = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
        details |= {"strategy": policy.strategy, "context_budget": policy.context_budget}
        version = Version(
            name=f"v{number}", created=created, origin=origin, playbook=policy.playbook, **details
        )
        write_record(self.folder / f"{version.name}.json", version)
        return version

    def promote(self, version: Version) -> None:
        """Make a version current."""
        write_record(self.pointer, Current(version=version.name))
