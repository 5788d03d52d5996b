"""From files and folders to trajectories."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from acon.errors import AconError
from acon.logs.formats import FORMATS
from acon.logs.identity import Ids, task_of
from acon.logs.items import Row
from acon.logs.labels import Labels
from acon.logs.run import Run
from acon.logs.source import NOT_A_LOG, STDIN, LogFile, Unreadable, check_nesting, log_files
from acon.logs.spellings import is_on_scale
from acon.trajectory.messages import Message, observations, parse_json
from acon.trajectory.records import Trajectory
from acon.trajectory.redact import redact, redact_trajectory
from acon.wording import counted

MAX_REASONS = 3


class Skipped(NamedTuple):
    """A file that was not read, or was read only in part."""

    path: str
    reason: str
    """Why the file, or a part of it, was left out."""


class Reading:
    """An iterable of trajectories. Once it has been read to the end, it also says what was left out."""

    def __init__(self, paths: Sequence[Path], labels: Path | None, rewards: bool = True) -> None:
        self._paths = paths
        self._keeps_rewards = rewards
        self._labels_path = labels
        self._labels = Labels(labels) if labels else None
        self.skipped: list[Skipped] = []
        self.unmatched_labels: list[str] = []
        self.path = STDIN
        """The file that the latest trajectory came from."""
        self.names: list[str] = []
        """All that the latest trajectory may be called: its id, the log's own ids, its file and its task."""

    def __iter__(self) -> Iterator[Trajectory]:
        self.skipped = []
        ids, total = Ids(), 0
        for number, log in enumerate(self._files()):
            self.path, found = log.path, 0
            for run in _runs(log):
                with log.guard("a run"):
                    trajectory = self._finish(run, log, ids.assign(run, number))
                    if trajectory is None:
                        log.problems.append("repeats a run that was already read")
                        continue
                    found += 1
                    yield trajectory
            total += found
            if reason := _reason(log, found):
                self.skipped.append(Skipped(str(log.path), redact(reason)))
        self.unmatched_labels = self._labels.unmatched if self._labels else []
        if not total:
            raise AconError(self._nothing_found())

    def remarks(self) -> list[str]:
        """Say what was left out, once everything has been read."""
        remarks = [f"Skipped {path}: {reason}" for path, reason in self.skipped]
        if labels := self.unmatched_labels:
            remarks.append(f"{counted(len(labels), 'label')} matched no run: {', '.join(labels[:20])}")
        return remarks

    def _files(self) -> Iterator[LogFile]:
        seen = {self._labels_path.resolve()} if self._labels_path else set()
        for path in self._paths:
            for log in log_files(path):
                if (place := log.path.resolve()) not in seen:
                    seen.add(place)
                    yield log

    def _finish(self, run: Run, log: LogFile, run_id: str | None) -> Trajectory | None:
        if run_id is None:
            return None
        calls = (call["function"]["arguments"] for m in run.messages for call in m.get("tool_calls", ()))
        check_nesting([run.tools, run.fields, *(parse_json(text) for text in calls if len(text) > 1000)])
        task = task_of(run)
        self.names = [run_id, run.name, run.alias, str(log.path), log.path.name, log.stem, task]
        if self._labels:
            self._labels.apply(run, self.names)
        if not self._keeps_rewards:
            run.reward = None
        # The whole reading stops, since another run's 1 on that scale would pass for a success.
        if run.reward is not None and not is_on_scale(run.reward) and not run.id:
            raise AconError(
                f"{log.path}: run {redact(run.name or run.alias or task)!r} has a reward or score of "
                f"{run.reward:g}, but the scale must be 0 to 1, where 1 is a success. Add `max_reward` or "
                "`max_score` to each row, or give the outcomes with --labels."
            )
        return redact_trajectory(
            Trajectory(
                id=run_id,
                task=task,
                messages=_with_tool_results(run.messages),
                tools=run.tools,
                reward=run.reward,
                compactions=run.compactions,
                compressed=run.compressed or bool(run.compactions),
                source=run.source,
                fields=run.fields,
            )
        )

    def _nothing_found(self) -> str:
        lines = [f"No trajectory was found in {', '.join(map(str, self._paths[:5]))}."]
        lines += [f"  {path}: {reason}" for path, reason in self.skipped[:10]]
        if len(self.skipped) > 10:
            lines.append(f"  and {len(self.skipped) - 10:,} more files")
        lines.append('Name an agent\'s logs, or JSON Lines such as {"task_id": 1, "messages": [...]}.')
        return "\n".join(lines)


def read_logs(paths: Sequence[Path], labels: Path | None = None, *, rewards: bool = True) -> Reading:
    """The trajectories in files, folders or standard input, labelled and with credentials replaced.

    A caller that has no use for outcomes passes `rewards=False`, and then reads logs on any scale.
    """
    for path in paths:
        if path != STDIN and not path.exists():
            raise AconError(f"{path} does not exist. Name a log, a folder of logs, or - for standard input.")
    return Reading(paths, labels, rewards)


def _with_tool_results(messages: list[Message]) -> list[Message]:
    """Turn the `user` messages that answer tool calls, as Cline's do, into `tool` messages."""
    messages = list(messages)
    for position, call, text in list(observations(messages)):
        if call.id and messages[position]["role"] == "user":
            messages[position] = {"role": "tool", "content": text, "tool_call_id": call.id}
    return messages


def _runs(log: LogFile) -> Iterator[Run]:
    """Hands each stretch of rows to the format that claims it, so logs may be concatenated."""
    current = ""

    def format_of(row: Row) -> str:
        nonlocal current
        current = next((name for name, reader in FORMATS.items() if reader.claims(row)), current)
        return current

    try:
        for name, rows in groupby(_until_unreadable(log), format_of):
            if not name:
                continue
            with log.guard(f"the {name} log"):
                for run in FORMATS[name].read(rows, log):
                    run.source = run.source or name
                    if run.messages:
                        yield run
                    else:
                        log.problems.append("a run holds no messages")
    except Unreadable as error:
        log.problems.append(str(error))
    except MemoryError:
        log.problems.append("too large for the memory that is free. Split it")


def _until_unreadable(log: LogFile) -> Iterator[Row]:
    """A file that is cut short still gives the session up to that point."""
    try:
        yield from log.rows()
    except Unreadable as error:
        log.problems.append(str(error))


def _reason(log: LogFile, found: int) -> str:
    reasons = list(dict.fromkeys(log.problems))
    if lines := log.bad_lines:
        more = f" and {len(lines) - 1:,} more are" if len(lines) > 1 else " is"
        reasons.insert(0, f"line {lines[0]}{more} not valid JSON")
    if not reasons:
        return "" if found else NOT_A_LOG
    if len(reasons) > MAX_REASONS:
        reasons[MAX_REASONS:] = [f"{len(reasons) - MAX_REASONS:,} more problems"]
    return f"{'in part: ' if found else ''}{'; '.join(reasons)}"
