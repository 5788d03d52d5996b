"""Every step of every tau-bench and mini-swe-agent run under every strategy, with a scripted summarizer.

python -m benchmarks.compress_validity CORPORA
"""

import copy
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from acon.compress.settings import CompressSettings
from acon.compress.strategies import STRATEGIES
from acon.compress.text import OMITTED
from acon.compress.tool_results import MASKED, SHORTENED
from acon.logs.read import read_logs
from acon.trajectory.tokens import count_request
from tests.histories import Writer, compressor, is_valid

LABEL = CompressSettings().label
HISTORY_TOKENS = {"tau-bench": 1500, "mini-swe-agent": 4000}
COUNTS = (
    "requests",
    "compactions",
    "failed",
    "over budget",
    "invalid",
    "misquoted",
    "input changed",
    "prefix broken",
)


def is_misquoted(message: dict, run: list) -> bool:
    """Whether a `user` message is neither the run's own, nor a note, nor marked as cut or masked."""
    is_made = message["role"] == "user" and message not in run
    return (
        is_made
        and not message["content"].startswith((LABEL, MASKED, SHORTENED))
        and OMITTED not in message["content"]
    )


def check(messages: list, budget: int, strategy: str, archive: str, is_down: bool) -> Counter[str]:
    found: Counter[str] = Counter()
    shared = compressor(
        Writer(ConnectionError()) if is_down else None, budget, strategy=strategy, archive=archive
    )
    original, context, seen = copy.deepcopy(messages), [], 0
    for at in (at for at, message in enumerate(messages) if message["role"] == "assistant"):
        result = shared.compress([*context, *messages[seen:at]])
        found["requests"] += 1
        found["compactions"] += result.compacted
        found["failed"] += result.status == "failed"
        found["misquoted"] += sum(is_misquoted(message, messages) for message in result.messages)
        found["invalid"] += not is_valid(result.messages)
        found["over budget"] += count_request(result.messages) > budget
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
    for strategy, is_down in [*((name, False) for name in STRATEGIES), ("summary", True)]:
        with TemporaryDirectory() as archive:
            found = sum((check(*run, strategy, archive, is_down) for run in runs), Counter[str]())
        label = f"{strategy}, summarizer down" if is_down else strategy
        print(f"{label}: {', '.join(f'{found[name]:,} {name}' for name in COUNTS)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
