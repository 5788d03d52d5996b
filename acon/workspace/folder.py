"""A workspace on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from acon.errors import AconError
from acon.files import FORMAT, remove_drafts, validate, write_text
from acon.playbook.entries import Playbook
from acon.playbook.policy import Policy
from acon.playbook.versions import Measurement, Versions

if TYPE_CHECKING:
    from acon.trajectory.records import Trajectory
    from acon.workspace.config import Config
    from acon.workspace.store import Store

CONFIG = "acon.toml"


class Folder:
    """A workspace's files. Its parts are imported on first use, since `show` needs only the versions."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.data = root / "data"
        self.versions = Versions(root / "playbook")

    @classmethod
    def find(cls, start: Path) -> Self | None:
        """The workspace that holds `start`, as git finds its repository."""
        if not start.is_dir():
            raise AconError(f"{start} is not a folder. Give -C the folder that holds {CONFIG}.")
        folders = [start, *start.resolve().parents]
        return next((cls(folder) for folder in folders if (folder / CONFIG).is_file()), None)

    @classmethod
    def open(cls, start: Path) -> Self:
        if (workspace := cls.find(start)) is None:
            raise AconError(
                f"{start.resolve()} is not in a workspace. Run `acon init --model MODEL`, or use -C DIR."
            )
        return workspace

    @classmethod
    def create(cls, root: Path, settings: dict[str, Any], playbook: Playbook | None) -> Self:
        """Make a workspace. Without a playbook, the versions that the folder already holds are kept."""
        import tomli_w

        from acon.workspace.config import Config

        config = validate(Config, settings, CONFIG)
        workspace = cls(root)
        with workspace.writing():
            if (root / CONFIG).exists():
                raise AconError(f"{root.resolve()} is already a workspace. Change its settings in {CONFIG}.")
            if playbook:
                workspace.versions.promote(workspace.versions.add(_policy(playbook, config), "init"))
            write_text(root / CONFIG, tomli_w.dumps({"format": FORMAT, **settings}))
        return workspace

    @cached_property
    def config(self) -> "Config":
        from acon.workspace.config import read_config

        return read_config(self.root / CONFIG)

    def policy(self, playbook: Playbook) -> Policy:
        """Put a playbook under the strategy and budget of `acon.toml`, which is how it runs and ships."""
        return _policy(playbook, self.config)

    def measured_otherwise(self, name: str, measurement: Measurement | None) -> list[str]:
        """Warn if a version's score was measured under another model or budget than `acon.toml` names."""
        if measurement is None:
            return []
        then = measurement.model, measurement.context_budget
        now = self.config.model_for("compressor").model, self.config.context_budget
        words = "{} at a context budget of {:,}".format
        warning = (
            f"{name} was measured with {words(*then)}, and {CONFIG} now has {words(*now)}. Run `acon eval`."
        )
        return [warning] * (then != now)

    @property
    def trajectories(self) -> "Store[Trajectory]":
        from acon.trajectory.records import Trajectory
        from acon.workspace.store import Store

        return Store(self.data / "trajectories.jsonl", Trajectory)

    @cached_property
    def private(self) -> Path:
        """The folder that git ignores and other users cannot read."""
        folder = self.root / ".acon"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (folder / ".gitignore").exists():
            write_text(folder / ".gitignore", "*\n")
        return folder

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the workspace's lock, or refuse if another command does."""
        from filelock import FileLock, Timeout

        try:
            lock = FileLock(self.private / "lock").acquire(blocking=False)
        except Timeout:
            raise AconError(
                f"Another acon is changing {self.root.resolve()}. Run this again when it has finished."
            ) from None
        with lock:
            remove_drafts(self.data)
            remove_drafts(self.versions.folder)
            yield


def _policy(playbook: Playbook, config: "Config") -> Policy:
    return Policy(playbook, config.compress.strategy, config.context_budget)
