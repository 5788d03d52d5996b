"""The interface of a strategy."""

from collections.abc import Sequence

from acon.compress.compaction import Compactor, SummarySize
from acon.compress.context import ContextMessage
from acon.compress.cut import Cut
from acon.compress.state import State


class Strategy:
    """A way to make a context smaller. A subclass overrides the steps that it takes part in.

    Where `shrink` does not free enough, old turns are replaced with a note under every strategy.
    """

    needs_model = False
    needs_context_tools = False
    """Whether removed text goes to an archive, which the agent reads through tools."""
    acts_on_arrival = False
    """Whether `on_arrival` is to be called at each request, within the budget or not."""

    def on_arrival(
        self, compactor: Compactor, context: Sequence[ContextMessage], first: int
    ) -> Sequence[ContextMessage]:
        """Edit the new messages, from index `first` on, before the agent's model reads them."""
        return context

    def shrink(self, compactor: Compactor, old: Sequence[ContextMessage]) -> Sequence[ContextMessage] | None:
        """Return a smaller copy of each message before the kept tail."""
        return None

    def summarize(self, compactor: Compactor, cut: Cut, state: State, size: SummarySize) -> str:
        """Write the note's summary of the removed turns."""
        return ""
