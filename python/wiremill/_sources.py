"""Tables and columnar files that the library reads one batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from . import _core
from ._errors import FormatError
from ._inputs import batches_of, imported, readable_type

Batches = Callable[[list[int]], Iterable[pa.RecordBatch]]


class TableSource:
    """Offers the columns that can be read. `batches` yields those at the given places of `schema`."""

    def __init__(self, schema: pa.Schema, batches: Batches) -> None:
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self._fields = {
            place: pa.field(field.name, readable_type(field.type) or pa.string())
            for place, field in enumerate(schema)
            if not pa.types.is_nested(field.type)
            and not (field.name in index and field.name.startswith("__"))
        }
        self._tables = self._read(batches)

    def narrow(self, places: list[int]) -> None:
        offered = list(self._fields.items())
        self._fields = dict(offered[place] for place in places)

    def empty(self) -> _core.Table:
        return _core.Table(pa.RecordBatch.from_pylist([], pa.schema(self._fields.values())))

    def next(self) -> _core.Table | None:
        return next(self._tables, None)

    def _read(self, batches: Batches) -> Iterator[_core.Table]:
        types = dict(enumerate(field.type for field in self._fields.values()))
        yield from (imported(batch, types) for batch in batches(list(self._fields)) if batch.num_rows)


def table_source(data: Any, wanted: list[str] | None) -> TableSource:
    """`wanted` spares a DataFrame's other columns their conversion."""
    reader = data if hasattr(data, "schema") and isinstance(data, Iterator) else batches_of(data, wanted)
    return TableSource(reader.schema, lambda places: (batch.select(places) for batch in reader))


def file_source(path: Path) -> TableSource:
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
    return TableSource(dataset.schema, batches)
