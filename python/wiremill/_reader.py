"""What all readers of tables share."""

import atexit
import json
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

import pyarrow as pa

from . import _core
from ._errors import DamageWarning, UsageError, WiremillWarning, warn
from ._options import with_home

Source = TypeVar(
    "Source",
    bound=_core.FlowReader
    | _core.ScanReader
    | _core.FindingReader
    | _core.QuantileReader
    | _core.ClusterReader,
)
Batch = TypeVar("Batch")


class Reader(Generic[Source]):
    def __init__(self, open_source: Callable[[], Source], other_inputs: list[str]) -> None:
        self._other_inputs = other_inputs
        self._started = time.perf_counter()
        self._ended: float | None = None
        self._advancing = threading.RLock()
        self._told = {DamageWarning: 0, WiremillWarning: 0}
        self._source = open_source()
        self.schema: pa.Schema = pa.schema(self._source.schema())
        OPEN_READERS.add(self)
        self._warn()

    @property
    def stats(self) -> dict[str, Any]:
        """What the command's `--stats` writes. Complete once every batch has been read."""
        seconds = (self._ended or time.perf_counter()) - self._started
        stats: dict[str, Any] = json.loads(self._source.stats_json(seconds))
        return stats

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> pa.RecordBatch:
        batch = self._advance(self._source.next)
        if batch is None:
            raise StopIteration
        return pa.record_batch(batch)

    def read_all(self) -> pa.Table:
        """The rows that have not been read yet."""
        return pa.Table.from_batches(list(self), self.schema)

    def write(self, path: str | os.PathLike[str], *, rotate: int | None = None) -> None:
        """Write the rows that have not been read yet to a file, as the command's `-o` does, and close.

        The name ends in .parquet, .arrow, .csv or .jsonl. For a live capture, `rotate` starts a new file
        every so many seconds, and the first Ctrl-C ends the capture and finishes the file.
        """
        with self, self._advancing:
            if rotate is not None and not (isinstance(rotate, int) and 0 < rotate < 2**31):
                raise UsageError(f"rotate cannot be {rotate!r}")
            self._source.write(with_home(path), rotate or 0, self._other_inputs)
            self._ended = time.perf_counter()
            self._warn()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.schema, self).__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        """Stop reading, and free the threads, files and memory now."""
        OPEN_READERS.discard(self)
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _advance(self, read: Callable[[], Batch | None]) -> Batch | None:
        with self._advancing:
            if self._ended is not None:
                return None
            batch = read()
            if batch is None:
                self._ended = time.perf_counter()
                self.close()
            self._warn()
            return batch

    def _warn(self) -> None:
        found = {DamageWarning: self._source.damage(), WiremillWarning: self._source.notes()}
        for category, messages in found.items():
            for message in messages[self._told[category] :]:
                self._told[category] += 1
                warn(message, category)


OPEN_READERS: weakref.WeakSet[Reader[Any]] = weakref.WeakSet()
os.register_at_fork(after_in_child=OPEN_READERS.clear)


@atexit.register
def close_readers() -> None:
    """Arrow's threads read ahead, and at exit Arrow waits for them, when they can no longer get the GIL."""
    unfinished = list(OPEN_READERS)
    for reader in unfinished:
        reader.close()
    if unfinished:
        time.sleep(0.1)  # Such a thread now gets an error, and needs the GIL a few more times to leave.
