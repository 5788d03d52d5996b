"""Every step of every tau-bench and mini-swe-agent run under every strategy, with a scripted summarizer.

python -m benchmarks.compress_validity CORPORA
"""

import copy
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from acon.compress.strategies import STRATEGIES
from acon.logs.read import read_logs
from acon.trajectory.tokens import count_request
from tests.histories import compressor, is_valid

HISTORY_TOKENS = {"tau-bench": 1500, "mini-swe-agent": 4000}
COUNTS = ("requests", "compactions", "not ok", "invalid", "silently over", "input changed", "prefix broken")


def check(messages: list, budget: int, strategy: str, archive: str) -> Counter[str]:
    found: Counter[str] = Counter()
    shared = compressor(budget=budget, strategy=strategy, archive=archive)
    original, context, seen = copy.deepcopy(messages), [], 0
    for at in (at for at, message in enumerate(messages) if message["role"] == "assistant"):
        result = shared.compress([*context, *messages[seen:at]])
        found["requests"] += 1
        found["compactions"] += result.compacted
        found["not ok"] += not result.ok
        found["invalid"] += not is_valid(result.messages)
        found["silently over"] += result.ok and count_request(result.messages) > budget
        found["prefix broken"] += not result.compacted and result.messages[: len(context)] != context
        context, seen = result.messages, at
    found["input changed"] += messages != original
    return found


def main(corpora: Path) -> None:
    runs = [
        (run.messages, count_request(run.messages[:2]) + tokens)
        for name, tokens in HISTORY_TOKENS.items()
        for run in read_logs([corpora / name])
    ]
    print(f"{len(runs)} runs")
    for strategy in STRATEGIES:
        with TemporaryDirectory() as archive:
            found = sum((check(*run, strategy, archive) for run in runs), Counter[str]())
        print(f"{strategy}: {', '.join(f'{found[name]:,} {name}' for name in COUNTS)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
