"""Exceptions and warnings. What the operating system refuses is an OSError, as everywhere in Python."""

import sys
import warnings
from types import FrameType


class Error(Exception):
    """The base of wiremill's own exceptions."""

    __module__ = "wiremill"


class UsageError(Error, ValueError):
    """An option or argument that can never work."""

    __module__ = "wiremill"


class FormatError(Error, ValueError):
    """Input that is not in a format that the operation reads."""

    __module__ = "wiremill"


class DeviceError(Error, RuntimeError):
    """The GPU is missing or unusable, or a CUDA call failed."""

    __module__ = "wiremill"


class WiremillWarning(UserWarning):
    """Something that you should know, such as a file in a folder that was ignored."""

    __module__ = "wiremill"


class DamageWarning(WiremillWarning):
    """Part of the input was damaged or unreadable; the result holds the rest."""

    __module__ = "wiremill"


def warn(message: str, category: type[WiremillWarning]) -> None:
    """Warn at the user's line, every time: warnings.warn would be silent on a second run."""
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    module = frame.f_globals.get("__name__", "")
    warnings.warn_explicit(message, category, frame.f_code.co_filename, frame.f_lineno, module)
