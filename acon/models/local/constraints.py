"""Holding a local model to the kind of reply that its caller expects, since tiny models drift or loop."""

import json
from pathlib import Path
from string import Template
from typing import Any

from acon.models.reply import Request

SENTENCES = Template(Path(__file__).with_name("sentences.gbnf").read_text(encoding="utf-8"))
SENTENCE_WORDS = 16
MOST_SENTENCES = 6
JSON_TOKENS = 500
MOST_NUMBERS = 20
MOST_ITEMS = 3
TEMPERATURE = 0.2


def sentence_counts(words: int) -> list[int]:
    """Give the most sentences to allow at each try. A model that ran on all the same is held to one."""
    return [min(max(2, round(words / SENTENCE_WORDS)), MOST_SENTENCES), 1]


def as_sentences(opening: str, sentences: int) -> Request:
    """Give the parameters that allow only a few whole sentences, of which the first starts with `opening`."""
    more = sentences - 1
    return {
        "grammar": SENTENCES.substitute(opening=json.dumps(opening), least=min(more, 1), more=more),
        "max_tokens": 100 * max(sentences, 2),
        "temperature": TEMPERATURE,
        # Penalizes a phrase that it has just written, but not an id, whose digits break the match.
        "dry_multiplier": 1.5,
        "dry_allowed_length": 3,
        "dry_penalty_last_n": 128,
        "dry_sequence_breakers": list("\n_0123456789"),
    }


def as_json(schema: dict[str, Any], *, is_tiny: bool) -> Request:
    """Give the parameters that allow only JSON of that schema."""
    shape = {"type": "json_schema", "json_schema": {"schema": _bounded(schema) if is_tiny else schema}}
    limits = {"max_tokens": JSON_TOKENS} if is_tiny else {}
    return {"response_format": shape, "temperature": TEMPERATURE, **limits}


def _bounded(schema: Any) -> Any:
    """Limit every list, since a tiny model that starts one may never end it."""
    if isinstance(schema, list):
        return list(map(_bounded, schema))
    if not isinstance(schema, dict):
        return schema
    bounded = {key: _bounded(part) for key, part in schema.items()}
    if schema.get("type") == "array":
        bounded["maxItems"] = MOST_NUMBERS if schema["items"].get("type") == "integer" else MOST_ITEMS
    return bounded
