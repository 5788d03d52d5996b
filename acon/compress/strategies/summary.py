"""The `summary` strategy."""

from acon.compress.compaction import Compactor, State
from acon.compress.cut import Cut
from acon.compress.strategies.base import Strategy
from acon.compress.summarizer import SummaryPrompt
from acon.compress.text import clip
from acon.compress.transcript import TASK_TOKENS, turns
from acon.playbook.render import history_guideline
from acon.trajectory.tokens import MESSAGE_TOKENS, count_text

SMALL_NOTE = 300
MOST_SUMMARY = 2000


class Summary(Strategy):
    """Has a model summarize the removed turns under the playbook's guideline."""

    needs_model = True

    def summarize(self, compactor: Compactor, cut: Cut, state: State) -> str:
        room = cut.max_note_tokens
        opening = f"{compactor.settings.label} {'[memory 0a1b2c3d4e5f6a7b]' if compactor.archive else ''}\n"
        most = room - MESSAGE_TOKENS - count_text(opening) - 2
        tokens = min(room // 3 + max(0, room - SMALL_NOTE) // 4, MOST_SUMMARY, most)
        prompt = SummaryPrompt(
            "summary", history_guideline(compactor.playbook), tokens, min(2 * tokens, most)
        )
        task = [clip(text, TASK_TOKENS) for text in turns((m for m in cut.head if m.kind == "user"), ())]
        covered = 0 if state.layout.note is None else state.layout.note - state.layout.head
        removed = turns(cut.span[covered:], compactor.playbook.of_kind("projection"))
        return compactor.summarizer.summarize_in_chunks(prompt, [*task, *removed], state.summary)
