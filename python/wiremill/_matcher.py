"""Many byte strings at once, in a buffer."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any, TypeAlias

import pyarrow as pa

from . import _core
from ._errors import UsageError, WiremillWarning, warn
from ._inputs import where_it_lies
from ._options import DEVICE, Device, filled, named_files, with_home

Pattern: TypeAlias = str | bytes | bytearray
Patterns: TypeAlias = str | os.PathLike[str] | Iterable[Pattern] | Mapping[str, Pattern]

DEFAULTS = _core.MatcherOptions()
MATCHES = pa.schema([pa.field("offset", pa.uint64(), False), pa.field("pattern", pa.uint32(), False)])


class Named(tuple[list[bytes], list[str]]):
    """Patterns and their names, which may repeat, as a pickle holds them."""

    __slots__ = ()


def patterns_and_names(patterns: object) -> tuple[list[Any], list[Any]]:
    if isinstance(patterns, Named):
        return patterns
    if isinstance(patterns, Mapping):
        return list(patterns.values()), list(patterns)
    if isinstance(patterns, pa.Array | pa.ChunkedArray):
        return patterns.to_pylist(), []
    # These are iterable too, but give numbers, lines with their ends, or the names of columns.
    misleading = (
        isinstance(patterns, bytes | bytearray)
        or hasattr(patterns, "read")
        or hasattr(type(patterns), "columns")
    )
    if misleading or not isinstance(patterns, Iterable):
        raise UsageError(f"patterns must be a list, a dict or a file's path, not {type(patterns).__name__}")
    return list(patterns), []


def array_of(numbers: memoryview, kind: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(numbers)])


def text_of(data: object) -> object:
    if isinstance(data, str):
        raise UsageError("offsets count bytes, so data cannot be str: pass data.encode()")
    return where_it_lies(data)


class Matcher:
    """Compiled patterns. Several threads may search with one at once.

    Parameters
    ----------
    patterns
        A list of bytes or of text, which is taken as UTF-8; a dict from names to these; or the path of a
        list file, as for `wiremill scan --patterns`.
    ignore_case
        Whether ASCII letters match in either case.
    device
        Where `find` and `count` run. "auto" searches GPU memory on the GPU, and host memory on whichever
        device should be faster.
    threads
        Worker threads; one for each core by default.
    """

    __module__ = "wiremill"

    def __init__(
        self,
        patterns: Patterns,
        *,
        ignore_case: bool = DEFAULTS.ignore_case,
        device: Device = DEVICE,
        threads: int | None = None,
    ) -> None:
        self._settings: dict[str, Any] = {"ignore_case": ignore_case, "device": device, "threads": threads}
        self._where = filled(_core.ContextOptions(), device=device, threads=threads)
        options = filled(_core.MatcherOptions(), ignore_case=ignore_case)
        self._files = named_files(patterns)
        if isinstance(patterns, str | os.PathLike):
            self._compiled = _core.Matcher(self._where, options, with_home(patterns))
        else:
            self._compiled = _core.Matcher(self._where, options, *patterns_and_names(patterns))
        if doubt := self._compiled.doubt():
            warn(doubt, WiremillWarning)

    def find(self, data: Any) -> pa.Table:
        """Every occurrence, by `offset` and then by `pattern`, which is its number in the list.

        `data` is bytes, or a contiguous array of bytes in host or GPU memory. It is not copied.
        """
        offsets, patterns = self._compiled.find(self._where, text_of(data))
        columns = [array_of(offsets, pa.uint64()), array_of(patterns, pa.uint32())]
        return pa.Table.from_arrays(columns, schema=MATCHES)

    def count(self, data: Any) -> pa.Array:
        """How often each pattern occurs in `data`. It needs no memory for the matches."""
        return array_of(self._compiled.count(self._where, text_of(data)), pa.uint64())

    @cached_property
    def labels(self) -> pa.Array:
        """What `scan` writes for each pattern: its name, its text, or its bytes in hex."""
        return pa.array(self._compiled.labels(), pa.large_string())

    @property
    def ignore_case(self) -> bool:
        return bool(self._settings["ignore_case"])

    @property
    def table_bytes(self) -> int:
        """The size of the tables that a search reads."""
        return self._compiled.table_bytes()

    def __len__(self) -> int:
        return len(self._compiled)

    def __repr__(self) -> str:
        return f"<wiremill.Matcher of {len(self):,} patterns>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Matcher, **self._settings), (
            Named((self._compiled.patterns(), self._compiled.names())),
        )
