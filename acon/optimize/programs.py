"""Running DSPy modules on acon's own model interface, so that they share its journal and limits."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dspy
from dspy import lm15

from acon.errors import AconError
from acon.files import read_text
from acon.models.model import Model
from acon.models.reply import BadReplyError, ModelError

EXAMPLES = Path(__file__).with_name("examples")
LOCAL_REPLY_TOKENS = 500
ATTEMPTS = 2


class Engine:
    """Only local models are held to a schema: small ones need it, and hosted ones vary in support."""

    def __init__(self, model: Model, sample: str) -> None:
        self._model = model
        self._sample = sample
        self.supports_response_schema = model.settings.is_local
        self.supported_params = {"response_format"} if model.settings.is_local else set()

    def complete(self, request: lm15.Request) -> lm15.Response:
        turns = [{"role": message.role, "content": message.text} for message in request.messages]
        params: dict[str, Any] = {}
        if shape := request.config.response_format:
            schema = {"type": "json_schema", "json_schema": {"schema": shape["schema"]}}
            params = {"response_format": schema, "max_tokens": LOCAL_REPLY_TOKENS, "temperature": 0.2}
        messages = [{"role": "system", "content": request.system}, *turns]
        text = self._model.complete(messages, sample=self._sample, **params).whole_text()
        # DSPy repairs broken JSON, and would pass off the first half of an answer as the whole.
        if text.count("{") != text.count("}") and not text.rstrip("`\n ").endswith("}"):
            raise BadReplyError("the reply broke off inside its JSON")
        return lm15.Response(None, request.model, lm15.Message.assistant(text), "stop", lm15.Usage())


class Program(dspy.Module):  # type: ignore[misc]
    """One signature, with the worked examples in `examples/` under its name, if there are any."""

    def __init__(self, signature: Any, model: Model) -> None:
        super().__init__()
        self._model = model
        self.predict = dspy.Predict(signature)
        if (examples := EXAMPLES / f"{signature.__name__.lower()}.json").exists():
            self.predict.demos = json.loads(read_text(examples))

    def forward(self, sample: str = "", **inputs: Any) -> Any:
        """Raises ModelError where the model gives nothing usable."""
        problem = None
        for attempt in range(ATTEMPTS):
            engine = Engine(self._model, f"{sample}/{attempt}")
            lm = dspy.BaseLM(self._model.settings.model, engine=engine, cache=False, num_retries=0)
            try:
                with dspy.context(lm=lm, adapter=dspy.JSONAdapter(), disable_history=True):
                    return self.predict(**inputs)
            except dspy.AdapterParseError:
                problem = BadReplyError("the reply was not in the form asked for")
            except dspy.LMError as error:
                if not isinstance(error.__cause__, BadReplyError):
                    raise error.__cause__ if isinstance(error.__cause__, AconError) else error from None
                problem = error.__cause__
        raise problem or ModelError("no attempt was made")


def numbered(lines: Sequence[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1)) or "None."
