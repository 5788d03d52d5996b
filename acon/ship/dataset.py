"""Examples of history and summary, for training a compressor elsewhere."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from acon.compress.boundaries import Boundary
from acon.compress.compressor import Compressor
from acon.compress.functions import function_model
from acon.compress.note import read_note
from acon.compress.state import UNSUMMARIZED
from acon.evidence.split import read_split
from acon.files import FORMAT
from acon.models.settings import ModelSettings
from acon.playbook.entries import Playbook
from acon.trajectory.messages import Message
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_request
from acon.workspace.config import Config
from acon.workspace.folder import Folder


class Dataset(NamedTuple):
    """Examples as lines of JSON, and a count of those left out."""

    lines: list[str]
    left_out: Counter[str]
    """Compactions, by the reason."""


def build_dataset(workspace: Folder, playbook: Playbook) -> Dataset:
    """Make an example of each recorded compaction of a training task."""
    dataset, sides = Dataset([], Counter()), read_split(workspace)
    for run in workspace.trajectories:
        if not run.compactions:
            continue
        if sides.is_heldout(run.task):
            dataset.left_out["of held-out tasks"] += len(run.compactions)
            continue
        examples = list(_examples(run, playbook, workspace.config))
        if missing := len(run.compactions) - len(examples):
            dataset.left_out["with no summary, or one that the compressor would not accept"] += missing
        about = {"reward": run.reward, "task": run.task, "trajectory": run.id}
        rows = ({"format": FORMAT, "messages": messages, **about, "at": at} for at, messages in examples)
        dataset.lines.extend(map(json.dumps, rows))
    return dataset


def _examples(run: Trajectory, playbook: Playbook, config: Config) -> Iterator[tuple[int, list[Message]]]:
    """The compressor follows the run, with the recorded summaries in place of a model."""
    settings = config.compress.model_copy(update={"strategy": "summary"})
    # An agent that compacted by itself did so at its own budget, not at the workspace's.
    own_budget = count_request(run.messages[: run.compactions[0].at], run.tools)
    budget = config.context_budget if run.source == "rollout" else max(config.context_budget, own_budget)
    recorded = {
        Boundary(c.at, c.kept_from): _written(c.summary or "", settings.label) for c in run.compactions
    }
    summaries = {boundary: summary for boundary, summary in recorded.items() if summary}
    requests: list[list[Message]] = []
    summary = ""

    def recorded_summary(request: list[Message]) -> str:
        requests.append(request)
        return summary

    # An example is one request, so the history must not be read in parts.
    model = function_model(recorded_summary, ModelSettings(model="recorded", attempts=1, window=10**9))
    results = Compressor(playbook, model, budget, settings).compress_recorded(
        run.messages, run.tools, summaries
    )
    for boundary, summary in summaries.items():
        requests.clear()
        # A summary that the compressor would cut or reject teaches a model to disobey the request.
        if next(results).summary == summary and requests:
            yield boundary.at, [*requests[0], {"role": "assistant", "content": summary}]


def _written(note: str, label: str) -> str:
    """The label and pinned values of a note come from code, so a model should not learn to write them."""
    if UNSUMMARIZED in note:
        return ""
    return read_note(note)[0] if note.startswith(label) else note.strip()
