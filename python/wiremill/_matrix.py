"""Tables and arrays to the matrix that a model takes."""

from collections.abc import Iterable
from typing import Any, Literal, cast

from . import _core
from ._errors import UsageError
from ._inputs import is_table, tables_of, view_of
from ._options import DEVICE, Device, column_list, filled

RealType = Literal["float32", "float64"] | type

DEFAULTS = _core.MatrixOptions()
DTYPE = cast(RealType, DEFAULTS.dtype)


class Matrix:
    """Rows of numbers in host or GPU memory.

    torch.from_dlpack, cupy.from_dlpack and their like take it without a copy. numpy.asarray does so too, or
    copies it from the GPU.
    """

    __module__ = "wiremill"

    def __init__(self, values: _core.Matrix, lender: Any = None) -> None:
        self._values = values
        self._array = values.as_array() if lender is None else lender

    @property
    def shape(self) -> tuple[int, int]:
        return self._values.rows, self._values.columns

    @property
    def dtype(self) -> str:
        return self._values.dtype

    @property
    def device(self) -> str:
        """Where the numbers lie: "cpu" or "gpu"."""
        return self._values.device

    @property
    def columns(self) -> list[str]:
        """The names of the columns, if they came from a table."""
        return self._values.names

    def __len__(self) -> int:
        return self._values.rows

    def __repr__(self) -> str:
        return (
            f"<wiremill.Matrix {self.shape[0]} x {self.shape[1]} {self.dtype} on the {self.device.upper()}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return restored, (self.__array__(), self.columns)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, number = self._array.__dlpack_device__()
        return kind, number

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy  # Only NumPy calls this, so the package need not depend on it.

        if self.device == "gpu" and copy is False:
            raise UsageError("NumPy cannot use GPU memory without a copy")
        on_host = (
            matrix(self, dtype=cast(RealType, self.dtype), device="cpu") if self.device == "gpu" else self
        )
        array = on_host._array if isinstance(on_host._array, numpy.ndarray) else numpy.from_dlpack(on_host)
        return (numpy.array if copy else numpy.asarray)(array, dtype=dtype)


def restored(array: Any, columns: list[str]) -> Matrix:
    made = matrix(array, dtype=array.dtype)
    made._values.names = columns
    return made


def matrix(
    data: Any,
    *,
    columns: str | Iterable[str] | None = None,
    dtype: RealType = DTYPE,
    missing: float = DEFAULTS.missing,
    device: Device = DEVICE,
    threads: int | None = None,
) -> Matrix:
    """Gather numbers into one row-major matrix.

    Parameters
    ----------
    data
        A FlowReader, whose rows stay on the GPU if they are computed there; a table or column from pyarrow,
        pandas, Polars, DuckDB or any other Arrow library; or a 1-D or 2-D array from NumPy, PyTorch, CuPy or
        any other DLPack library. An array that needs no change is not copied.
    columns
        The columns to take from a table, in this order. By default, all that hold numbers.
    dtype
        "float32" or "float64".
    missing
        What stands for a null or a NaN.
    device
        "auto" leaves the result where the data lies; "cpu" and "gpu" move it.
    threads
        Worker threads; one for each core by default.
    """
    where = filled(_core.ContextOptions(), device=device, threads=threads)
    names = column_list(columns)
    type_name = "float64" if dtype is float else getattr(dtype, "__name__", str(dtype).removeprefix("torch."))
    options = filled(_core.MatrixOptions(), columns=names, dtype=type_name, missing=missing)
    if is_table(data):
        return Matrix(_core.convert_tables(where, options, list(tables_of(data, names))))
    given = view_of(data)
    if isinstance(data, Matrix):
        given.names = data.columns
    made = _core.convert_matrix(where, options, given)
    if not made.shares_memory_with(given):
        return Matrix(made)
    # The array's own library knows whether the memory may be written, and what its streams have done since.
    return Matrix(made, data) if len(data.shape) == 2 else Matrix(made, data[:, None])
