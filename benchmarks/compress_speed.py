"""What the compressor itself costs, in CPU time, on tau-bench messages joined into one long history.

python -m benchmarks.compress_speed CORPORA
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from statistics import median

from acon.report.terminal import print_table
from acon.trajectory.tokens import _counted, count_request
from tests.histories import compressor

IMPORT = "import time; t = time.process_time(); from acon import Compressor; print(time.process_time() - t)"


def milliseconds(work: Callable[[], object], repeats: int = 15) -> str:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return f"{median(times) * 1000:,.1f}"


def measure(runs: list[list[dict]], tokens: int) -> list[object]:
    history, size = runs[0][:1], 0
    for run in cycle(runs):
        history += run[1:]
        if (size := size + count_request(run[1:])) >= tokens:
            break
    roomy, tight = compressor(budget=2 * size), compressor(budget=size // 2)
    assert roomy.compress(history).status == "unchanged" and tight.compress(history).compacted
    return [
        f"{size:,}",
        f"{len(history):,}",
        milliseconds(lambda: roomy.compress(history)),
        milliseconds(lambda: (_counted.clear(), roomy.compress(history))),
        milliseconds(lambda: tight.compress(history)),
        milliseconds(lambda: compressor(budget=size // 2).compress(history), 3),
    ]


def main(corpora: Path) -> None:
    runs = [row["traj"] for row in json.loads((corpora / "tau-bench" / "airline.json").read_bytes())]
    rows = [measure(runs, tokens) for tokens in (10_000, 100_000, 1_000_000)]
    print_table(
        ["tokens", "messages", "no compaction, ms", "all unseen, ms", "resent whole, ms", "compaction, ms"],
        rows,
    )
    imports = (float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(5))
    print(f"from acon import Compressor: {median(imports):.2f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
