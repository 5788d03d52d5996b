"""A workspace whose models are one Python function, for simulations that make too many calls for HTTP."""

import tempfile
from contextlib import contextmanager

from acon import Workspace
from acon.models.journal import Journal
from acon.models.meter import Meter
from acon.models.model import Model
from acon.models.reply import Reply
from acon.workspace.config import ROLES
from acon.workspace.models import Models


class ScriptedModel(Model):
    """A scripted backend cannot hang, so it is spared the thread that would time it."""

    def _send(self, request):
        answer = self._backend(request)
        return Reply(answer if isinstance(answer, dict) else {"role": "assistant", "content": answer})


class SimulatedWorkspace(Workspace):
    def open_models(self, limits):
        meter, config = Meter(limits), self.folder.config
        models = {
            role: ScriptedModel(
                config.model_for(role), journal=self.journal, meter=meter, backend=self.respond
            )
            for role in ROLES
        }
        return Models(**models, meter=meter)

    def _notify(self, remark):
        pass


@contextmanager
def simulated_workspace(respond, **settings):
    """`respond(request)` gives text or a message. Calls take turns, so a seed fixes the result."""
    with tempfile.TemporaryDirectory() as folder:
        workspace = SimulatedWorkspace.create(folder, "simulated", concurrency=1, **settings)
        workspace.respond, workspace.journal = respond, Journal(":memory:")
        yield workspace


def made_up_word(rng):
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3))


def made_up_lesson(rng, opening="Mention"):
    """A reply that serves as both the reflector's and the curator's."""
    lesson = f"{opening} {' '.join(made_up_word(rng) for _ in range(6))}."
    edit = {"feedback": [1], "op": "add", "text": lesson}
    return {"lost": "Something.", "lesson": lesson, "accept": [], "edits": [edit]}
