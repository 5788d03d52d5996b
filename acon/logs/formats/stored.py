"""acon's own trajectories, as a workspace stores them and as `acon serve` records them."""

from collections.abc import Iterator

from acon.errors import AconError
from acon.files import validate
from acon.logs.items import Row
from acon.logs.run import Run
from acon.logs.source import LogFile
from acon.trajectory.records import Trajectory


def claims(row: Row) -> bool:
    return isinstance(row.get("format"), int) and {"id", "task", "messages"} <= row.keys()


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    for number, row in enumerate(rows, 1):
        with log.guard(f"record {number}"):
            try:
                yield _run(validate(Trajectory, row, f"record {number}"))
            except AconError as error:
                log.problems.append(str(error))


def _run(stored: Trajectory) -> Run:
    run = Run(
        **stored.model_dump(include={"id", "source", "task", "reward", "compressed", "tools", "fields"})
    )
    if stored.source == "serve" and stored.task == stored.id:
        # The client named no task, so the request decides it.
        run.task = ""
    # Converting a message may join or split it, which moves the compactions after it.
    places = [0, *(len(run.add([message]).messages) for message in stored.messages)]
    for compaction in sorted(stored.compactions, key=lambda compaction: compaction.at):
        if not 0 <= compaction.kept_from <= compaction.at < len(places):
            raise ValueError("a compaction lies outside its run")
        moved = {"at": places[compaction.at], "kept_from": places[compaction.kept_from]}
        run.compactions.append(compaction.model_copy(update=moved))
    return run
