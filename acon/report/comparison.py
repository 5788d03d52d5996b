"""Two versions side by side: for a terminal, a pull request or a program."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from acon.evidence.kinds import describe_measurement
from acon.playbook.diff import Change, Op, diff
from acon.playbook.versions import Version
from acon.report.terminal import plain, styled
from acon.report.versions import hanging, heading_of
from acon.wording import counted

SIGNS = {"added": "+", "removed": "-", "changed": "~"}
COLOURS = {"added": "green", "removed": "red", "changed": "yellow"}
BRACKETS = {"removed": "[-{}-]", "added": "{{+{}+}}"}
TAGS = {"same": "{}", "removed": "<del>{}</del>", "added": "<ins>{}</ins>"}


@dataclass(frozen=True)
class Comparison:
    before: Version
    after: Version
    current: str

    @cached_property
    def changes(self) -> list[Change]:
        return diff(self.before.playbook, self.after.playbook)

    @property
    def is_step(self) -> bool:
        """A version's scores and reasons hold only against its own parent."""
        return self.after.parent == self.before.name

    @property
    def title(self) -> str:
        ops = [change.op for change in self.changes]
        counts = ", ".join(f"{ops.count(op)} {op}" for op in SIGNS if op in ops)
        what = f"{counted(len(ops), 'entry', 'entries')} ({counts})" if ops else "no entry differs"
        return f"{self.before.name} -> {self.after.name}: {what}"

    def findings(self) -> Iterator[str]:
        name, measurement = self.after.name, self.after.measurement
        if measurement and self.is_step:
            yield describe_measurement(measurement)
        else:
            yield f"No scores: {name} was not tested against {self.before.name}. `acon eval` compares them."
            if measurement:
                yield f"Against {self.after.parent}, {name} was {describe_measurement(measurement)}"
        if name == self.current:
            yield f"{name} is current."
        else:
            unproven = "unproven and " if measurement and measurement.verdict == "unproven" else ""
            yield f"{name} is {unproven}not current: {self.current} is what `acon export` ships."

    def reason(self, change: Change) -> str:
        deltas = self.after.deltas if self.is_step else ()
        return " ".join(dict.fromkeys(delta.reason for delta in deltas if change.comes_from(delta)))


def as_terminal(comparison: Comparison) -> str:
    lines = [styled(comparison.title, bold=True)]
    for change in comparison.changes:
        about = ", ".join(filter(None, [heading_of(change.entry), *change.notes]))
        label = styled(f"{SIGNS[change.op]} {change.entry.id}", fg=COLOURS[change.op], bold=True)
        lines += ["", f"{label}  {plain(about)}".rstrip(), marked_words(change)]
        if reason := comparison.reason(change):
            lines.append(styled(hanging(f"why: {reason}"), dim=True))
    return "\n".join([*lines, "", *map(plain, comparison.findings())])


def marked_words(change: Change) -> str:
    return hanging("".join(_marked(op, text, change.op == "changed") for op, text in change.words()))


def _marked(op: Op, text: str, bracketed: bool) -> str:
    if op == "same":
        return plain(text)
    return styled(BRACKETS[op].format(text) if bracketed else text, fg=COLOURS[op])


def as_markdown(comparison: Comparison) -> str:
    lines = [f"### Guideline {comparison.title}", ""]
    lines += [f"- {finding}" for finding in comparison.findings()]
    if comparison.changes:
        lines += ["", "| Change | Entry | Section | Text | Why |", "|---|---|---|---|---|"]
    for change in comparison.changes:
        words = "".join(TAGS[op].format(_inert(text)) for op, text in change.words())
        texts = [", ".join([change.op, *change.notes]), change.entry.id, heading_of(change.entry)]
        lines.append(f"| {' | '.join([*map(_inert, texts), words, _inert(comparison.reason(change))])} |")
    return "\n".join(lines)


def _inert(text: str) -> str:
    """Text that a model wrote must not become a tag, an image, a link or a new cell."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$]|:(?=//)|(?<=www)\.", r"\\\g<0>", plain(text))
    # Code hosts find mentions after unescaping; a word joiner is what stops them.
    return escaped.replace("@", "@&#8288;").replace("\n", "<br>")


def as_data(comparison: Comparison) -> dict[str, Any]:
    measurement = comparison.after.measurement if comparison.is_step else None
    changes = [
        {
            "op": change.op,
            "id": change.entry.id,
            "kind": change.entry.kind,
            "section": change.entry.section,
            "before": change.before and change.before.sentence,
            "after": change.after and change.after.sentence,
            "notes": change.notes,
            "reason": comparison.reason(change),
        }
        for change in comparison.changes
    ]
    return {
        "before": comparison.before.name,
        "after": comparison.after.name,
        "current": comparison.current,
        "changes": changes,
        "measurement": measurement and measurement.model_dump(),
    }
