"""SWE-agent `.traj` files. `trajectory` repeats `history`, which is what the model saw."""

from collections.abc import Iterator

from acon.logs.items import Row
from acon.logs.run import Run
from acon.logs.source import LogFile


def claims(row: Row) -> bool:
    return isinstance(row.get("history"), list) and isinstance(row.get("trajectory"), list)


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    for number, row in enumerate(rows, 1):
        with log.guard(f"record {number}"):
            # The harness names each file after its instance.
            run = Run(task=log.stem if ".traj" in log.path.suffixes else "")
            for message in row["history"]:
                if not message.get("is_demo"):
                    run.add([{**message, "tool_call_id": (message.get("tool_call_ids") or [""])[0]}])
            yield run
