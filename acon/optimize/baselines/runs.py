"""Whole runs as text, which is what the published methods read."""

from collections.abc import Sequence
from typing import NamedTuple

from acon.evidence.evaluator import Baseline, TaskSample
from acon.optimize.training import Training
from acon.playbook.policy import Policy
from acon.trajectory.records import is_success


class Episode(NamedTuple):
    """One scored run."""

    sample: TaskSample
    succeeded: bool
    boundaries: int
    text: str


def first_samples(training: Training, most: int) -> list[TaskSample]:
    """Take the samples that `collect` scored first, so that the journal may already hold them."""
    return training.evaluator.samples_of(training.tasks)[:most]


def episodes(training: Training, policy: Policy | Baseline, samples: Sequence[TaskSample]) -> list[Episode]:
    """Score the samples, and give those that have a score."""
    training.scores.run([policy], samples, "Running training tasks")
    return [
        Episode(sample, is_success(outcome.score), outcome.boundaries, outcome.transcript())
        for sample, outcome in zip(samples, training.scores.outcomes(policy, samples), strict=True)
        if outcome.score is not None
    ]
