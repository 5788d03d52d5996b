"""One conversation, written one message a line."""

from collections.abc import Iterator

from acon.logs import spellings
from acon.logs.items import Row, is_item, shape_of
from acon.logs.run import Run
from acon.logs.source import LogFile


def claims(row: Row) -> bool:
    return is_item(row)


def read(rows: Iterator[Row], log: LogFile) -> Iterator[Run]:
    runs: dict[tuple[str, ...], Run] = {}
    for row in filter(claims, rows):
        named = spellings.by_name(row)
        key = tuple(spellings.text_at(named, k) for k in (spellings.SESSION, spellings.TASK, spellings.TRIAL))
        run = runs.setdefault(key, Run(name=key[0], task=key[1], trial=key[2]))
        if run.source in ("", "openai-chat"):
            run.source = shape_of([row])
        with log.guard("a message"):
            run.add([row])
    yield from runs.values()
