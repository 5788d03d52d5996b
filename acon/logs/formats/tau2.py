"""tau2-bench results. Its `tasks` hold the gold actions, and are never read."""

from collections.abc import Iterator

from acon.logs.items import Row, as_text
from acon.logs.run import Run
from acon.logs.source import LogFile
from acon.logs.spellings import as_reward


def claims(row: Row) -> bool:
    return isinstance(row.get("simulations"), list)


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    for row in rows:
        environment = (row.get("info") or {}).get("environment_info") or {}
        for number, simulation in enumerate(row["simulations"], 1):
            with log.guard(f"simulation {number}"):
                yield _run(simulation, environment)


def _run(simulation: Row, environment: Row) -> Run:
    run = Run(
        name=as_text(simulation.get("id")),
        task=as_text(simulation.get("task_id")),
        trial=as_text(simulation.get("trial")),
        reward=as_reward((simulation.get("reward_info") or {}).get("reward")),
        fields={"domain": as_text(environment["domain_name"])} if "domain_name" in environment else {},
    )
    run.say("system", simulation.get("policy") or environment.get("policy"))
    for logged in simulation["messages"]:
        for message in logged.get("tool_messages") or [logged]:
            # The simulated user has tools of its own, which the agent never sees.
            role = message["role"]
            if role == "tool" and message.get("requestor") != "user":
                run.add([{**message, "tool_call_id": message.get("id")}])
            elif role == "assistant" or (role == "user" and not message.get("tool_calls")):
                run.add([message])
    return run
