"""What earlier `optimize` commands tried against a parent."""

from collections.abc import Sequence

from acon.optimize.lab import Candidate
from acon.playbook.deltas import Delta
from acon.playbook.entries import Playbook
from acon.playbook.versions import Level, Measurement, Version

MAX_REJECTED_SHOWN = 12


class Attempts:
    def __init__(self, versions: Sequence[Version], parent: Version) -> None:
        self._siblings = [version for version in versions if version.parent == parent.name]
        self.failed = [v for v in self._siblings if v.origin.startswith("optimize") and not passed(v)]
        self.failed_tests = sum(version.measurement is not None for version in self.failed)
        of_other_parents = sum(v.measurement is not None and v.parent != parent.name for v in versions)
        self.earlier_tests = self.failed_tests + of_other_parents

    @property
    def rejected(self) -> list[Delta]:
        useless = (version for version in self.failed if version.measurement and _gain(version) <= 0)
        return [delta for version in useless for delta in version.deltas][-MAX_REJECTED_SHOWN:]

    @property
    def promising(self) -> Candidate | None:
        last = self.failed[-1] if self.failed else None
        if last and last.origin == "optimize delta" and (_gain(last) > 0 or not last.measurement):
            return Candidate(last.playbook, last.deltas, last.feedback)
        return None

    def tested(self, playbook: Playbook, level: Level, runs: int) -> Version | None:
        """The version that is this playbook, unless it was ahead in a test of fewer `runs`."""
        for version in self.failed:
            if (measured := version.measurement) and measured.evidence == level:
                deserves_another = _gain(version) > 0 and measured.heldout.runs < runs
                if version.playbook.hash == playbook.hash and not deserves_another:
                    return version
        return None

    def recorded(self, playbook: Playbook, measurement: Measurement | None) -> Version | None:
        """A command killed between writing a version and promoting it finds that version here."""
        same = (v for v in self._siblings if (v.playbook, v.measurement) == (playbook, measurement))
        return next(same, None)


def passed(version: Version) -> bool:
    return version.measurement is not None and version.measurement.verdict != "unproven"


def _gain(version: Version) -> float:
    measured = version.measurement
    return measured.heldout.after - measured.heldout.before if measured else 0
