"""Replies already paid for, found by a hash of their request."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from weakref import WeakValueDictionary

from acon.errors import AconError
from acon.files import FORMAT, check_format
from acon.models.reply import Reply


class Journal:
    def __init__(self, path: Path | str) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._turns: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        with self._access():
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            check_format(self._db.execute("PRAGMA user_version").fetchone()[0], path)
            self._db.executescript(
                f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA user_version = {FORMAT};
                CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL)"""
            )

    def turn(self, key: str) -> threading.Lock:
        """Held while a call is in flight, so that an equal call waits for its answer."""
        with self._lock:
            return self._turns.setdefault(key, threading.Lock())

    def get(self, key: str) -> Reply | None:
        with self._access():
            row = self._db.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        return Reply(**json.loads(row[0])) if row else None

    def put(self, key: str, reply: Reply) -> None:
        with self._access():
            self._db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", (key, json.dumps(asdict(reply))))

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise AconError(
                f"Cannot use the call journal {self._path}: {error}. Free some disk space or, if the file "
                "is damaged, delete it: it holds only replies that can be asked for again."
            ) from None
