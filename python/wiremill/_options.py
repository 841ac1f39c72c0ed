"""Keyword arguments into the library's option structs, which hold the defaults."""

import inspect
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, ParamSpec, TypeVar, cast

from . import _core
from ._errors import UsageError

Device = Literal["auto", "cpu", "gpu"]

CONTEXT = _core.ContextOptions()
DEVICE = cast(Device, CONTEXT.device)

Options = TypeVar("Options")
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def filled(options: Options, **values: object) -> Options:
    """Set each value that is not None."""
    for name, value in values.items():
        try:
            if value is not None:
                setattr(options, name, value)
        except TypeError:
            raise UsageError(f"{name} cannot be {value!r}") from None
    return options


def with_home(path: str | os.PathLike[str]) -> str:
    """Expand `~`. Path.expanduser would refuse a name such as "~list.txt"."""
    return os.path.expanduser(path)  # noqa: PTH111


def named_files(given: object) -> list[str]:
    """The file that an argument names, if it is a path."""
    return [str(Path(with_home(given)).absolute())] if isinstance(given, str | os.PathLike) else []


def name_list(names: str | Iterable[str] | None) -> list[str] | None:
    """A string is a list with commas, as on the command line."""
    if isinstance(names, str):
        return names.split(",")
    return None if names is None else list(names)


def column_list(columns: str | Iterable[str] | None) -> list[str] | None:
    names = name_list(columns)
    if names == []:
        raise UsageError("columns is empty")
    return names


def arguments_of(
    model: Callable[Arguments, object],
) -> Callable[[Callable[..., Result]], Callable[Arguments, Result]]:
    """Give a function that forwards its arguments the signature and the parameter list of `model`."""

    def decorate(function: Callable[..., Result]) -> Callable[Arguments, Result]:
        returns = inspect.signature(function).return_annotation
        vars(function)["__signature__"] = inspect.signature(model).replace(return_annotation=returns)
        _, heading, parameters = (inspect.getdoc(model) or "").partition("\n\nParameters\n")
        function.__doc__ = (inspect.getdoc(function) or "") + heading + parameters
        return function

    return decorate
