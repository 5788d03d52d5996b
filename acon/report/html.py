"""Self-contained pages: one file, no script, no network. Templates extend `templates/base.html`."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from acon.report.terminal import plain
from acon.wording import counted


def render_page(template: str, **data: Any) -> str:
    """Every value is escaped, and its control characters are spelled out."""
    return _environment().get_template(template).render(data)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("acon.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # What a macro returns is markup already, and is a subclass of `str`.
        finalize=lambda value: plain(value) if type(value) is str else value,
    )
    environment.filters.update(counted=counted, number="{:,}".format)
    return environment
