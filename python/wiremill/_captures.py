"""From what a user names to paths and buffers."""

import errno
import glob
import os
from collections.abc import Iterable
from typing import TypeAlias

from . import _core
from ._errors import UsageError
from ._options import filled, with_home

Capture: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
Captures: TypeAlias = Capture | Iterable[Capture]


def expand(name: str) -> list[str]:
    """Do a shell's work on `~` and wildcards, unless a file has this very name."""
    if os.path.lexists(name):
        return [name]
    name = with_home(name)
    if os.path.lexists(name) or glob.escape(name) == name:
        return [name]
    if matches := glob.glob(name, recursive=True):  # noqa: PTH207
        return sorted(matches)
    raise FileNotFoundError(errno.ENOENT, "No file matches", name)


def bytes_of(capture: object) -> memoryview | None:
    try:
        view = memoryview(capture)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None
    return view.cast("B") if view.itemsize == 1 and view.c_contiguous else None


def live_input(interface: str | None, duration: float | None, buffer: int | None) -> _core.LiveInput | None:
    if interface is not None:
        return filled(_core.LiveInput(), interface=interface, duration=duration, buffer=buffer)
    if (duration, buffer) != (None, None):
        raise UsageError("duration and buffer need an interface")
    return None


def paths_and_buffers(captures: Captures, noun: str) -> list[str | memoryview]:
    # A file object is iterable too, but its lines are no captures.
    several = (
        isinstance(captures, Iterable) and not isinstance(captures, str) and not hasattr(captures, "read")
    )
    items: Iterable[object] = captures if several and bytes_of(captures) is None else [captures]  # type: ignore[assignment]
    inputs: list[str | memoryview] = []
    for capture in items:
        if isinstance(capture, str | os.PathLike):
            inputs += expand(os.fsdecode(capture))
        elif (view := bytes_of(capture)) is not None:
            inputs.append(view)
        else:
            raise UsageError(f"{noun} is a path or bytes, not {type(capture).__name__}")
    return inputs
