"""Quantiles of the columns of tables and captures, by group and by window."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import tzinfo
from typing import Any

import pyarrow as pa

from . import _core
from ._captures import live_input, paths_and_buffers
from ._errors import UsageError
from ._inputs import is_on_gpu, is_table
from ._options import DEVICE, Device, arguments_of, column_list, filled, name_list, with_home
from ._reader import Reader
from ._sketch import Fraction, Interpolation, decimals_of
from ._sources import file_source, table_source

DEFAULTS = _core.QuantileOptions()
Q = tuple(DEFAULTS.q)


def names_files(data: object) -> bool:
    named = (str, os.PathLike, bytes, bytearray, memoryview)
    return isinstance(data, named) or (
        isinstance(data, list | tuple) and bool(data) and isinstance(data[0], named)
    )


def as_table(data: Any) -> Any:
    """Numbers without a name are the column "value"."""
    if is_on_gpu(data):
        raise UsageError(
            "an array on the GPU has no columns: use wiremill.quantile or wiremill.QuantileSketch"
        )
    if is_table(data) and (hasattr(type(data), "columns") or hasattr(data, "schema")):
        return data
    try:
        if isinstance(data, Mapping):
            return pa.table(dict(data))
        if hasattr(data, "__arrow_c_stream__"):
            return pa.table({"value": pa.chunked_array(data)})
        return pa.table({"value": pa.array(data.__array__() if hasattr(data, "is_cuda") else data)})
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise UsageError(f"data must be a table, a column of numbers or a path: {error}") from None


class QuantileReader(Reader[_core.QuantileReader]):
    """One row for each window, group, column and quantile, in batches, and the stats of the run.

    Iterating gives pyarrow.RecordBatch objects.

    Parameters
    ----------
    data
        A table or a stream of batches from pyarrow, pandas, Polars, DuckDB or `stream_flows`; a dict of
        columns; a column of numbers; or paths of tables, captures or saved sketches. A capture stands for
        its flows.
    q
        Quantiles from 0 to 1, each taken as the decimal that it prints as.
    columns
        By default, all that hold numbers.
    by
        Columns whose values tell groups apart.
    sketch
        Whether to estimate with a sketch. By default only for windows, an interface or standard input.
    relative_error
        The sketch's bound; 0.01 by default.
    interpolation
        "linear" interpolates between two values, as numpy.quantile does. Only for exact quantiles.
    window
        Seconds. Gives quantiles for each window of time.
    step
        Seconds from one window's start to the next, if windows are to overlap.
    time
        The column that places a row in time. By default the one named end_time, time, timestamp or ts.
    lateness
        A window closes when the input's time is this many seconds past its end. By default those of tables
        and files close when the input ends.
    save_sketch
        A file for the sketches, as OTLP JSON.
    packets
        Take a capture's packets in place of its flows: size, gap, time, addresses, ports and protocol.
    filter
        Take only the packets that this BPF expression passes.
    names
        Give a capture's flows their server_name, dns_query and so on.
    interface
        Capture live from this interface, in place of `data`. The first Ctrl-C during a wait ends the capture.
    duration
        Seconds after which a live capture ends.
    idle_timeout
        Seconds of silence that end a flow.
    active_timeout
        Seconds after which a flow continues in a new row.
    decimal
        "." or ",", where numbers in text leave it open.
    timezone
        The zone of times in text that name none.
    memory
        The most bytes of values that exact quantiles keep in memory. The rest goes to a temporary file.
    device
        "gpu" counts large groups on the GPU; without one, it raises DeviceError.
    threads
        Worker threads; one for each core by default.
    gpu_memory
        The most bytes of GPU memory to work in.

    Warns
    -----
    DamageWarning
        For a capture that is damaged, and for rows that came after their window had closed.
    """

    __module__ = "wiremill"

    def __init__(
        self,
        data: Any = None,
        q: Fraction | Iterable[Fraction] = Q,
        *,
        columns: str | Iterable[str] | None = None,
        by: str | Iterable[str] | None = None,
        sketch: bool | None = None,
        relative_error: float | None = None,
        interpolation: Interpolation = "none",
        window: float | None = None,
        step: float | None = None,
        time: str | None = None,
        lateness: float | None = None,
        save_sketch: str | os.PathLike[str] | None = None,
        packets: bool = False,
        filter: str | None = None,
        names: bool = False,
        interface: str | None = None,
        duration: float | None = None,
        idle_timeout: float | None = None,
        active_timeout: float | None = None,
        decimal: str | None = None,
        timezone: str | tzinfo | None = None,
        memory: int | None = None,
        device: Device = DEVICE,
        threads: int | None = None,
        gpu_memory: int | None = None,
    ) -> None:
        where = filled(_core.ContextOptions(), device=device, threads=threads, gpu_memory=gpu_memory)
        options = filled(
            _core.QuantileOptions(),
            q=decimals_of(q.split(",") if isinstance(q, str) else q),
            columns=column_list(columns),
            by=name_list(by),
            sketch=sketch,
            relative_error=relative_error,
            interpolation=interpolation,
            window=window,
            step=step,
            time=time,
            lateness=lateness,
            save_sketch=save_sketch and with_home(save_sketch),
            decimal=decimal,
            timezone=timezone and str(timezone),
            memory=memory,
        )
        live = live_input(interface, duration, None)
        if (data is None) == (live is None):
            raise UsageError("give either data or an interface")
        if live or names_files(data):
            flows = filled(
                _core.FlowOptions(),
                filter=filter,
                names=bool(names),
                idle_timeout=idle_timeout,
                active_timeout=active_timeout,
            )
            inputs = [] if live else paths_and_buffers(data, "an input")
            super().__init__(
                lambda: _core.QuantileReader(where, options, flows, bool(packets), inputs, live, file_source),
                [],
            )
            return
        if packets or names or (filter, idle_timeout, active_timeout) != (None, None, None):
            raise UsageError("packets, names, filter and the timeouts need a capture")
        if memory is None and not isinstance(data, Iterator):
            options.memory = sys.maxsize  # It is in memory already.
        named = [*options.columns, *options.by, *([time] if time else [])]
        source = table_source(as_table(data), named if options.columns and window is None else None, named)
        super().__init__(lambda: _core.QuantileReader(where, options, source), [])

    def stop(self) -> None:
        """End a live capture. The windows that are still open follow. Any thread may call this."""
        self._source.stop()


@arguments_of(QuantileReader)
def quantiles(*arguments: Any, **options: Any) -> pa.Table:
    """Compute quantiles of columns, by group and by window: exact, unless a sketch is needed or wanted."""
    with QuantileReader(*arguments, **options) as reader:
        return reader.read_all()


@arguments_of(QuantileReader)
def stream_quantiles(*arguments: Any, **options: Any) -> pa.RecordBatchReader:
    """Yield the rows of `quantiles` in batches, those of a window as it closes."""
    reader = QuantileReader(*arguments, **options)
    return pa.RecordBatchReader.from_batches(reader.schema, reader)
