"""ClamAV's signatures and YARA's rules."""

import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from . import _core
from ._errors import UsageError, WiremillWarning, warn
from ._options import filled, named_files, with_home

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Variables: TypeAlias = Mapping[str, bool | int | float | str]


def path_list(name: str, given: Paths | None) -> list[str]:
    paths = [] if given is None else [given] if isinstance(given, str | os.PathLike) else given
    try:
        return [with_home(path) for path in paths]
    except TypeError:
        raise UsageError(f"{name} must be a path or a list of paths, not {given!r}") from None


def checked(define: Variables) -> dict[str, bool | int | float | str]:
    for name, value in define.items():
        fits = isinstance(value, float | str) or (isinstance(value, int) and -(2**63) <= value < 2**63)
        if not (isinstance(name, str) and fits):
            raise UsageError(f"the variable {name!r} cannot be {value!r}")
    return dict(define)


class Signatures:
    """Compiled signatures and rules, for `scan`. Several threads may scan with them at once.

    Parameters
    ----------
    clamav
        A database file, a container such as main.cvd, or a folder of these; or a list of them.
    yara
        A file or folder of rules, as "PATH" or "NAMESPACE:PATH"; or a list of them.
    yara_text
        Rules as text.
    define
        YARA's external variables.
    threads
        Worker threads; one for each core by default.

    Warns
    -----
    WiremillWarning
        If some signatures cannot be evaluated.
    """

    __module__ = "wiremill"

    libyara_version: str = _core.libyara_version

    def __init__(
        self,
        *,
        clamav: Paths | None = None,
        yara: Paths | None = None,
        yara_text: str | None = None,
        define: Variables | None = None,
        threads: int | None = None,
    ) -> None:
        if not isinstance(yara_text, str | None):
            raise UsageError(f"yara_text must be text, not {type(yara_text).__name__}")
        self._compiled = _core.Signatures(
            filled(_core.ContextOptions(), threads=threads),
            path_list("clamav", clamav),
            path_list("yara", yara),
            yara_text,
            checked(define or {}),
        )
        self._files = [name for path in self._compiled.files() for name in named_files(path)]
        if note := self._compiled.skipped_note():
            warn(note, WiremillWarning)

    @property
    def skipped(self) -> dict[str, int]:
        """The signatures that are not evaluated, by reason."""
        return self._compiled.skipped()

    def __len__(self) -> int:
        return len(self._compiled)

    def __repr__(self) -> str:
        return f"<wiremill.Signatures, {len(self):,} of them>"
