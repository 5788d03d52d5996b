"""mini-swe-agent trajectories. `exit_status` says that the agent stopped, not that it was right."""

from collections.abc import Iterator

from acon.logs.items import Row, as_text
from acon.logs.run import Run
from acon.logs.source import LogFile
from acon.logs.spellings import as_reward


def claims(row: Row) -> bool:
    return str(row.get("trajectory_format")).startswith("mini-swe-agent")


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    for number, row in enumerate(rows, 1):
        with log.guard(f"record {number}"):
            run = Run(
                task=as_text(row.get("instance_id")),
                reward=as_reward((row.get("info") or {}).get("resolved", row.get("resolved"))),
            )
            for message in row["messages"]:
                if message.get("role") != "exit":
                    run.add(message["output"] if message.get("object") == "response" else [message])
            yield run
