"""How well the finder lists facts, and how repeatably the judge scores notes.

    python -m benchmarks.facts CASES --model MODEL [--api-base URL]

CASES is a gzipped JSON Lines file, or the corpora folder that has `cases/facts.jsonl.gz` beside it. Each line
holds a run's `messages`, a boundary (`kept_from`, `at`), model-labelled `facts` and a `starter_note`.

- recall: the share of the given facts that the finder's facts cover, as matched by a model.
- precision: the share of the finder's facts that a model, reading the run, labels as real.
- given_precision: the same for the given facts, which shows how far both targets can be met at once.
- agreement: the share of the finder's facts on which two judgings of the starter's note agree.

Each role can have its own model. Where equal requests get equal replies, name two different judges.
"""

import argparse
import gzip
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import BaseModel, create_model
from scipy.stats import binomtest

from acon.evidence.facts.controls import check_judge
from acon.evidence.facts.finder import find_facts, finder_tokens, numbered
from acon.evidence.facts.judge import judge_note
from acon.evidence.facts.prompting import ask, request, tagged
from acon.evidence.facts.records import Fact, Findings, Judgment, kept_share
from acon.models.model import Model
from acon.models.settings import ModelSettings
from acon.parallel import parallel_map
from acon.trajectory.messages import Message

ROLES = ("matcher", "labeller", "judge", "second_judge")
WORKERS = 96
STEPS_AFTER_LAST_USE = 2

REPLY = """
Reply with one JSON object and nothing else, with a key for each number in <facts>:
{"1": {"reason": "at most 20 words", "answer": true}, "2": {"reason": "...", "answer": false}}"""
MATCH = """Two lists of facts were drawn from one run of an agent. For each numbered fact in <facts>, say \
whether the list in <note> has it too: whether one of its items, or several together, give the main point of \
the fact, in any words. A side detail may be absent. To be about the same file or function is not enough."""
LABEL = """You get one run of an agent, as numbered messages. The agent was about to lose <removed>, and to \
keep <opening> and <recent>. <later> is what it did next. Check each numbered fact in <facts> against the \
run, and answer true only if all of these hold:
- <removed> shows that it is true.
- A step in <later> relied on it, or looked it up again.
- The agent could not have had what that step needed from <opening>, <recent> or common knowledge, nor, \
unless it looked it up again, from an earlier message of <later>."""


class Label(BaseModel):
    """A model's answer about one fact."""

    reason: str
    answer: bool


@dataclass
class Case:
    """One run with a boundary, the facts given for it, and the starter's note."""

    task_id: str
    messages: list[Message]
    kept_from: int
    at: int
    facts: list[dict[str, Any]]
    starter_note: str

    @property
    def given(self) -> Findings:
        """The given facts, in the form that the finder's have."""
        parts = ("source", "quote", "used_at", "use", "harm")
        facts = [Fact(text=f["fact"], kind="other", **{part: f[part] for part in parts}) for f in self.facts]
        return Findings(facts=facts)

    @property
    def boundary(self) -> tuple[int, int, int, int]:
        """The span runs from the first reply, and the later steps to the end of the run."""
        start = next(n for n, message in enumerate(self.messages) if message["role"] == "assistant")
        return start, self.kept_from, self.at, len(self.messages)


def read_cases(path: Path) -> list[Case]:
    """The cases in a file, or beside a corpora folder."""
    file = path.resolve().parent / "cases" / "facts.jsonl.gz" if path.is_dir() else path
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        return [Case(**json.loads(line)) for line in lines]


def labels(model: Model, instructions: str, facts: Sequence[str], **sections: str) -> list[Label]:
    """The model's answer about each fact."""
    if not facts:
        return []
    fields: dict[str, Any] = {str(n): (Label, ...) for n in range(1, len(facts) + 1)}
    listed = "\n".join(f"{n}. {fact}" for n, fact in enumerate(facts, 1))
    messages = request(instructions + REPLY, tagged(**sections, facts=listed))
    return [label for _, label in ask(model, messages, create_model("Labels", **fields))]


def match(case: Case, findings: Findings, model: Model) -> list[Label]:
    """For each given fact, whether the finder found it."""
    found = "\n".join(f"- {fact.text}" for fact in findings.facts)
    return labels(model, MATCH, [fact["fact"] for fact in case.facts], note=found)


