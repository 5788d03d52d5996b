"""The `gepa` package with its default settings, tuning the guideline as one component."""

from collections import Counter
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from acon.evidence.split import is_heldout
from acon.models.meter import LimitReachedError
from acon.models.reply import ModelError
from acon.optimize.published.episodes import episode_of
from acon.optimize.published.prompts import fitted
from acon.optimize.published.rewrites import as_text
from acon.playbook.entries import Entry, Playbook
from acon.trajectory.messages import text_of
from benchmarks.peers.bench import Bench

MOST_ITERATIONS = 200
LOCAL_REPLY_TOKENS = 500


class Adapter:
    propose_new_texts = None

    def __init__(self, bench: Bench) -> None:
        self._bench, self._ladder = bench, bench.ladder()
        self.starter = bench.workspace.versions.get().playbook
        self.evidence = self._ladder.levels[-1]
        self._tries: Counter[tuple[str, str]] = Counter()

    def playbook(self, candidate: dict[str, str]) -> Playbook:
        """The text as it is, with no guard, beside the starter's pins."""
        if (text := candidate["guideline"]) == as_text(self.starter) or not text.strip():
            return self.starter
        return Playbook(entries=(Entry(id="text", text=text, marker=""), *self.starter.of_kind("pin")))

    def evaluate(self, batch: list[str], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        playbook, scores, traces = self.playbook(candidate), [], []
        for task in batch:
            outcome = self.evidence.measure(playbook, task, self._tries[playbook.hash, task])
            self._tries[playbook.hash, task] += 1
            scores.append(outcome.score if outcome else 0)
            cases, compressors = self._ladder.cases.get(task, []), self._ladder.compressors
            if capture_traces:
                traces.append(outcome and episode_of(task, outcome, playbook, cases, compressors).text)
        return EvaluationBatch(scores, scores, traces if capture_traces else None)

    def make_reflective_dataset(self, _: object, batch: Any, components: list[str]) -> Any:
        texts = [text or "The run ended in an error." for text in batch.trajectories]
        runs = [
            fitted([text, *[""] * (len(texts) - 1)], self._bench.team.reflector).strip() for text in texts
        ]
        records = [
            {"Run": run, "Feedback": f"Score: {score:g}"}
            for run, score in zip(runs, batch.scores, strict=True)
        ]
        return dict.fromkeys(components, records)

    def reflect(self, prompt: str) -> str:
        model = self._bench.team.reflector
        limit = LOCAL_REPLY_TOKENS if model.settings.is_local else None
        with suppress(ModelError):
            sample = str(self._tries.total())
            return text_of(
                model.complete([{"role": "user", "content": prompt}], sample=sample, max_tokens=limit).message
            )
        return ""


def gepa_steps(bench: Bench) -> list[tuple[int, Playbook]]:
    """Our held-out tasks are its validation set. A step is each new best on that set."""
    adapter: Any = Adapter(bench)
    ledger = bench.ledger
    steps: list[tuple[int, Playbook]] = []

    def is_over(gepa_state: Any) -> bool:
        scores = gepa_state.program_full_scores_val_set
        best = adapter.playbook(gepa_state.program_candidates[scores.index(max(scores))])
        if not steps or steps[-1][1] != best:
            steps.append((ledger.tokens, best))
        return ledger.tokens >= ledger.budget or gepa_state.i >= MOST_ITERATIONS

    with suppress(LimitReachedError):
        optimize(
            {"guideline": as_text(adapter.starter)},
            trainset=[task for task in adapter.evidence.tasks if not is_heldout(task)],
            valset=[task for task in adapter.evidence.tasks if is_heldout(task)],
            adapter=adapter,
            reflection_lm=adapter.reflect,
            stop_callbacks=is_over,
            logger=SimpleNamespace(log=lambda _: None),
        )
    return steps
