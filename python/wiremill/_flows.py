"""Captures to flow tables."""

import os
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from typing import Any, Literal, cast

import pyarrow as pa

from . import _core
from ._captures import Captures, live_input, paths_and_buffers
from ._labels import DEFAULT_LABEL, add_labels
from ._options import DEVICE, Device, arguments_of, column_list, filled, name_list, named_files, with_home
from ._reader import Reader

Layout = Literal["native", "cicflowmeter", "cicflowmeter-v4", "nfstream"]

DEFAULTS = _core.FlowOptions()
LAYOUT = cast(Layout, DEFAULTS.layout)


class FlowReader(Reader[_core.FlowReader]):
    """The flows of a set of captures, one batch at a time, and the stats of the run.

    Iterating gives pyarrow.RecordBatch objects. Memory follows the open flows, not the size of the input.

    Parameters
    ----------
    captures
        A path, folder or glob, a capture's bytes, or a list of these. All are merged by time.
    filter
        Take only the packets that this BPF expression passes, as in tcpdump.
    interface
        Capture live from this interface, in place of `captures`. The first Ctrl-C during a wait ends the
        capture, and the open flows follow.
    duration
        Seconds after which a live capture ends.
    buffer
        Bytes of the kernel's buffer for a live capture.
    idle_timeout
        Seconds of silence that end a flow.
    active_timeout
        Seconds after which a flow continues in a new row; 0 is never. 1800, or 120 in CICFlowMeter's layouts.
    key
        Any of "vlan", "tunnel" and "interface": they tell flows apart too, and become columns.
    tunnels
        Whether to look inside tunnels, or to count each as one flow. On, except in CICFlowMeter's layouts.
    early
        Give out each row as soon as it has this many packets, and skip the rest of them.
    layout
        Whose columns and rules to use.
    accounting_mode
        With "nfstream", sizes are of the frame (0), the IP packet (1), its contents (2) or the payload (3).
    columns
        Compute only these columns, in this order.
    names
        Add the TLS or QUIC server name, ALPN, JA4, the DNS query, the HTTP host and Community ID.
    sequence
        Add the directions, sizes and gaps of this many first packets, as fixed-size lists.
    labels
        Add a label from a schedule: a file, a table, or a list of dicts, with `label` and any of `start`,
        `end`, `src_ip`, `dst_ip`, `src_port`, `dst_port` and `protocol`.
    timezone
        The zone of the schedule's times, such as "UTC", "America/Halifax" or "-03:00".
    default_label
        For flows that no rule matches.
    model
        A file that `cluster` saved. Adds each flow's `cluster` and `distance`.
    device
        "auto" takes the GPU when that should be faster; "gpu" without one raises DeviceError.
    threads
        Worker threads; one for each core by default.
    gpu_memory
        The most bytes of GPU memory to work in. What does not fit goes to host memory.

    Warns
    -----
    DamageWarning
        For each file that is cut, damaged or unreadable. The result holds the rest.
    """

    __module__ = "wiremill"

    def __init__(
        self,
        captures: Captures = (),
        *,
        filter: str | None = None,
        interface: str | None = None,
        duration: float | None = None,
        buffer: int | None = None,
        idle_timeout: float = DEFAULTS.idle_timeout,
        active_timeout: float | None = None,
        key: str | Iterable[str] | None = None,
        tunnels: bool | None = None,
        early: int | None = None,
        layout: Layout = LAYOUT,
        accounting_mode: int = DEFAULTS.accounting_mode,
        columns: str | Iterable[str] | None = None,
        names: bool = DEFAULTS.names,
        sequence: int | None = None,
        labels: Any = None,
        timezone: str | tzinfo | None = None,
        default_label: str = DEFAULT_LABEL,
        model: str | os.PathLike[str] | None = None,
        device: Device = DEVICE,
        threads: int | None = None,
        gpu_memory: int | None = None,
    ) -> None:
        where = filled(_core.ContextOptions(), device=device, threads=threads, gpu_memory=gpu_memory)
        options = filled(
            _core.FlowOptions(),
            filter=filter,
            idle_timeout=idle_timeout,
            active_timeout=active_timeout,
            key=name_list(key),
            tunnels=tunnels,
            early=early,
            layout=layout,
            accounting_mode=accounting_mode,
            columns=column_list(columns),
            names=names,
            sequence=sequence,
        )
        if labels is not None:
            add_labels(options, labels, timezone, default_label)
        live = live_input(interface, duration, buffer)
        inputs = paths_and_buffers(captures, "a capture")
        saved = None if model is None else with_home(model)
        super().__init__(
            lambda: _core.FlowReader(where, options, inputs, live, saved),
            named_files(labels) + named_files(model),
        )

    def stop(self) -> None:
        """End a live capture. The flows that are still open follow. Any thread may call this."""
        self._source.stop()

    def _tables_in_place(self) -> Iterator[_core.Table]:
        return iter(lambda: self._advance(self._source.next_in_place), None)


@arguments_of(FlowReader)
def flows(*arguments: Any, **options: Any) -> pa.Table:
    """Compute one row of features for each bidirectional flow.

    pandas, Polars and DuckDB take the table as it is. Numbers and times are not copied on the way.
    """
    with FlowReader(*arguments, **options) as reader:
        return reader.read_all()


@arguments_of(FlowReader)
def stream_flows(*arguments: Any, **options: Any) -> pa.RecordBatchReader:
    """Yield the rows of `flows` in batches, in memory that follows the open flows and not the input."""
    reader = FlowReader(*arguments, **options)
    return pa.RecordBatchReader.from_batches(reader.schema, reader)
