"""Tables and columnar files that the library reads one batch at a time."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import pyarrow as pa

from . import _core
from ._errors import FormatError
from ._inputs import batches_of, converted, readable_type, stored_type

Batches = Callable[[list[int]], Iterable[pa.RecordBatch]]


def offered_type(kind: pa.DataType, is_named: bool) -> pa.DataType | None:
    """Decimals are text, because Arrow's cast misses the nearest double and rounds large integers."""
    kind = stored_type(kind)
    if pa.types.is_decimal(kind) or pa.types.is_date(kind) or pa.types.is_time(kind):
        return pa.string()
    if pa.types.is_nested(kind) and not pa.types.is_run_end_encoded(kind):
        return None
    return readable_type(kind) or (pa.string() if is_named else None)


def folded(name: object) -> str:
    return str(name).strip().lower()


def read_column(column: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return converted(column, field.type)
    except pa.ArrowException as error:
        raise FormatError(f"column '{field.name}' is {column.type}, and cannot be read: {error}") from None


def read_tables(batches: Batches, fields: dict[int, pa.Field]) -> Iterator[_core.Table]:
    for batch in batches(list(fields)):
        if batch.num_rows:
            columns = list(map(read_column, batch.columns, fields.values()))
            yield _core.Table(pa.record_batch(columns, names=batch.schema.names))


class TableSource:
    """Offers the columns that can be read. `batches` yields those at the given places of `schema`.

    Columns of bytes and of rare types are offered, as text, only if they are `named`.
    """

    def __init__(self, schema: pa.Schema, batches: Batches, named: Iterable[str] = ()) -> None:
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        known = set(map(folded, named))
        self._fields = {
            place: pa.field(field.name, kind)
            for place, field in enumerate(schema)
            if (kind := offered_type(field.type, folded(field.name) in known)) is not None
            and not (field.name in index and field.name.startswith("__"))
        }
        self._batches = batches
        self._tables = read_tables(batches, self._fields)

    def narrow(self, places: list[int]) -> None:
        offered = list(self._fields.items())
        self._fields = dict(offered[place] for place in places)
        self._tables = read_tables(self._batches, self._fields)

    def empty(self) -> _core.Table:
        return _core.Table(pa.RecordBatch.from_pylist([], pa.schema(self._fields.values())))

    def wait_briefly(self) -> bool:
        """Whether `next` would now return without waiting for a stream."""
        return True

    def next(self) -> _core.Table | None:
        return next(self._tables, None)


Request = Future[_core.Table | None]


def serve(tables: Iterator[_core.Table], requests: SimpleQueue[Request | None]) -> None:
    while request := requests.get():
        try:
            request.set_result(next(tables, None))
        except BaseException as error:
            request.set_exception(error)


class StreamSource(TableSource):
    """A stream may block for ever, so it is read on a thread that nobody has to wait for."""

    _requests: SimpleQueue[Request | None] | None = None
    _pending: Request | None = None

    def wait_briefly(self) -> bool:
        if self._requests is None:
            self._requests = SimpleQueue()
            threading.Thread(target=serve, args=(self._tables, self._requests), daemon=True).start()
        if self._pending is None:
            self._pending = Future()
            self._requests.put(self._pending)
        return bool(wait([self._pending], timeout=0.05).done)

    def next(self) -> _core.Table | None:
        pending, self._pending = self._pending, None
        return pending.result() if pending else super().next()

    def __del__(self) -> None:
        """A read that is under way gets a moment to end: Arrow aborts if it does so while Python exits."""
        if self._requests is not None:
            self._requests.put(None)
        if self._pending is not None:
            wait([self._pending], timeout=1)


def convertible_columns(frame: Any, named: Iterable[str]) -> Any:
    """A pandas DataFrame without the columns that Arrow cannot hold, such as those of mixed objects."""
    kept = []
    for place, (name, column) in enumerate(frame.items()):
        try:
            pa.array(column)
            kept.append(place)
        except (pa.ArrowException, OverflowError) as error:
            if folded(name) in map(folded, named):
                raise FormatError(f"column '{name}' cannot be read: {error}") from None
    return frame.iloc[:, kept]


def table_source(data: Any, wanted: list[str] | None, named: Iterable[str] = ()) -> TableSource:
    """`wanted` spares a DataFrame's other columns their conversion. Its columns count as `named`."""
    named = [*named, *(wanted or [])]
    try:
        reader: Any = (
            data if hasattr(data, "schema") and isinstance(data, Iterator) else batches_of(data, wanted)
        )
    except (pa.ArrowException, OverflowError):
        if not hasattr(data, "iloc"):
            raise
        reader = batches_of(convertible_columns(data, named), wanted)
    source = StreamSource if reader is data else TableSource
    return source(reader.schema, lambda places: (batch.select(places) for batch in reader), named)


def file_source(path: Path, named: Iterable[str] = ()) -> TableSource:
    """A Parquet or Arrow file."""
    import pyarrow.dataset  # Slow to import, and seldom needed.

    def batches(places: list[int]) -> Iterator[pa.RecordBatch]:
        try:
            yield from dataset.to_batches(columns=[dataset.schema.names[place] for place in places])
        except (pa.ArrowException, OSError) as error:
            raise FormatError(f"{path}: {error}") from error

    try:
        dataset = pyarrow.dataset.dataset(path, format=path.suffix.lower().removeprefix("."))
    except pa.ArrowException as error:
        raise FormatError(f"{path}: {error}") from error
    return TableSource(dataset.schema, batches, named)
