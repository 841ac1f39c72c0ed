"""From other libraries' tables and arrays to wiremill's, without copying. Every feature takes data this way."""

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


def tables_of(data: Any, wanted: list[str] | None) -> Iterator[_core.Table]:
    """The batches of a table, then an empty one if there were none.

    Columns of a type that the library lacks are left out, unless they are wanted by name.
    """
    empty = True
    if isinstance(data, FlowReader):
        for table in data._tables_in_place():
            empty = False
            yield table
        data = data.schema.empty_table()
    batches = batches_of(data)
    index = (batches.schema.pandas_metadata or {}).get("index_columns", [])
    types = {}
    for place, field in enumerate(batches.schema):
        kind = readable_type(field.type)
        named = field.name in (wanted or [])
        if kind is None and named:
            raise UsageError(f"column '{field.name}' is {field.type}, which cannot be read")
        if kind is not None and (named or field.name not in index):
            types[place] = kind
    names = [batches.schema.names[place] for place in types]
    for batch in batches:
        if batch.num_rows:
            empty = False
            columns = [cast(batch.column(place), kind) for place, kind in types.items()]
            yield _core.Table(pa.record_batch(columns, names=names))
    if empty:
        yield _core.Table(pa.record_batch([pa.array([], kind) for kind in types.values()], names=names))


def cast(column: pa.Array, kind: pa.DataType) -> pa.Array:
    return column if column.type == kind else column.cast(kind)


def view_of(data: Any) -> _core.Matrix:
    """An array where it lies. One on the GPU is ready on the stream that the library waits for."""
    if hasattr(data, "mask") and hasattr(data, "filled"):
        raise UsageError("a masked array's mask would be lost: pass data.filled(nan)")
    if hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] in DLPACK_GPUS:
        return _core.Matrix(data.__dlpack__(stream=_core.gpu_input_stream()))
    if not hasattr(data, "__dlpack__"):
        raise UsageError(f"data must be a table or an array, not {type(data).__name__}")
    return _core.Matrix(data)
