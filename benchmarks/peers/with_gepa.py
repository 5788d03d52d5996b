"""The `gepa` package with its default settings, tuning the guideline as one component."""

from contextlib import suppress
from types import SimpleNamespace

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from acon.evidence.score_cache import ScoreCache
from acon.evidence.split import read_split
from acon.models.meter import LimitReachedError
from acon.optimize.baselines.prompts import fitted
from acon.optimize.baselines.rewrites import as_text
from acon.playbook.entries import Entry, Playbook
from acon.trajectory.messages import text_of
from benchmarks.peers.bench import Step

MOST_ITERATIONS = 200


class Adapter:
    propose_new_texts = None

    def __init__(self, bench, evaluator):
        self._folder, self._scores, self._model = (
            bench.folder,
            ScoreCache(evaluator),
            evaluator.session.models.reflector,
        )
        self.starter = bench.versions.get().playbook

    def playbook(self, candidate):
        """The text as it is, with no validation, beside the starter's pins."""
        if (text := candidate["guideline"]) == as_text(self.starter) or not text.strip():
            return self.starter
        return Playbook(entries=(Entry(id="text", text=text, marker=""), *self.starter.of_kind("pin")))

    def evaluate(self, batch, candidate, capture_traces=False):
        policy = self._folder.policy(self.playbook(candidate))
        self._scores.run([policy], batch, "")
        outcomes = self._scores.outcomes(policy, batch)
        # A boundary with no facts has nothing to lose, under any guideline.
        scores = [float(not one.error) if one.score is None else one.score for one in outcomes]
        return EvaluationBatch(
            scores, scores, [one.transcript() for one in outcomes] if capture_traces else None
        )

    def make_reflective_dataset(self, _, batch, components):
        shares = [""] * (len(batch.trajectories) - 1)
        runs = [fitted([text, *shares], self._model).strip() for text in batch.trajectories]
        records = [
            {"Run": run, "Feedback": f"Score: {score:g}"}
            for run, score in zip(runs, batch.scores, strict=True)
        ]
        return dict.fromkeys(components, records)

    def reflect(self, prompt):
        reply = self._model.complete([{"role": "user", "content": prompt}], sample=str(len(self._scores)))
        return text_of(reply.message)


def gepa_steps(bench):
    """Our held-out tasks are its validation set. A step is each new best on that set."""
    ledger, split, steps = bench.ledger, read_split(bench.folder), []

    def is_over(gepa_state):
        scores = gepa_state.program_full_scores_val_set
        best = adapter.playbook(gepa_state.program_candidates[scores.index(max(scores))])
        if best != (steps[-1].playbook if steps else adapter.starter):
            steps.append(Step(ledger.tokens, best))
        return ledger.tokens >= ledger.budget or gepa_state.i >= MOST_ITERATIONS

    with bench.evaluator() as evaluator, suppress(LimitReachedError):
        adapter = Adapter(bench, evaluator)
        optimize(
            {"guideline": as_text(adapter.starter)},
            trainset=evaluator.samples_of(split.training_of(evaluator.samples)),
            valset=evaluator.samples_of(split.heldout_of(evaluator.samples)),
            adapter=adapter,
            reflection_lm=adapter.reflect,
            stop_callbacks=is_over,
            logger=SimpleNamespace(log=lambda _: None),
        )
    return steps
