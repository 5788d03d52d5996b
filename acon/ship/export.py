"""One `export`: the text for a target, where it goes, and what the user should know about it."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from acon.errors import AconError
from acon.evidence.kinds import describe_measurement
from acon.files import write_text
from acon.playbook.presets import find_preset
from acon.playbook.render import observation_guideline
from acon.playbook.versions import Version, Versions
from acon.ship.delivery import check_replaceable, write_export
from acon.ship.targets import Target, find_target
from acon.ship.writers import check_fits, export_text
from acon.wording import counted
from acon.workspace.folder import Folder

DATA_TARGETS = ("dataset", "cases")


class Export(NamedTuple):
    """The exported text, and remarks for the user."""

    text: str
    remarks: list[str]


def export_version(folder: Folder, version: Version, to: str, output: Path | None) -> Export:
    """Export a version's playbook, under the strategy and budget that the workspace runs it with."""
    target, policy = find_target(to, also=DATA_TARGETS), folder.policy(version.playbook)
    version = version.model_copy(
        update={"strategy": policy.strategy, "context_budget": policy.context_budget}
    )
    text, remarks = _export(version, target, output, folder.versions)
    return Export(text, [*remarks, *_standing(folder, version, target)])


def export_preset(name: str, to: str, output: Path | None) -> Export:
    """Export a playbook that comes with the package, which needs no workspace."""
    if to in DATA_TARGETS:
        raise AconError(f"--to {to} exports a workspace's data, and a preset has none.")
    preset = find_preset(name)
    text, remarks = _export(preset.version, find_target(to), output, None)
    return Export(text, [*remarks, preset.record])


def _export(version: Version, target: Target, output: Path | None, versions: Versions | None) -> Export:
    check_fits(version, target)
    text = export_text(version, target)
    if output:
        write_export(output, text, target, versions)
    done = f"Wrote {output}:" if output else "This is"
    remarks = [f"{done} {version.name} (hash {version.playbook.hash}) for the target {target.name}."]
    remarks += [f"  {line}" for line in (target.where.replace("PATH", str(output or "FILE")), *target.limits)]
    return Export(text, [*remarks, *_left_out(version, target)])


def export_data(folder: Folder, version: Version, to: str, output: Path | None) -> Export | None:
    """Export training examples or held-out cases as JSON Lines. None for any other target."""
    if to not in DATA_TARGETS:
        return None
    lines, remarks = _dataset(folder, version) if to == "dataset" else _cases(folder)
    text, known = "\n".join(lines) + "\n", set(lines)
    if output:
        check_replaceable(output, lambda old: known.issuperset(old.splitlines()), "Choose another path.")
        write_text(output.resolve(), text)
    return Export(text, [remarks[0] + (f" in {output}." if output else "."), *remarks[1:]])


def _dataset(folder: Folder, version: Version) -> tuple[list[str], list[str]]:
    from acon.ship.dataset import build_dataset

    lines, counts = build_dataset(folder, version.playbook)
    left_out = "; ".join(f"{count:,} {reason}" for reason, count in counts.items())
    if not lines:
        raise AconError(
            f"No run of a training task holds a summary{f' (left out: {left_out})' if left_out else ''}. "
            "Collect logs that record their compactions, or run your agent with `acon collect --tasks`."
        )
    made = f"{counted(len(lines), 'example')} from training tasks"
    return lines, [made, *[f"Compactions left out: {left_out}."] * bool(left_out)]


def _cases(folder: Folder) -> tuple[list[str], list[str]]:
    from acon.evidence.facts.stored import heldout_cases

    if not (lines := heldout_cases(folder)):
        raise AconError("No held-out boundary has facts yet. Run `acon collect LOG...` with facts evidence.")
    return lines, [
        f"{len(lines):,} held-out boundaries",
        "They quote your logs. `acon eval --cases` reads them.",
    ]


def _left_out(version: Version, target: Target) -> Iterator[str]:
    if target.takes != "playbook":
        if count := sum(entry.kind != "guideline" for entry in version.playbook.entries):
            yield f"This target runs no code: it reads the pins and projections ({count}) as sentences."
        if observation_guideline(version.playbook):
            yield "The Observations section is left out: this target does not shorten single tool results."


def _standing(folder: Folder, version: Version, target: Target) -> Iterator[str]:
    if measurement := target.measurement_of(version):
        yield f"Against {version.parent}, {version.name} was {describe_measurement(measurement)}"
        yield from folder.measured_otherwise(version.name, measurement)
    elif version.measurement:
        advice = f' Set target = "{target.name}" in acon.toml, and `acon optimize` measures this one.'
        yield f"No score is quoted: {version.name} was measured in another form." + advice * (
            target.takes != "addendum"
        )
    current, newest = folder.versions.current_name(), folder.versions.names()[-1]
    if version.name != current:
        yield f"{version.name} is not the current version; {current} is."
    elif newest != current:
        yield f"{newest} is newer, but is not current. `acon diff` shows it."
