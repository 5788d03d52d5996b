"""Timing the installed command."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tests import scripted

ACON = str(Path(sys.executable).with_name("acon"))
CONCURRENCY = 32


class Timing(NamedTuple):
    seconds: float
    megabytes: float


def timed(folder, *arguments):
    began = time.perf_counter()
    process = subprocess.Popen(
        [ACON, "-C", folder, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return Timing(time.perf_counter() - began, usage.ru_maxrss / 1024)


def new_workspace(folder, server, runs):
    timed(
        folder, "init", "--model", "openai/m", "--api-base", server.url, "--context-budget", scripted.BUDGET
    )
    with (folder / "acon.toml").open("a") as config:
        config.write(f"concurrency = {CONCURRENCY}\n")
    return scripted.write_logs(folder / "logs.jsonl", runs)
