"""Files and captures to tables of matches."""

from typing import Any

import pyarrow as pa

from . import _core
from ._captures import Captures, paths_and_buffers
from ._errors import UsageError
from ._matcher import Matcher, Patterns
from ._options import DEVICE, Device, arguments_of, filled
from ._reader import Reader

DEFAULTS = _core.ScanOptions()


class ScanReader(Reader[_core.ScanReader]):
    """The matches in files and traffic, one batch at a time, and the stats of the run.

    Iterating gives pyarrow.RecordBatch objects, in bounded memory however many matches there are.

    Parameters
    ----------
    paths
        A file, folder or glob, a file's bytes, or a list of these. Each is scanned by itself, in this order.
    patterns
        A Matcher, or what one is made from: a list of bytes or text, a dict from names to these, or the path
        of a list file.
    ignore_case
        Whether ASCII letters match in either case. A Matcher has its own setting.
    raw
        Scan a capture's bytes as any other file's, and not as traffic.
    count
        Give one row for each file and pattern that occurs in it, with the number of matches.
    reassembly_memory
        The most bytes to hold for TCP streams and IP fragments.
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
        paths: Captures,
        patterns: Matcher | Patterns,
        *,
        ignore_case: bool | None = None,
        raw: bool = DEFAULTS.raw,
        count: bool = DEFAULTS.count,
        reassembly_memory: int = DEFAULTS.reassembly_memory,
        device: Device = DEVICE,
        threads: int | None = None,
        gpu_memory: int | None = None,
    ) -> None:
        where = filled(_core.ContextOptions(), device=device, threads=threads, gpu_memory=gpu_memory)
        options = filled(_core.ScanOptions(), raw=raw, count=count, reassembly_memory=reassembly_memory)
        inputs = paths_and_buffers(paths, "an input")
        if not isinstance(patterns, Matcher):
            patterns = Matcher(patterns, ignore_case=bool(ignore_case), device=device, threads=threads)
        elif ignore_case not in (None, patterns.ignore_case):
            raise UsageError(f"the Matcher was made with ignore_case={patterns.ignore_case}")
        super().__init__(
            lambda: _core.ScanReader(where, options, inputs, patterns._compiled), patterns._files
        )


@arguments_of(ScanReader)
def scan(*arguments: Any, **options: Any) -> pa.Table:
    """Find every occurrence of every pattern in files, and in the reassembled traffic of captures."""
    with ScanReader(*arguments, **options) as reader:
        return reader.read_all()


@arguments_of(ScanReader)
def stream_scan(*arguments: Any, **options: Any) -> pa.RecordBatchReader:
    """Yield the rows of `scan` in batches, in bounded memory."""
    reader = ScanReader(*arguments, **options)
    return pa.RecordBatchReader.from_batches(reader.schema, reader)
