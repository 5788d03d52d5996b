"""Every strategy, and LangChain's middleware, on recorded tau-bench runs under the starter playbook.

python -m benchmarks.compress_strategies CORPORA --model MODEL --runs 4 --journal FILE
python -m benchmarks.compress_strategies CORPORA          # all runs, and only what needs no model
"""

import argparse
import json
import random
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from acon.compress.compressor import Compressor
from acon.compress.settings import CompressSettings
from acon.evidence.needs import Need, find_needs, lost_needs
from acon.models.journal import Journal
from acon.models.model import Model
from acon.models.reply import Reply
from acon.models.settings import ModelSettings
from acon.playbook.guideline_file import STARTER, read_guideline
from acon.report.terminal import print_table
from acon.trajectory.messages import Message
from acon.trajectory.tokens import count_request

HISTORY_TOKENS = 1500
# LangChain sets no limit, and a small model writes on until it meets one.
LANGCHAIN_REPLY_TOKENS = 300
Run = list[Message]
Context = Callable[[Run], Run]


def budget_of(run: Run) -> int:
    return count_request(run[:1]) + HISTORY_TOKENS


def needs_of(run: Run) -> dict[int, list[Need]]:
    """For each request, the earlier values that its reply used, once the full context is over the budget."""
    steps = [at for at, message in enumerate(run) if message["role"] == "assistant"]
    return {
        at: find_needs(run, [], at, at, at + 1) if count_request(run[:at]) > budget_of(run) else []
        for at in steps
    }


def context_for(name: str, run: Run, model: Model | None, archive: Path, replies: list[Reply]) -> Context:
    if name == "full context":
        return lambda history: history
    if name == "LangChain":
        from benchmarks.compress_langchain import LangChainContext

        def ask(messages: Run) -> Reply:
            assert model
            limit = LANGCHAIN_REPLY_TOKENS if model.settings.is_local else None
            replies.append(model.complete(messages, max_tokens=limit))
            return replies[-1]

        return LangChainContext(ask, budget_of(run))
    settings = CompressSettings(strategy=name, archive=archive)
    compressor = Compressor(read_guideline(STARTER), model, budget_of(run), settings)

    def compress(history: Run) -> Run:
        result = compressor.compress(history)
        replies.extend(result.replies)
        return result.messages

    return compress


def measure(name: str, runs: list[Run], model: Model | None, archive: Path) -> list[object]:
    replies: list[Reply] = []
    needs = lost = over = 0
    sizes = []
    for run in runs:
        context_at = context_for(name, run, model, archive, replies)
        sizes.append([])
        for at, needed in needs_of(run).items():
            context = context_at(run[:at])
            sizes[-1].append(count_request(context))
            needs, lost = needs + len(needed), lost + len(lost_needs(needed, context))
            over += sizes[-1][-1] > budget_of(run)
    total = (sum(map(sum, sizes)) + sum(reply.tokens for reply in replies)) / len(runs)
    return [
        name,
        f"{needs - lost}/{needs} ({1 - lost / needs:.0%})",
        f"{fmean(map(max, sizes)):,.0f}",
        f"{total:,.0f}",
        f"{over}/{sum(map(len, sizes))}",
        len(replies),
        sum(reply.finish == "length" for reply in replies),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--runs", type=int, help="a seeded sample of the runs that have needs")
    parser.add_argument("--journal", type=Path, help="lets a stopped benchmark go on")
    arguments = parser.parse_args()
    files = [arguments.corpora / "tau-bench" / f"{domain}.json" for domain in ("airline", "retail")]
    runs = [row["traj"] for file in files for row in json.loads(file.read_bytes())]
    runs = [run for run in runs if any(needs_of(run).values())]
    runs = random.Random(0).sample(runs, arguments.runs) if arguments.runs else runs
    names, model = ["full context", "window", "mask", "offload"], None
    if arguments.model:
        names += ["summary", "hybrid", "LangChain"]
        model = Model(ModelSettings(model=arguments.model), journal=Journal(arguments.journal or ":memory:"))
    with TemporaryDirectory() as archive:
        rows = [measure(name, runs, model, Path(archive)) for name in names]
    print(f"{len(runs)} runs, {HISTORY_TOKENS:,} tokens for history")
    print_table(["", "needs retained", "peak", "total", "over budget", "model calls", "cut off"], rows)


if __name__ == "__main__":
    main()