def label(case: Case, findings: Findings, model: Model) -> list[Label]:
    """For each found fact, whether it is real. The labeller reads the run unclipped."""
    start, kept_from, at, end = case.boundary
    until = min(end, max((fact.used_at for fact in findings.facts), default=at) + 2 * STEPS_AFTER_LAST_USE)
    ranges = {
        "opening": (0, start),
        "removed": (start, kept_from),
        "recent": (kept_from, at),
        "later": (at, until),
    }
    run = {name: "\n".join(numbered(case.messages, range(*ends)).values()) for name, ends in ranges.items()}
    facts = [
        f"{fact.text} (said to be learned at {fact.source} and needed at {fact.used_at})"
        for fact in findings.facts
    ]
    return labels(model, LABEL, facts, **run)


def share(answers: Sequence[bool]) -> dict[str, Any]:
    """The share that is true, with a 95% interval that treats the answers as independent."""
    if not answers:
        return {"share": None, "of": 0}
    interval = binomtest(sum(answers), len(answers)).proportion_ci(method="wilson")
    return {
        "share": round(sum(answers) / len(answers), 3),
        "of": len(answers),
        "interval": [round(float(end), 3) for end in interval],
    }


def measure(cases: Sequence[Case], finder: Model, models: dict[str, Model]) -> dict[str, Any]:
    """The figures, followed by the facts and claims behind each shortfall."""
    found = parallel_map(lambda case: find_facts(case.messages, *case.boundary, finder), cases, WORKERS)
    roles: list[Callable[[Case, Findings], Any]] = [
        partial(match, model=models["matcher"]),
        partial(label, model=models["labeller"]),
        lambda case, _: label(case, case.given, models["labeller"]),
        lambda case, findings: judge_note(findings, case.starter_note, models["judge"], "first"),
        lambda case, findings: judge_note(findings, case.starter_note, models["second_judge"], "second"),
    ]
    # All of the remaining calls are independent, so they go out together.
    jobs = [
        partial(role, case, findings) for role in roles for case, findings in zip(cases, found, strict=True)
    ]
    *answers, problem = parallel_map(
        lambda job: job(), [*jobs, partial(check_judge, models["judge"])], WORKERS
    )
    matches, reals, given_reals, first, second = (
        answers[n : n + len(cases)] for n in range(0, len(answers), len(cases))
    )
    given = list(zip((f["fact"] for c in cases for f in c.facts), chain(*matches), strict=True))
    facts = list(zip((fact for findings in found for fact in findings.facts), chain(*reals), strict=True))
    return {
        "runs": len(cases),
        "recall": share([label.answer for _, label in given]),
        "precision": share([label.answer for _, label in facts]),
        "given_precision": share([label.answer for label in chain(*given_reals)]),
        "agreement": share([a == b for a, b in zip(_verdicts(first), _verdicts(second), strict=True)]),
        "controls": problem or "passed",
        "starter_kept": [round(kept_share(*judgments), 3) for judgments in (first, second)],
        "finder_tokens": sum(finder_tokens(case.messages, *case.boundary) for case in cases),
        "kinds": Counter(fact.kind for fact, _ in facts),
        "not_found": [f"{text} ({label.reason})" for text, label in given if not label.answer],
        "not_real": [f"{fact.text} ({label.reason})" for fact, label in facts if not label.answer],
        "called_invented": [claim for judgment in [*first, *second] for claim in judgment.invented],
    }


def _verdicts(judgments: Sequence[Judgment]) -> list[str]:
    return [verdict for judgment in judgments for verdict in judgment.verdicts]


def main(argv: Sequence[str] | None = None) -> None:
    """Run the benchmark and print its result as JSON."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--model", required=True, help="the finder, and any role that is not named")
    for role in ROLES:
        parser.add_argument(f"--{role.replace('_', '-')}", metavar="MODEL")
    parser.add_argument("--api-base")
    parser.add_argument("--timeout", type=float, default=3600, help="seconds allowed for one call")
    arguments = parser.parse_args(argv)

    def model(name: str | None) -> Model:
        return Model(
            ModelSettings(
                model=name or arguments.model, api_base=arguments.api_base, timeout=arguments.timeout
            )
        )

    models = {role: model(getattr(arguments, role)) for role in ROLES}
    print(json.dumps(measure(read_cases(arguments.cases), model(None), models), indent=2))


if __name__ == "__main__":
    main()
