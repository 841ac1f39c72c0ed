"""A label schedule from a file, a table or a list of dicts."""

import os
from datetime import tzinfo
from pathlib import Path
from typing import Any

import pyarrow as pa

from . import _core
from ._errors import FormatError, UsageError
from ._inputs import batches_of, imported, is_table, readable_type
from ._options import filled, with_home

DEFAULT_LABEL = _core.LabelOptions().default_label


def read_columnar(path: Path) -> pa.Table:
    import pyarrow.parquet  # Slow to import, and seldom needed.

    with path.open("rb") as file:
        is_parquet = path.suffix.lower() == ".parquet"
        return pyarrow.parquet.ParquetFile(file).read() if is_parquet else pa.ipc.open_file(file).read_all()


def table_of(rules: Any) -> pa.Table:
    if is_table(rules):
        return batches_of(rules, None).read_all()
    if not isinstance(rules, list | tuple) or not all(isinstance(rule, dict) for rule in rules):
        raise UsageError(f"labels must be a path, a table or a list of dicts, not {type(rules).__name__}")
    names = dict.fromkeys(["label", *(name for rule in rules for name in rule)])
    cells = {name: [rule.get(name) for rule in rules] for name in names}
    return pa.table({name: ["" if c is None else str(c) for c in column] for name, column in cells.items()})


def add_labels(
    flows: _core.FlowOptions, labels: Any, timezone: str | tzinfo | None, default_label: str
) -> None:
    zone = None if timezone is None else str(timezone)
    options = filled(_core.LabelOptions(), timezone=zone, default_label=default_label)
    path = Path(with_home(labels)) if isinstance(labels, str | os.PathLike) else None
    if path and path.suffix.lower() not in (".parquet", ".arrow"):
        _core.label_from_text_file(flows, str(path), options)
        return
    name = str(path or "labels")
    try:
        table = read_columnar(path) if path else table_of(labels)
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        types = {
            place: readable_type(field.type) or pa.string()
            for place, field in enumerate(table.schema)
            if not (field.name in index and field.name.startswith("__"))
        }
        whole = pa.record_batch([column.combine_chunks() for column in table.columns], table.column_names)
        _core.label_from_table(flows, imported(whole, types), name, options)
    except pa.ArrowException as error:
        raise FormatError(f"{name}: {error}") from error
