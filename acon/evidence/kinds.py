"""The kinds of evidence, weakest first, and how their scores are put in words."""

from typing import NamedTuple

from acon.errors import AconError
from acon.files import suggest
from acon.playbook.versions import Measurement
from acon.wording import counted


class Evidence(NamedTuple):
    """How one kind of evidence is measured and spoken of."""

    evaluator: str
    """Its `Evaluator` class. It is named and not imported, so that `acon log` starts at once."""
    measure: str
    needs: str
    """What a workspace must hold for it."""
    caveat: str = ""


EVIDENCE = {
    "retention": Evidence(
        "acon.evidence.retention:Retention",
        "needs retained",
        "runs that pass the context budget and use an earlier value: `acon collect LOG...`",
        "Retention is not task success: it shows only whether the values that a run used were kept.",
    ),
    "facts": Evidence(
        "acon.evidence.facts.evaluator:Facts",
        "facts kept",
        "logs that are long enough to be summarized: `acon collect LOG...`",
        "Facts kept is not task success: a model judged whether each note holds what the run relied on.",
    ),
    "replay": Evidence(
        "acon.evidence.replay:Replay",
        "actions kept",
        "logs that pass the context budget, and their model as [models] agent in acon.toml",
        "Replay is not task success: it shows whether the model still takes the recorded steps.",
    ),
    "live": Evidence(
        "acon.evidence.live:Live",
        "task success",
        "an agent to run: `acon collect --tasks FILE` with --agent or --run",
    ),
}


def check_evidence(name: str) -> None:
    """Refuse a name that is no kind of evidence."""
    if name not in EVIDENCE:
        raise AconError(f"There is no evidence {name!r}. {suggest(name, list(EVIDENCE))}")


def describe_scores(measurement: Measurement) -> str:
    heldout = measurement.heldout
    return f"{EVIDENCE[measurement.evidence].measure} {heldout.before:.1%} -> {heldout.after:.1%}"


def describe_measurement(measurement: Measurement) -> str:
    """Write one line that names the measure, its evidence and its uncertainty."""
    heldout = measurement.heldout
    tasks = counted(heldout.tasks, "held-out task")
    text = (
        f"{measurement.verdict}: {describe_scores(measurement)} on {tasks} "
        f"({100 * (heldout.after - heldout.before):+.1f} points, {100 * heldout.confidence:.3g}% interval "
        f"{100 * heldout.low:+.1f} to {100 * heldout.high:+.1f}); "
        f"tokens per run {heldout.tokens_before:,.0f} -> {heldout.tokens_after:,.0f}; "
        f"evidence: {measurement.evidence}"
    )
    return text + ("; pins and projections measured as sentences" if measurement.prompt_only else "")
