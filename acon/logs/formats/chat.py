"""Rows that hold a conversation or one model call: OpenAI, Anthropic, LangChain and tau-bench."""

from collections.abc import Iterator

from acon.logs import spellings
from acon.logs.items import Row, decoded, is_item, shape_of, tool_schemas
from acon.logs.run import Run
from acon.logs.source import LogFile
from acon.logs.spellings import by_name, text_at
from acon.logs.threads import ModelCall, join_calls

HISTORY = ("messages", "traj", "trajectory", "conversation", "history", "chat_history", "transcript", "input")
ENVELOPES = ("request", "body", "responses_create_params", "trace", "outputs", "output", "values", "inputs")
COLLECTIONS = ("results", "runs", "trajectories", "conversations", "samples", "episodes", "data")
DETAILS = ("metadata", "meta", "info")
FIELDS = ("model", "domain", "category", "difficulty", "benchmark", "dataset")


def claims(row: Row) -> bool:
    return _request(row) is not None or bool(_members(row))


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    return join_calls(_calls(rows, log))


def _calls(rows: Iterator[Row], log: LogFile) -> Iterator[ModelCall]:
    members = (member for row in rows for member in _members(row) or [row])
    for number, row in enumerate(members, 1):
        with log.guard(f"record {number}"):
            yield _call(row)


def _members(row: Row) -> list[Row]:
    """The runs of a results file."""
    for key in COLLECTIONS:
        rows = row.get(key)
        if isinstance(rows, list) and any(isinstance(r, dict) and _request(r) for r in rows[:20]):
            return rows
    return []


def _request(row: Row, depth: int = 0) -> tuple[Row, list[Row]] | None:
    """The object that holds the history, and the history."""
    for key in HISTORY:
        items = decoded(row.get(key))
        if isinstance(items, list) and len(items) == 1 and isinstance(items[0], list):
            items = items[0]
        if isinstance(items, list) and any(map(is_item, items[:3])):
            return row, items
    for key in ENVELOPES if depth < 2 else ():
        inner = decoded(row.get(key))
        if isinstance(inner, dict) and (found := _request(inner, depth + 1)):
            return found
    if isinstance(row.get("input"), str) and (depth or "response" in row) and "model" in row:
        return row, [{"role": "user", "content": row["input"]}]
    return None


def _call(row: Row) -> ModelCall:
    found = _request(row)
    if found is None:
        raise ValueError("no messages")
    request, items = found
    response = decoded(row.get("response"))
    response = response.get("body", response) if isinstance(response, dict) else {}
    reply = _reply(response)
    run = _described(row, is_call=bool(reply))
    run.source = "tau-bench" if "traj" in row else shape_of([*items, *reply])
    run.tools = tool_schemas(request.get("tools") or request.get("functions") or row.get("tools"))
    if not any(item.get("role") == "system" for item in items[:1]):
        run.say(
            "system", request.get("system") or request.get("instructions") or request.get("system_prompt")
        )
    run.add(items)
    replied = Run().add(reply).messages
    if replied and run.messages[-len(replied) :] == replied:
        replied = []
    return ModelCall(
        run, replied, str(response.get("id") or ""), str(request.get("previous_response_id") or "")
    )


def _reply(response: Row) -> list[Row]:
    if choices := response.get("choices"):
        return [{"role": "assistant", **choices[0]["message"]}]
    if isinstance(output := response.get("output"), list):
        return output
    return [response] if is_item(response) else []


def _described(row: Row, is_call: bool) -> Run:
    named = by_name(row)
    for key in DETAILS:
        if isinstance(row.get(key), dict):
            named = by_name(row[key]) | named
    task = by_name(row["task"]) if isinstance(row.get("task"), dict) else {}
    task_id = text_at(named, spellings.TASK) or text_at(task, ["id", "name"]) or text_at(named, ["task"])
    # In a log of calls, `id` and `success` are about the one call.
    reward = (
        spellings.reward_of(named) if task_id or not is_call else spellings.as_reward(named.get("reward"))
    )
    own_id = "" if is_call and reward is None else text_at(named, ["id"])
    trial = text_at(named, spellings.TRIAL)
    return Run(
        # A bare `id` may be different for each run of a task. Beside a trial number it is the task's.
        task=task_id or (own_id if trial else ""),
        name=text_at(named, spellings.SESSION if is_call else spellings.RUN),
        alias=own_id,
        trial=trial,
        reward=reward,
        compressed=bool(spellings.compressed_of(named)),
        fields={name: value for name in FIELDS if (value := text_at(task | named, [name]))},
    )
