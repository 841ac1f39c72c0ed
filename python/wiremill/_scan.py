"""Files and captures to tables of matches."""

from typing import Any

import pyarrow as pa

from . import _core
from ._captures import Captures, paths_and_buffers
from ._errors import UsageError
from ._matcher import Matcher, Patterns
from ._options import DEVICE, Device, arguments_of, filled
from ._reader import Reader
from ._signatures import Paths, Signatures, Variables

DEFAULTS = _core.ScanOptions()
FINDING_DEFAULTS = _core.FindingOptions()


def refuse(purpose: str, **is_given: bool) -> None:
    for name, given in is_given.items():
        if given:
            raise UsageError(f"{name} does not go with {purpose}")


class ScanReader(Reader[_core.ScanReader | _core.FindingReader]):
    """The matches in files and traffic, one batch at a time, and the stats of the run.

    Iterating gives pyarrow.RecordBatch objects, in bounded memory however many matches there are.

    Parameters
    ----------
    paths
        A file, folder or glob, a file's bytes, or a list of these. Each is scanned by itself, in this order.
    patterns
        A Matcher, or what one is made from: a list of bytes or text, a dict from names to these, or the path
        of a list file. Or Signatures, which give a row for each file and rule that holds for it.
    clamav, yara, define
        In place of `patterns`: what Signatures are made from.
    ignore_case
        Whether ASCII letters match in either case. A Matcher has its own setting.
    raw
        Scan the bytes as they are stored: no traffic of captures, and no members of archives.
    count
        Give one row for each file and pattern that occurs in it, with the number of matches.
    reassembly_memory
        The most bytes to hold for TCP streams and IP fragments.
    max_depth
        With signatures: of archives within archives.
    max_expansion
        With signatures: a file may unpack to this many times its size, or to 256 MiB if that is more.
    file_memory
        With signatures: the most bytes to hold of files that a rule must see in one piece.
    device
        "auto" takes the GPU when that should be faster; "gpu" without one raises DeviceError.
    threads
        Worker threads; one for each core by default.
    gpu_memory
        The most bytes of GPU memory to work in. What does not fit goes to host memory.

    Warns
    -----
    DamageWarning
        For each file that is cut, damaged, unreadable or only partly scanned. The result holds the rest.
    """

    __module__ = "wiremill"

    def __init__(
        self,
        paths: Captures,
        patterns: Matcher | Signatures | Patterns | None = None,
        *,
        clamav: Paths | None = None,
        yara: Paths | None = None,
        define: Variables | None = None,
        ignore_case: bool | None = None,
        raw: bool = DEFAULTS.raw,
        count: bool = DEFAULTS.count,
        reassembly_memory: int = DEFAULTS.reassembly_memory,
        max_depth: int = FINDING_DEFAULTS.max_depth,
        max_expansion: int = FINDING_DEFAULTS.max_expansion,
        file_memory: int = FINDING_DEFAULTS.file_memory,
        device: Device = DEVICE,
        threads: int | None = None,
        gpu_memory: int | None = None,
    ) -> None:
        where = filled(_core.ContextOptions(), device=device, threads=threads, gpu_memory=gpu_memory)
        inputs = paths_and_buffers(paths, "an input")
        if patterns is not None:
            refuse("patterns", clamav=clamav is not None, yara=yara is not None, define=define is not None)
        elif clamav is None and yara is None:
            raise UsageError("patterns, clamav or yara is required")
        else:
            patterns = Signatures(clamav=clamav, yara=yara, define=define, threads=threads)

        if isinstance(patterns, Signatures):
            refuse("signatures", ignore_case=ignore_case is not None, count=count)
            limits = {"max_depth": max_depth, "max_expansion": max_expansion, "file_memory": file_memory}
            sweep = filled(_core.FindingOptions(), raw=raw, **limits)
            compiled = patterns._compiled
            super().__init__(lambda: _core.FindingReader(where, sweep, inputs, compiled), patterns._files)
            return
        options = filled(_core.ScanOptions(), raw=raw, count=count, reassembly_memory=reassembly_memory)
        if not isinstance(patterns, Matcher):
            patterns = Matcher(patterns, ignore_case=bool(ignore_case), device=device, threads=threads)
        elif ignore_case not in (None, patterns.ignore_case):
            raise UsageError(f"the Matcher was made with ignore_case={patterns.ignore_case}")
        super().__init__(
            lambda: _core.ScanReader(where, options, inputs, patterns._compiled), patterns._files
        )


@arguments_of(ScanReader)
def scan(*arguments: Any, **options: Any) -> pa.Table:
    """Find every occurrence of patterns in files and traffic, or the signatures that hold for files."""
    with ScanReader(*arguments, **options) as reader:
        return reader.read_all()


@arguments_of(ScanReader)
def stream_scan(*arguments: Any, **options: Any) -> pa.RecordBatchReader:
    """Yield the rows of `scan` in batches, in bounded memory."""
    reader = ScanReader(*arguments, **options)
    return pa.RecordBatchReader.from_batches(reader.schema, reader)
