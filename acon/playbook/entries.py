"""The items of a playbook."""

from typing import Literal, Self

from pydantic import model_validator

from acon.files import Record, Settings, digest
from acon.trajectory.values import ValueKind

Kind = Literal["guideline", "pin", "projection"]
PinnedKind = ValueKind | Literal["result_id", "changed_file", "lone_value"]

OBSERVATIONS = "Observations"
"""Guidelines in this section steer the compression of one tool result; all others steer summaries."""
ANY_TOOL = "*"
ID_PREFIXES = {"guideline": "guide", "pin": "pin", "projection": "proj"}


class Content(Settings):
    """What an entry says, apart from its history."""

    kind: Kind = "guideline"
    section: str = ""
    text: str = ""
    """A guideline's words."""
    marker: str = "- "
    """How a guideline opens in Markdown. A person's own prompt keeps its numbers and paragraphs."""
    tool: str = ANY_TOOL
    paths: tuple[str, ...] = ()
    """JSONPaths into the tool's result: the values to pin, or the fields to keep."""
    values: PinnedKind | None = None
    """Instead of paths, a pin may name a kind of value."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.kind == "guideline" and (not self.text.strip() or self.paths or self.values):
            raise ValueError("a guideline has text, and no paths or values")
        if self.kind == "pin" and bool(self.paths) == bool(self.values):
            raise ValueError("a pin has either paths or values")
        if self.kind == "projection" and (not self.paths or self.tool == ANY_TOOL):
            raise ValueError("a projection has a tool and paths")
        return self

    @property
    def sentence(self) -> str:
        """The entry in words, for people and for summarizers that cannot run code."""
        if self.kind == "guideline":
            return self.text
        source = "any tool" if self.tool == ANY_TOOL else f"`{self.tool}`"
        fields = ", ".join(f"`{path}`" for path in self.paths if path != "$")
        if self.kind == "projection":
            return f"From results of {source}, keep only {fields}."
        if self.values:
            return {
                "result_id": f"Copy exactly the ids in structured results of {source}.",
                "changed_file": f"Name exactly each file that was changed through {source}.",
                "lone_value": f"Copy exactly any id, path or URL in a result of {source} that has few.",
            }.get(self.values, f"Copy exactly every {self.values} in calls and results of {source}.")
        return f"Copy exactly {fields or 'the whole'} {'from results' if fields else 'result'} of {source}."


class Entry(Content):
    id: str
    helpful: int = 0
    harmful: int = 0
    """Training tasks that were measured to go better, or worse, with this entry."""
    pairs: tuple[str, ...] = ()
    locked: bool = False
    """A person wrote or locked it, so no curator may change it."""

    @property
    def content(self) -> Content:
        return Content(**self.model_dump(include=set(Content.model_fields)))


class Playbook(Record):
    entries: tuple[Entry, ...] = ()

    def of_kind(self, kind: Kind) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == kind]

    def find(self, entry_id: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.id == entry_id), None)

    def new_entry(self, content: Content, *, pairs: tuple[str, ...] = (), locked: bool = False) -> Entry:
        """The id comes from the first wording, so two branches never give one id to two entries."""
        stem, name = ID_PREFIXES[content.kind], digest(content.sentence)
        free = (f"{stem}-{name[:n]}" for n in range(4, 65) if not self.find(f"{stem}-{name[:n]}"))
        return Entry(**content.model_dump(), id=next(free), pairs=pairs, locked=locked)

    @property
    def hash(self) -> str:
        """Names what the compressor will do. Counts and locks do not change it."""
        return digest([entry.content.model_dump() for entry in self.entries], 12)


def check_paths(content: Content) -> None:
    """Raises ValueError for a path that is not JSONPath."""
    if not content.paths:
        return
    import jsonpath

    for path in content.paths:
        try:
            jsonpath.compile(path, strict=True)
        except (jsonpath.JSONPathError, OverflowError, ValueError) as error:
            raise ValueError(f"{path!r} is not a JSONPath such as $.items[*].id: {error.args[0]}") from None
