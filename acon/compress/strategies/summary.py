"""The `summary` strategy."""

from acon.compress.compaction import Compactor, SummarySize
from acon.compress.cut import Cut
from acon.compress.state import State
from acon.compress.strategies.base import Strategy
from acon.compress.summarizer import SummaryPrompt
from acon.compress.text import clip
from acon.compress.transcript import TASK_TOKENS, turns
from acon.playbook.render import history_guideline

LATER_TURN_TOKENS = 300
"""The most that the summarizer is shown of one turn in the kept tail."""


class Summary(Strategy):
    """Has a model summarize the removed turns under the playbook's guideline."""

    needs_model = True

    def summarize(self, compactor: Compactor, cut: Cut, state: State, size: SummarySize) -> str:
        summarizer, projections = compactor.summarizer, compactor.playbook.of_kind("projection")
        kept = {message.user_text for message in [*cut.head, *cut.user_messages]}
        task = summarizer.redacted(turns((m for m in cut.head if m.kind == "user"), (), kept))
        later = summarizer.redacted(turns(cut.lasting_tail, projections))
        # User messages that stayed at earlier compactions are read again: no summary has restated them.
        transcript = [
            *(clip(text, TASK_TOKENS) for text in task),
            *turns(cut.span[: state.layout.kept_messages], (), kept),
            *state.unsummarized,
            *turns(cut.span[state.layout.kept_messages :], projections, kept),
        ]
        prompt = SummaryPrompt(
            "summary",
            history_guideline(compactor.playbook),
            size.asked,
            size.accepted,
            later="\n".join(clip(text, LATER_TURN_TOKENS) for text in later),
        )
        return summarizer.summarize_in_chunks(prompt, transcript, state.summary)
