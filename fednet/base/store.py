"""A key-value table in the cache folder. SQLite makes it atomic and safe to share."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

from fednet.base.errors import FEDNetError
from fednet.base.folders import cache_folder

KEYS_PER_QUERY = 500


class Store:
    def __init__(self, name: str) -> None:
        self.path = cache_folder() / f"{name}.sqlite"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            # The default journal, unlike WAL, also works between machines on a shared disk.
            self._db = sqlite3.connect(self.path, timeout=600)
            self._db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def read(self, keys: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """The entries that exist, in no particular order."""
        return self._select("key, value", keys)

    def present(self, keys: Sequence[str]) -> set[str]:
        return {key for (key,) in self._select("key", keys)}

    def _select(self, columns: str, keys: Sequence[str]) -> Iterator[Any]:
        for start in range(0, len(keys), KEYS_PER_QUERY):
            batch = keys[start : start + KEYS_PER_QUERY]
            query = f"SELECT {columns} FROM entries WHERE key IN ({','.join('?' * len(batch))})"
            with self._explained():
                rows = self._db.execute(query, batch).fetchall()
            yield from rows

    def write(self, entries: Mapping[str, bytes]) -> None:
        if entries:
            with self._explained(), self._db:
                self._db.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?)", entries.items())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise FEDNetError(
                f"Cannot use the cache file {self.path}: {error}. Free some space or point "
                "FEDNET_CACHE elsewhere; a rerun continues from what is cached."
            ) from error
        except sqlite3.DatabaseError as error:
            raise FEDNetError(f"The cache file {self.path} is damaged: delete it.") from error
