"""`acon serve`."""

import os
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from acon.cli.options import open_folder
from acon.report.terminal import note, say

if TYPE_CHECKING:
    from acon.server.proxy import Proxy
    from acon.workspace.folder import Folder

MAX_SUMMARY_ATTEMPTS = 2
"""The agent is waiting. More attempts at a summarizer that hangs would outlast its client's timeout."""


def serve(
    context: typer.Context,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a key in ACON_SERVE_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 8642,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep each conversation there, for `acon collect`.")
    ] = None,
    max_request_mb: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="Refuse a request larger than this.")
    ] = 32,
) -> None:
    """Speaks OpenAI Chat Completions, and compresses each request with the current version before it goes
    to the workspace's agent model. A newly promoted version takes over at the next request.

    Examples:
      acon serve
      OPENAI_BASE_URL=http://127.0.0.1:8642/v1 ./my-agent
      acon serve --record logs/
    """
    from acon.server.proxy import KEY_VARIABLE

    stopping = threading.Event()
    proxy = start_proxy(
        open_folder(context),
        host=host,
        port=port,
        key=os.environ.get(KEY_VARIABLE, "").strip(),
        max_bytes=max_request_mb * 1_000_000,
        record=record,
        tell=note,
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    say(f"Serving {proxy.current().version} at {proxy.url}")
    stopping.wait()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    note("Finishing the requests in flight. Ctrl-C stops at once.")
    proxy.close()


def start_proxy(workspace: "Folder", **options: Any) -> "Proxy":
    """Serve a workspace's current version in front of its agent model. `options` are those of `Proxy`."""
    from acon.compress.compressor import Compressor
    from acon.models.model import Model
    from acon.rollout.keys import key_names, key_values
    from acon.server.proxy import Proxy

    config, versions = workspace.config, workspace.versions
    settings = config.model_for("compressor")
    attempts = min(settings.attempts, MAX_SUMMARY_ATTEMPTS)
    # There is no journal: it would grow for ever, and give equal requests equal answers.
    summarizer = Model(settings.model_copy(update={"attempts": attempts}))

    def compressor_for(version: str) -> Compressor:
        return Compressor(versions.get(version).playbook, summarizer, config.context_budget, config.compress)

    agent = config.model_for("agent")
    keys = key_values([*key_names(agent), *key_names(settings)])
    return Proxy(agent, versions.current_name, compressor_for, provider_keys=keys, **options)
