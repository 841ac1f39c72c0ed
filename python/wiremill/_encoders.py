"""Parquet and Arrow IPC for `Reader.write`, whose loop calls these."""

import pyarrow as pa
import pyarrow.parquet

from . import _core

ROW_GROUP_ROWS = 2**17
# A live capture's batches are tiny, and each holds a block of memory.
MOST_HELD_BATCHES = 1024


class IpcEncoder:
    def __init__(self, target: _core.Target, schema: _core.ExportedSchema) -> None:
        self.writer = pa.ipc.new_file(target, pa.schema(schema))

    def write(self, batch: _core.ExportedBatch) -> None:
        self.writer.write_batch(pa.record_batch(batch))

    def close(self) -> None:
        self.writer.close()


class ParquetEncoder:
    def __init__(self, target: _core.Target, schema: _core.ExportedSchema) -> None:
        fields = pa.schema(schema)
        self.writer = pyarrow.parquet.ParquetWriter(
            target,
            fields,
            use_dictionary=[field.name for field in fields if pa.types.is_dictionary(field.type)],
            write_statistics=[field.name for field in fields if not pa.types.is_floating(field.type)],
        )
        self.held: list[pa.RecordBatch] = []
        self.held_rows = 0

    def write(self, batch: _core.ExportedBatch) -> None:
        self.held.append(pa.record_batch(batch))
        self.held_rows += self.held[-1].num_rows
        if self.held_rows >= ROW_GROUP_ROWS or len(self.held) == MOST_HELD_BATCHES:
            self.write_group()

    def write_group(self) -> None:
        if self.held:
            self.writer.write_table(pa.Table.from_batches(self.held))
        self.held, self.held_rows = [], 0

    def close(self) -> None:
        self.write_group()
        self.writer.close()
