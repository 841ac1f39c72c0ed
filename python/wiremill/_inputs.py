"""From other libraries' tables and arrays to wiremill's, without copying."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from . import _core
from ._errors import UsageError
from ._flows import FlowReader

DLPACK_GPUS = (2, 13)  # CUDA memory, plain and managed.


def is_table(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def readable_type(kind: pa.DataType) -> pa.DataType | None:
    """The type that the library reads such a column as, or None."""
    if pa.types.is_dictionary(kind):
        return readable_type(kind.value_type)
    if pa.types.is_boolean(kind):
        return pa.uint8()
    if pa.types.is_float16(kind):
        return pa.float32()
    if pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return pa.float64()
    if pa.types.is_timestamp(kind):
        return pa.timestamp("ns", kind.tz)
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return pa.string()
    item = kind.value_type if pa.types.is_fixed_size_list(kind) else kind
    return kind if pa.types.is_integer(item) or item in (pa.float32(), pa.float64()) else None


def batches_of(data: Any) -> pa.RecordBatchReader:
    if isinstance(data, pa.RecordBatchReader):
        return data
    if hasattr(data, "columns") or hasattr(data, "schema"):
        is_stream = hasattr(data, "__arrow_c_stream__")
        return pa.RecordBatchReader.from_stream(data) if is_stream else pa.table(data).to_reader()
    chunks = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
    table = pa.Table.from_struct_array(chunks) if pa.types.is_struct(chunks.type) else pa.table({"": chunks})
    return table.to_reader()


def choose_columns(schema: pa.Schema, wanted: list[str] | None) -> dict[int, pa.DataType]:
    """The places of the wanted columns, or else of those with numbers, and the types to read them as."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    # The library reports an unknown name, and needs the others to suggest some.
    keeps_all = not set(wanted or []) <= set(schema.names)
    chosen = {}
    for place, field in enumerate(schema):
        kind = readable_type(field.type)
        if wanted and field.name in wanted:
            if kind is None:
                raise UsageError(f"column '{field.name}' is {field.type}, which cannot be read")
            chosen[place] = kind
        elif kind is not None and field.name not in index:
            is_number = kind != pa.string() and not pa.types.is_timestamp(kind)
            if keeps_all or (is_number and not wanted):
                chosen[place] = kind
    return chosen


def tables_of(data: Any, wanted: list[str] | None) -> Iterator[_core.Table]:
    """A table's batches: at least one, so that its columns are known."""
    if isinstance(data, FlowReader):
        tables = data._tables_in_place()
        schema = data.schema
    else:
        batches = batches_of(data)
        schema = batches.schema
        columns = choose_columns(schema, wanted)
        tables = (imported(batch, columns) for batch in batches if batch.num_rows)
    yield next(tables, None) or imported(
        pa.RecordBatch.from_pylist([], schema), choose_columns(schema, wanted)
    )
    yield from tables


def imported(batch: pa.RecordBatch, columns: dict[int, pa.DataType]) -> _core.Table:
    arrays = [batch.column(place) for place in columns]
    arrays = [a if a.type == kind else a.cast(kind) for a, kind in zip(arrays, columns.values(), strict=True)]
    return _core.Table(pa.record_batch(arrays, names=[batch.field(place).name for place in columns]))


def view_of(data: Any) -> _core.Matrix:
    """An array where it lies. One on the GPU is ready on the stream that the library waits for."""
    if hasattr(data, "mask") and hasattr(data, "filled"):
        raise UsageError("a masked array's mask would be lost: pass data.filled(nan)")
    if hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] in DLPACK_GPUS:
        return _core.Matrix(data.__dlpack__(stream=_core.gpu_input_stream()))
    if not hasattr(data, "__dlpack__"):
        raise UsageError(f"data must be a table or an array, not {type(data).__name__}")
    return _core.Matrix(data)
