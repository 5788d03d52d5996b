"""Facts: does the note hold the facts and exact values that the run relied on, and nothing false?"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from acon.compress.context import GAP
from acon.errors import AconError
from acon.evidence.evaluator import Baseline, Evaluator, Outcome, Spend
from acon.evidence.facts.cases import FactCase, Span, logged_spans, tuning_spans
from acon.evidence.facts.controls import check_judge
from acon.evidence.facts.finder import find_facts, finder_tokens
from acon.evidence.facts.judge import judge_note
from acon.evidence.facts.records import Judgment, Verdict, score
from acon.evidence.facts.stored import StoredFacts, facts_store, read_cases
from acon.evidence.needs import Need, NeedFinder, lost_needs
from acon.evidence.pairs import Pair, Side
from acon.evidence.recorded import FIRST_SAMPLE, checked, sample_by_task, transcript
from acon.files import digest
from acon.models.meter import LimitReachedError
from acon.models.reply import CallError
from acon.models.usage import Usage
from acon.playbook.policy import Policy
from acon.trajectory.messages import Message, render
from acon.trajectory.records import Trajectory
from acon.trajectory.tokens import count_request
from acon.workspace.session import Session

MOST_VALUE_SHARE = 0.25
"""Where there are facts, exact values make up at most this share of a score, however many there are."""
PROMPT_TOKENS = 2500
"""About what the guideline, the judge's instructions, the facts and the verdicts add to one scoring."""
FINDINGS_TOKENS = 1000


class Facts(Evaluator):
    """A sample is one boundary. Each is summarized by itself, so that all can be scored side by side."""

    evidence = "facts"
    enough_samples = 48

    def __init__(self, session: Session, cases: Iterable[FactCase] = ()) -> None:
        """Score the given `cases`, or else boundaries in the session's runs."""
        super().__init__(session)
        self._cases = {case.id: case for case in cases}
        self._store = facts_store(session.folder)
        self._findings = {stored.id: stored.findings for stored in self._store}
        self._new: dict[str, StoredFacts] = {}
        self._spans: dict[str, Span] = {}
        self._need_finder = cache(self._new_need_finder)
        session.closing.callback(lambda: self._store.put(self._new[key] for key in sorted(self._new)))
        for case in self._cases.values():
            self.samples.setdefault(case.task, []).append(case.id)
        if not self._cases:
            self._choose_spans()

    def evaluate(self, policy: Policy | Baseline, task: str, sample: str) -> Outcome:
        case = self.case(sample)
        if not case.findings.facts and not case.needs:
            return Outcome()
        note, tokens, usage = self._note(policy, case)
        requests = [count_request(case.messages), *[tokens] * case.later_requests]
        outcome = Outcome(score=1, usage=usage + Usage(input=sum(requests), cost=None), requests=requests)
        if policy is Baseline.FULL_CONTEXT:
            return replace(outcome, transcript=partial(transcript, case.messages, {}))
        lost = lost_needs(case.needs, [{"role": "user", "content": note}])
        judgment = Judgment(verdicts=[])
        if case.findings.facts:
            judgment = judge_note(case.findings, note, self.session.models.judge)
        pair = _pair(case, policy.hash if isinstance(policy, Policy) else "", note, judgment, lost)
        value = _score(case, judgment, lost)
        return replace(
            outcome,
            score=value,
            pairs=lambda: [pair] if value < 1 else [],
            transcript=lambda: f"{transcript(case.messages, {len(case.messages): note})}\n{_verdicts(pair)}",
            boundaries=1,
        )

    def case(self, sample: str) -> FactCase:
        """Give a boundary's case, finding its facts if they are not stored yet. Raises ModelError."""
        if sample not in self._cases:
            span = self._spans[sample]
            if (findings := self._findings.get(sample)) is None:
                findings = find_facts(*_place(span), self.session.models.judge)
                self._new[sample] = StoredFacts(
                    id=sample, task=span.run.task, trajectory=span.run.id, at=span.at, findings=findings
                )
            self._cases[sample] = span.as_case(findings, self._need_finder(span.run.id))
        return self._cases[sample]

    def estimate(self, task: str, sample: str) -> Spend:
        known = self._spans.get(sample) or self._cases[sample]
        if sample in self._findings or sample in self._cases:
            case = self.case(sample)
            if not case.findings.facts and not case.needs:
                return Spend()
        span = known.tokens if isinstance(known, Span) else count_request(known.span)
        # The note is written once and read once.
        return Spend(2, span * (1 + 2 * known.note_share) + PROMPT_TOKENS)

    def estimate_setup(self, task: str, sample: str) -> Spend:
        if sample in self._findings or sample in self._cases:
            return Spend()
        window = self.session.models.judge.settings.context_window
        return Spend(1, finder_tokens(*_place(self._spans[sample]), window) + FINDINGS_TOKENS)

    def check(self) -> str | None:
        judge = self.session.models.judge
        try:
            mistake = check_judge(judge)
        except LimitReachedError:
            # A dry run may call no model, so it knows only what an earlier command found.
            if self.session.is_dry_run:
                return None
            raise
        except CallError as error:
            if self.session.config.models.judge:
                raise
            mistake = str(error).partition("\n")[0]
        return mistake and (
            f"{judge.settings.model} failed the judge's known-answer controls ({mistake.rstrip('.')}). "
            "Name a stronger model as [models] judge in acon.toml."
        )

    def _choose_spans(self) -> None:
        config = self.session.config
        logged: dict[str, list[Span]] = {}

        def spans_of(run: Trajectory) -> list[Span]:
            if run.source == "rollout" and run.compressed:
                return []
            own = logged_spans(run, config)
            if len(logged) < config.collect.tasks and own:
                logged.setdefault(run.task, []).extend(own)
            return tuning_spans(run, config) or own

        chosen = sample_by_task(
            self.session.trajectories, spans_of, config.collect.boundaries, config.collect.tasks
        )
        for by_task, samples in ((chosen, self.samples), (logged, self.logged_samples)):
            for task in by_task.keys() & chosen.keys():
                self._spans |= {span.id: span for span in by_task[task]}
                samples[task] = [span.id for span in by_task[task]]

    def _new_need_finder(self, run_id: str) -> NeedFinder:
        run = next(span.run for span in self._spans.values() if span.run.id == run_id)
        return NeedFinder(run.messages, run.tools)

    def _note(self, policy: Policy | Baseline, case: FactCase) -> tuple[str, int, Usage]:
        """Give all that stands in for the span, the size of the next request, and what compressing used."""
        if isinstance(policy, Baseline):
            summary = [{"role": "user", "content": case.logged_summary or ""}]
            middle = summary if policy is Baseline.LOGGED else case.span
            return case.logged_summary or "", count_request([*case.head, *middle, *case.tail]), Usage()
        tuning = replace(policy, context_budget=case.context_budget)
        compressor = self.session.compressor(tuning, note_share=case.note_share)
        result = checked(
            next(compressor.compress_recorded(case.messages, None, [case.boundary], FIRST_SAMPLE))
        )
        # Besides the note, the compressor may keep some of the user's messages, or masked turns.
        kept = [*case.head, *case.tail]
        texts = (render(message) for message in result.messages if message not in kept)
        note = "\n\n".join(text for text in texts if text != GAP)
        return note, result.tokens_after, sum((reply.usage for reply in result.replies), Usage())


