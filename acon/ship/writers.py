"""A version as the file that a target takes. Each writer escapes for its own format and nothing else."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from string import Template
from typing import Any

from acon.errors import AconError
from acon.files import FORMAT
from acon.playbook.guideline_file import write_guideline
from acon.playbook.render import history_guideline, prompt_only
from acon.playbook.versions import Version
from acon.ship.targets import Target

PLUGINS = Path(__file__).with_name("plugins")
PROMPT = Path(__file__).with_name("prompt.md")


def export_text(version: Version, target: Target) -> str:
    return WRITERS[target.writer](version, target)


def check_fits(version: Version, target: Target) -> None:
    # JavaScript counts a string in UTF-16 units, and the hook prints a newline after it.
    length = len(_prompt(version, target).encode("utf-16-le", "replace")) // 2 + 1
    if target.max_chars and length > target.max_chars:
        raise AconError(
            f"{version.name} is {length:,} characters long, and {target.name} passes at most "
            f"{target.max_chars:,} to its summarizer. Shorten it with `acon edit`."
        )


def _prompt(version: Version, target: Target, escape: Callable[[str], str] = str) -> str:
    prompt = history_guideline(prompt_only(version.playbook))
    if target.takes == "prompt":
        prompt = Template(PROMPT.read_text(encoding="utf-8").rstrip()).substitute(guideline=prompt)
    return Template(target.frame).substitute(prompt=escape(prompt))


def _stamp(version: Version, target: Target) -> str:
    return f"acon {target.name} format={FORMAT} version={version.name} hash={version.playbook.hash}"


def _json(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def _template(version: Version, target: Target) -> str:
    """For `str.format`, which fails on a lone brace only once the first compaction comes."""
    return _prompt(version, target, lambda text: text.replace("{", "{{").replace("}", "}}")) + "\n"


def _data(version: Version, target: Target) -> str:
    measurement = target.measurement_of(version)
    entries = [
        {"id": entry.id, "kind": entry.kind, **entry.content.model_dump(exclude_defaults=True)}
        for entry in version.playbook.entries
    ]
    return _json(
        {
            "format": FORMAT,
            "version": version.name,
            "hash": version.playbook.hash,
            "strategy": version.strategy,
            "context_budget": version.context_budget,
            "prompt": _prompt(version, target),
            "measurement": measurement and measurement.model_dump(),
            "entries": entries,
        }
    )


def _claude_code(version: Version, target: Target) -> str:
    # Claude Code takes ${CLAUDE_PLUGIN_ROOT} and its like for its own, so the quotes part `$` from `{`.
    quoted = shlex.quote(_prompt(version, target)).replace("${", "$''{")
    hook = {"type": "command", "command": f"printf '%s\\n' {quoted} # {_stamp(version, target)}"}
    return _json({"hooks": {"PreCompact": [{"hooks": [hook]}]}})


def _codex(version: Version, target: Target) -> str:
    import tomli_w

    setting = tomli_w.dumps({"compact_prompt": _prompt(version, target)}, multiline_strings=True)
    return f"# {_stamp(version, target)}\n{setting}"


def _anthropic(version: Version, target: Target) -> str:
    edit = {"type": "compact_20260112", "instructions": _prompt(version, target)}
    return _json({"betas": ["compact-2026-01-12"], "context_management": {"edits": [edit]}})


def _plugin(version: Version, target: Target) -> str:
    lines = _json(_prompt(version, target).split("\n")).rstrip()
    code = (PLUGINS / f"{target.name}.js").read_text(encoding="utf-8")
    return f'// {_stamp(version, target)}\nconst GUIDELINE = {lines}.join("\\n");\n\n{code}'


WRITERS: dict[str, Callable[[Version, Target], str]] = {
    "guideline_file": lambda version, _: write_guideline(
        version.playbook, version.name, version.strategy, version.context_budget
    ),
    "text": lambda version, target: _prompt(version, target) + "\n",
    "template": _template,
    "data": _data,
    "claude_code": _claude_code,
    "codex": _codex,
    "anthropic": _anthropic,
    "plugin": _plugin,
}
UNSTAMPED = ("text", "template", "anthropic")
"""All that these write goes to a model or an API, which leaves no place for the version and hash."""
