"""What earlier `optimize` commands tried against a parent."""

from collections.abc import Sequence
from dataclasses import replace

from acon.optimize.gate import Gate
from acon.playbook.deltas import Delta
from acon.playbook.entries import Playbook
from acon.playbook.versions import Version

MAX_REJECTED_SHOWN = 12
PROMISING_P_VALUE = 0.25
"""A candidate that came this close is tested again when there are more tasks, before any new search."""


class Attempts:
    """The versions that `optimize` made from one parent, and that did not become current."""

    def __init__(self, versions: Sequence[Version], parent: Version) -> None:
        self.siblings = [v for v in versions if v.parent == parent.name and v.origin.startswith("optimize")]
        self.failed = [version for version in self.siblings if not passed(version)]

    @property
    def rejected(self) -> list[Delta]:
        """The deltas of candidates that were tested and were no better."""
        useless = (v for v in self.failed if v.measurement and _gain(v) <= 0)
        return [delta for version in useless for delta in version.deltas][-MAX_REJECTED_SHOWN:]

    def promising(self, origin: str) -> Version | None:
        """Give the latest candidate of that origin, if it is untested, or was ahead and nearly passed."""
        if last := next((version for version in reversed(self.failed) if version.origin == origin), None):
            measured = last.measurement
            if not measured or (_gain(last) > 0 and measured.heldout.p_value <= PROMISING_P_VALUE):
                return last
        return None

    def gate_for(self, playbook: Playbook | None, gate: Gate) -> Gate:
        """Give the gate with what this playbook, or a new one, has left of the error rate."""
        tested = [version for version in self.failed if version.measurement]
        # A format-1 test stored no looks, so it cannot be continued.
        names = [version.playbook.hash if version.looks else version.name for version in tested]
        order, own = list(dict.fromkeys(names)), playbook and playbook.hash
        tests = [version for version, name in zip(tested, names, strict=True) if name == own]
        return replace(
            gate,
            other_candidates=order.index(own) if own in order else len(order),
            earlier_tests=len(tests),
            earlier_looks=tests[-1].looks if tests else (),
        )

    def already_tested(self, playbook: Playbook, gate: Gate) -> Version | None:
        """Give the version that tested this playbook, unless a new test could tell more."""
        for version in reversed(self.failed):
            if (measured := version.measurement) and version.playbook.hash == playbook.hash:
                is_alike = measured.evidence == gate.scores.evaluator.evidence
                has_more = _gain(version) > 0 and measured.heldout.runs < len(gate.samples)
                return version if is_alike and not has_more else None
        return None


def passed(version: Version) -> bool:
    """Whether a version passed the gate."""
    return version.measurement is not None and version.measurement.verdict != "unproven"


def _gain(version: Version) -> float:
    measured = version.measurement
    return measured.heldout.after - measured.heldout.before if measured else 0
