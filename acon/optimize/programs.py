"""Running DSPy modules on acon's own model interface, so that they share its journal and limits."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import dspy
from dspy import lm15
from pydantic import create_model

from acon.errors import AconError
from acon.files import read_text
from acon.models.model import Model
from acon.models.reply import BadReplyError, Expected, encodable

EXAMPLES = Path(__file__).with_name("examples")


class Engine:
    """Answers DSPy's requests with a `Model`."""

    def __init__(self, model: Model, sample: str, expect: Expected | None) -> None:
        self._model = model
        self._sample = sample
        self._expect = expect

    def complete(self, request: lm15.Request) -> lm15.Response:
        turns = [{"role": message.role, "content": message.text} for message in request.messages]
        messages = [{"role": "system", "content": request.system}, *turns]
        text = self._model.complete(messages, sample=self._sample, expect=self._expect).whole_text()
        # DSPy repairs broken JSON, and would pass off the first half of an answer as the whole.
        if text.count("{") != text.count("}") and not text.rstrip("`\n ").endswith("}"):
            raise BadReplyError("the reply broke off inside its JSON")
        return lm15.Response(None, request.model, lm15.Message.assistant(text), "stop", lm15.Usage())


def predictor(signature: Any, examples: str = "") -> Any:
    """Make a `dspy.Predict` whose demos are those in the named file of `examples/`."""
    predict = dspy.Predict(signature)
    predict.demos = json.loads(read_text(EXAMPLES / examples)) if examples else []
    return predict


def run_module(module: Any, model: Model, sample: str, **inputs: Any) -> Any:
    """Call a DSPy module, and once more if its reply is unusable. Raises ModelError."""
    with suppress(BadReplyError):
        return _attempt(module, model, f"{sample}/0", inputs)
    return _attempt(module, model, f"{sample}/1", inputs)


def numbered(lines: Sequence[str]) -> str:
    """Write a numbered list for a prompt."""
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1)) or "None."


def _attempt(module: Any, model: Model, sample: str, inputs: dict[str, Any]) -> Any:
    # DSPy's own cache is a folder of pickles, and its history and trace keep every request in memory.
    engine = Engine(model, sample, _expected(module))
    lm = dspy.BaseLM(model.settings.model, engine=engine, cache=False, num_retries=0)
    try:
        with dspy.context(lm=lm, adapter=dspy.JSONAdapter(), disable_history=True, trace=None):
            return module(**{name: encodable(value) for name, value in inputs.items()})
    except dspy.AdapterParseError:
        raise BadReplyError("the reply was not in the form asked for") from None
    except dspy.LMError as error:
        raise error.__cause__ if isinstance(error.__cause__, AconError) else error from None


def _expected(module: Any) -> Expected | None:
    """Give the schema of a module's reply, if it makes only one kind of call."""
    if len(predictors := module.predictors()) != 1:
        return None
    fields = predictors[0].signature.output_fields
    outputs: dict[str, Any] = {name: (field.annotation, ...) for name, field in fields.items()}
    return {"json": create_model("Answer", **outputs).model_json_schema()}
