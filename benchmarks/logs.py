"""How fast logs are read and audited, and how time and memory grow with their size.

python -m benchmarks.logs CORPORA
"""

import argparse
import gzip
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from acon.errors import AconError
from acon.logs.read import read_logs
from acon.trajectory.redact import redact

COPIES = 10
AUDIT = "from acon.cli.app import main; main()"


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def reading(folder: Path) -> tuple[int, float]:
    """Trajectories, and megabytes per CPU second at the best of three, with redaction."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        count = sum(1 for _ in read_logs([folder]))
        seconds.append(time.process_time() - start)
    return count, megabytes(folder) / min(seconds)


def audit(folder: Path) -> str:
    """The whole command, start-up included."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", AUDIT, "audit", folder], stdout=subprocess.PIPE, text=True
    ) as run:
        first_line = run.stdout.read().partition("\n")[0]
        _, _, used = os.wait4(run.pid, 0)
    return (
        f"audit of {megabytes(folder):.0f} MB: {used.ru_utime + used.ru_stime:.1f} s CPU, "
        f"{time.perf_counter() - start:.1f} s wall, {used.ru_maxrss / 1000:.0f} MB peak. {first_line}"
    )


def copy_as_other_runs(corpora: Path, target: Path, number: int) -> None:
    """Exact copies would be recognised and skipped, so every copy words its runs a little differently."""
    for path in corpora.rglob("*"):
        if path.is_file():
            copy = target / path.relative_to(corpora)
            copy.parent.mkdir(parents=True, exist_ok=True)
            is_packed = path.suffix == ".gz"
            data = gzip.decompress(path.read_bytes()) if is_packed else path.read_bytes()
            data = re.sub(rb" (the|a|to|in|is) ", rb" \1%c " % (ord("a") + number), data)
            copy.write_bytes(gzip.compress(data, 1) if is_packed else data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    corpora = parser.parse_args().corpora
    # A child's peak memory starts from its parent's, so the audits run before this process has grown.
    print(audit(corpora))
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(COPIES):
            copy_as_other_runs(corpora, Path(scratch, str(number)), number)
        print(audit(Path(scratch)))
    redact("The patterns are compiled once.")
    for folder in [*sorted(path for path in corpora.iterdir() if path.is_dir()), corpora]:
        try:
            count, speed = reading(folder)
        except AconError:
            print(f"reading {folder.name:20} holds no format that acon reads")
            continue
        print(
            f"reading {folder.name:20} {megabytes(folder):5.1f} MB {count:4} trajectories {speed:4.0f} MB/s"
        )


if __name__ == "__main__":
    main()
