"""Tool schemas worked out from recorded calls, for logs that hold none."""

from typing import Any

from acon.trajectory.messages import ToolSchema, calls_of
from acon.trajectory.records import Trajectory

Schema = dict[str, Any]
TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
MAX_DEPTH = 6
MAX_PROPERTIES = 40


class Toolbox:
    """Infers schemas from all runs of one format, since one run's few tools would give its steps away."""

    def __init__(self) -> None:
        self._parameters: dict[str, dict[str, Schema]] = {}

    def learn(self, run: Trajectory) -> None:
        known = self._parameters.setdefault(run.source, {})
        for call in (call for message in run.messages if not run.tools for call in calls_of(message)):
            if call.tool and isinstance(call.arguments, dict):
                known[call.tool] = _widened(known.get(call.tool), call.arguments, MAX_DEPTH)

    def for_run(self, run: Trajectory) -> list[ToolSchema]:
        if run.tools or not any(map(calls_of, run.messages)):
            return run.tools
        known = sorted(self._parameters.get(run.source, {}).items())
        return [{"type": "function", "function": {"name": name, "parameters": p}} for name, p in known]


def _widened(schema: Schema | None, value: Any, depth: int) -> Schema:
    """`schema`, made to admit `value` too. None has admitted nothing yet, and `{}` admits anything."""
    kind = TYPES.get(type(value))
    earlier = kind if schema is None else schema.get("type")
    if {kind, earlier} == {"integer", "number"}:
        return {"type": "number"}
    if not kind or kind != earlier or not depth:
        return {}
    if kind == "array":
        # Providers refuse an array without `items`, so an empty one says that it has seen none.
        items = schema["items"] if schema and "minItems" not in schema else None
        for item in value:
            items = _widened(items, item, depth - 1)
        return {"type": kind, "items": {}, "minItems": 0} if items is None else {"type": kind, "items": items}
    if kind != "object":
        return {"type": kind}
    properties = dict(schema["properties"]) if schema else {}
    for name, item in value.items():
        if name in properties or len(properties) < MAX_PROPERTIES:
            properties[name] = _widened(properties.get(name), item, depth - 1)
    required = [name for name in (schema["required"] if schema else properties) if name in value]
    return {"type": kind, "properties": properties, "required": required}
