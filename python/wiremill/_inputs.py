"""From other libraries' tables and arrays to wiremill's, without copying."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from . import _core
from ._errors import UsageError

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
DLPACK_GPUS = (2, 13)  # CUDA memory, plain and managed.


def is_table(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def stored_type(kind: pa.DataType) -> pa.DataType:
    """Without the dictionary or the extension around it."""
    if pa.types.is_dictionary(kind):
        return stored_type(kind.value_type)
    return stored_type(kind.storage_type) if isinstance(kind, pa.BaseExtensionType) else kind


def readable_type(kind: pa.DataType) -> pa.DataType | None:
    """The type that the library reads such a column as, or None."""
    kind = stored_type(kind)
    if pa.types.is_boolean(kind):
        return pa.uint8()
    if pa.types.is_float16(kind):
        return pa.float32()
    if pa.types.is_decimal(kind) or pa.types.is_null(kind) or pa.types.is_duration(kind):
        return pa.float64()
    if pa.types.is_timestamp(kind):
        return pa.timestamp("ns", kind.tz)
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return pa.string()
    item = kind.value_type if pa.types.is_fixed_size_list(kind) else kind
    return kind if pa.types.is_integer(item) or item in (pa.float32(), pa.float64()) else None


def holds_numbers(kind: pa.DataType) -> bool:
    read_as = readable_type(kind)
    return read_as not in (None, pa.string()) and not (
        pa.types.is_timestamp(read_as) or pa.types.is_null(kind) or pa.types.is_duration(kind)
    )


def batches_of(data: Any, wanted: list[str] | None) -> pa.RecordBatchReader:
    if isinstance(data, pa.RecordBatchReader):
        return data
    if wanted and type(data).__name__ == "DataFrame" and set(wanted) <= set(data.columns):
        data = data[list(dict.fromkeys(wanted))]  # Its other columns may hold what Arrow cannot.
    if hasattr(type(data), "columns") or hasattr(type(data), "schema"):
        is_stream = hasattr(data, "__arrow_c_stream__")
        return pa.RecordBatchReader.from_stream(data) if is_stream else pa.table(data).to_reader()
    chunks = pa.chunked_array(data if hasattr(data, "__arrow_c_stream__") else [pa.array(data)])
    table = pa.Table.from_struct_array(chunks) if pa.types.is_struct(chunks.type) else pa.table({"": chunks})
    return table.to_reader()


def choose_columns(schema: pa.Schema, wanted: list[str] | None) -> dict[int, pa.DataType]:
    """The places of the wanted columns, or else of those with numbers, and the types to read them as."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    chosen = {}
    for place, field in enumerate(schema):
        kind = readable_type(field.type)
        if wanted and field.name in wanted:
            if kind is None:
                raise UsageError(f"column '{field.name}' is {field.type}, which cannot be read")
            chosen[place] = kind
        elif not wanted and holds_numbers(field.type) and field.name not in index:
            chosen[place] = kind
    return chosen


def tables_of(data: Any, wanted: list[str] | None) -> Iterator[_core.Table]:
    """A table's batches: at least one, so that its columns are known."""
    is_reader = hasattr(type(data), "_tables_in_place")
    source = data if is_reader else batches_of(data, wanted)
    schema = source.schema
    _core.require_columns(schema.names, wanted or [])
    columns = choose_columns(schema, wanted)
    if is_reader:
        tables = source._tables_in_place()
    else:
        tables = (imported(batch, columns) for batch in source if batch.num_rows)
    yield next(tables, None) or imported(pa.RecordBatch.from_pylist([], schema), columns)
    yield from tables


def converted(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if isinstance(array, pa.DictionaryArray):
        return converted(array.dictionary, kind).take(array.indices)
    if pa.types.is_duration(array.type):
        import pyarrow.compute  # Slow to import, and seldom needed.

        return pyarrow.compute.divide(
            array.cast(pa.int64()).cast(kind, safe=False), PER_SECOND[array.type.unit]
        )
    return array if array.type == kind else array.cast(kind)


def imported(batch: pa.RecordBatch, columns: dict[int, pa.DataType]) -> _core.Table:
    arrays = [converted(batch.column(place), kind) for place, kind in columns.items()]
    return _core.Table(pa.record_batch(arrays, names=[batch.field(place).name for place in columns]))


def is_on_gpu(data: Any) -> bool:
    return (
        not is_table(data)
        and hasattr(data, "__dlpack_device__")
        and data.__dlpack_device__()[0] in DLPACK_GPUS
    )


def where_it_lies(data: Any) -> Any:
    """An array on the GPU becomes a capsule, which is ready on the stream that the library waits for."""
    return data.__dlpack__(stream=_core.gpu_input_stream()) if is_on_gpu(data) else data


def view_of(data: Any) -> _core.Matrix:
    if hasattr(data, "mask") and hasattr(data, "filled"):
        raise UsageError("a masked array's mask would be lost: pass data.filled(nan)")
    if not hasattr(data, "__dlpack__"):
        raise UsageError(f"data must be a table or an array, not {type(data).__name__}")
    return _core.Matrix(where_it_lies(data))
