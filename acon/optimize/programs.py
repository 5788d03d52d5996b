"""Running DSPy modules on acon's own model interface, so that they share its journal and limits."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import dspy
from dspy import lm15
from pydantic import create_model
from pydantic.json_schema import GenerateJsonSchema

from acon.errors import AconError
from acon.files import read_text
from acon.models.model import Model
from acon.models.reply import BadReplyError, encodable

EXAMPLES = Path(__file__).with_name("examples")
LOCAL_REPLY_TOKENS = 500
LOCAL_NUMBERS = 20
LOCAL_ITEMS = 3


class Engine:
    def __init__(self, model: Model, sample: str, params: dict[str, Any]) -> None:
        self._model = model
        self._sample = sample
        self._params = params

    def complete(self, request: lm15.Request) -> lm15.Response:
        turns = [{"role": message.role, "content": message.text} for message in request.messages]
        messages = [{"role": "system", "content": request.system}, *turns]
        text = self._model.complete(messages, sample=self._sample, **self._params).whole_text()
        # DSPy repairs broken JSON, and would pass off the first half of an answer as the whole.
        if text.count("{") != text.count("}") and not text.rstrip("`\n ").endswith("}"):
            raise BadReplyError("the reply broke off inside its JSON")
        return lm15.Response(None, request.model, lm15.Message.assistant(text), "stop", lm15.Usage())


class Program(dspy.Module):  # type: ignore[misc]
    """One signature, with the worked examples in `examples/` under its name, if there are any."""

    def __init__(self, signature: Any, model: Model) -> None:
        super().__init__()
        self._model = model
        self._params = _held_to_schema(signature) if model.settings.is_local else {}
        self.predict = dspy.Predict(signature)
        if (examples := EXAMPLES / f"{signature.__name__.lower()}.json").exists():
            self.predict.demos = json.loads(read_text(examples))

    def forward(self, sample: str = "", **inputs: Any) -> Any:
        """Raises ModelError where the model gives nothing usable."""
        with suppress(BadReplyError):
            return self._attempt(f"{sample}/0", inputs)
        return self._attempt(f"{sample}/1", inputs)

    def _attempt(self, sample: str, inputs: dict[str, Any]) -> Any:
        # DSPy's own cache is a folder of pickles, and its history and trace keep every request in memory.
        engine = Engine(self._model, sample, self._params)
        lm = dspy.BaseLM(self._model.settings.model, engine=engine, cache=False, num_retries=0)
        try:
            with dspy.context(lm=lm, adapter=dspy.JSONAdapter(), disable_history=True, trace=None):
                return self.predict(**encodable(inputs))
        except dspy.AdapterParseError:
            raise BadReplyError("the reply was not in the form asked for") from None
        except dspy.LMError as error:
            raise error.__cause__ if isinstance(error.__cause__, AconError) else error from None


class BoundedLists(GenerateJsonSchema):
    """A small model that starts a list may never end it."""

    def list_schema(self, schema: Any) -> dict[str, Any]:
        described = super().list_schema(schema)
        is_numbers = described["items"].get("type") == "integer"
        return {**described, "maxItems": LOCAL_NUMBERS if is_numbers else LOCAL_ITEMS}


def _held_to_schema(signature: Any) -> dict[str, Any]:
    """Only for local models: small ones need it, and hosted ones vary in their support."""
    outputs: dict[str, Any] = {
        name: (field.annotation, ...) for name, field in signature.output_fields.items()
    }
    schema = create_model("Answer", **outputs).model_json_schema(schema_generator=BoundedLists)
    shape = {"type": "json_schema", "json_schema": {"schema": schema}}
    return {"response_format": shape, "max_tokens": LOCAL_REPLY_TOKENS, "temperature": 0.2}


def numbered(lines: Sequence[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1)) or "None."