def evaluator_of_file(session: Session, path: Path) -> Evaluator:
    """Open the evaluator on a file of cases, in place of the workspace's logs."""
    evaluator = Facts(session, read_cases(path))
    if problem := evaluator.check():
        raise AconError(problem)
    return evaluator


def _place(span: Span) -> tuple[list[Message], int, int, int, int]:
    return span.run.messages, span.start, span.kept_from, span.at, span.until


def _score(case: FactCase, judgment: Judgment, lost: list[Need]) -> float:
    """Blend the judge's score with the share of exact values kept. A value weighs as much as a light fact."""
    if not case.needs:
        return score(case.findings, judgment)
    weight = sum(fact.weight for fact in case.findings.facts)
    share = min(len(case.needs) / (len(case.needs) + weight), MOST_VALUE_SHARE) if weight else 1
    return 1 - (1 - share) * (1 - score(case.findings, judgment)) - share * len(lost) / len(case.needs)


def _pair(case: FactCase, policy: str, note: str, judgment: Judgment, lost: list[Need]) -> Pair:
    def facts(wanted: Verdict) -> list[object]:
        judged = zip(case.findings.facts, judgment.verdicts, strict=True)
        return [fact for fact, verdict in judged if verdict == wanted]

    gone = zip(case.findings.facts, judgment.verdicts, strict=True)
    quotes = [fact.quote for fact, verdict in gone if verdict != "kept"]
    return Pair.model_validate(
        {
            "id": digest([case.id, policy], 8),
            "task": case.task,
            "evidence": Facts.evidence,
            "cause": "lost fact",
            "policy": policy,
            "at": case.at,
            "goal": case.goal,
            "lost": lost,
            **{verdict: facts(verdict) for verdict in ("missing", "contradicted", "kept")},
            "invented": judgment.invented,
            "unused": judgment.unused,
            "full": Side(trajectory=case.trajectory, context="\n".join([*quotes, *(n.value for n in lost)])),
            "compressed": Side(context=note),
        }
    )


def _verdicts(pair: Pair) -> str:
    lines = [
        *(f"Needed later and missing from the summary: {fact.text}" for fact in pair.missing),
        *(f"Needed later and contradicted by the summary: {fact.text}" for fact in pair.contradicted),
        *(f"Exact value needed later and missing: {need.value}" for need in pair.lost),
        *(f"Invented by the summary: {claim}" for claim in pair.invented),
    ]
    unused = [f"Words that nothing used: {pair.unused}"] if pair.unused else []
    return "\n".join([*(lines or ["The summary kept all that was needed later."]), *unused])
