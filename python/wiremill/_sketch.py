"""Quantiles of arrays and columns: exact, or from a sketch."""

from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, Literal, Self, TypeAlias, overload

import pyarrow as pa

from . import _core
from ._errors import UsageError
from ._inputs import batches_of, converted, imported, is_table, readable_type, stored_type, view_of
from ._options import DEVICE, Device, filled

Fraction: TypeAlias = float | str | Decimal
Interpolation = Literal["none", "linear"]


def is_one(q: object) -> bool:
    return isinstance(q, str) or not isinstance(q, Iterable) or getattr(q, "ndim", 1) == 0


def decimals_of(q: Any) -> list[str]:
    """str gives the shortest decimal for the number's own type, so a float32 0.07 is 0.07 too."""
    return [str(q)] if is_one(q) else [str(fraction) for fraction in q]


def is_plain_array(values: Any) -> bool:
    """Arrow reads the others: masks, times, objects and half precision."""
    if not hasattr(values, "__dlpack__") or is_table(values) or hasattr(values, "mask"):
        return False
    dtype = getattr(values, "dtype", None)
    return not hasattr(dtype, "kind") or (dtype.kind in "biuf" and dtype.name != "float16")  # type: ignore[union-attr]


def in_native_layout(array: Any) -> Any:
    """A NumPy array, or a copy of it if DLPack and Arrow cannot describe its bytes."""
    if array.dtype.char == "g":
        raise UsageError("values must be at most 64 bits wide: round longdouble with astype(float)")
    if array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def from_decimals(table: pa.Table) -> pa.Table:
    """Exact integers, or else the nearest doubles, which Arrow's direct cast misses."""
    text = pa.chunked_array([converted(chunk, pa.string()) for chunk in table[0].chunks], pa.string())
    for kind in (pa.int64(), pa.uint64()):
        with suppress(pa.ArrowInvalid):
            return pa.table({"": text.cast(kind)})
    return pa.table({"": text.cast(pa.float64())})


def numbers_of(values: Any) -> tuple[list[_core.Table] | _core.Matrix, pa.DataType | None]:
    """All the items as one column, and its type if Arrow gave it one."""
    if getattr(values, "ndim", 1) != 1 and hasattr(values, "reshape"):
        values = values.reshape(-1)
    if hasattr(getattr(values, "flags", None), "aligned"):
        values = in_native_layout(values)
    if is_plain_array(values):
        array = view_of(values)
        if array.columns != 1:
            raise UsageError(f"values must be one column, not {array.columns}")
        return array, None
    if isinstance(values, str | bytes):
        raise UsageError("values must be numbers; wiremill.quantiles reads files")
    try:
        if not is_table(values):
            values = pa.array([values] if isinstance(values, Real) else values)
        reader = batches_of(values, None)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise UsageError(f"values must be numbers: {error}") from None
    if len(reader.schema) != 1:
        raise UsageError(
            f"values must be one column, not {len(reader.schema)}; wiremill.quantiles takes tables"
        )
    if pa.types.is_decimal(stored_type(reader.schema.types[0])):
        reader = from_decimals(reader.read_all()).to_reader()
    kind = readable_type(reader.schema.types[0])
    if kind in (None, pa.string()):
        raise UsageError(f"values must be numbers, not {reader.schema.types[0]}")
    batches = list(reader) or [pa.RecordBatch.from_pylist([], reader.schema)]
    return [imported(batch, {0: kind}) for batch in batches], kind


def quantile(
    values: Any,
    q: Fraction | Iterable[Fraction],
    *,
    interpolation: Interpolation = "none",
    device: Device = DEVICE,
    threads: int | None = None,
) -> Any:
    """The exact quantile of the finite values, or a list of several. None if there is no such value.

    Integers stay integers, and times come as pyarrow scalars. The values are neither copied nor reordered.

    Parameters
    ----------
    values
        An array from NumPy, PyTorch, CuPy or any other DLPack library, in host or GPU memory; a column from
        pyarrow, pandas or Polars; or a list.
    q
        From 0 to 1, taken as the decimal that it prints as. The answer has the rank max(1, ceil(q n)).
    interpolation
        "linear" interpolates between two values instead, as numpy.quantile does.
    device
        "auto" works on the GPU if the values lie there, and otherwise on whichever device should be faster.
    threads
        Worker threads; one for each core by default.
    """
    where = filled(_core.ContextOptions(), device=device, threads=threads)
    numbers, kind = numbers_of(values)
    answers: list[Any] = _core.exact_quantiles(where, numbers, decimals_of(q), str(interpolation))
    if kind is not None and pa.types.is_timestamp(kind):
        answers = [None if answer is None else pa.scalar(answer, kind) for answer in answers]
    return answers[0] if is_one(q) else answers


class QuantileSketch:
    """Quantiles within a relative error, in bounded memory: OpenTelemetry's exponential histogram.

    Its state depends only on which values it was given, not on their order, the device, or how sketches were
    merged. Several threads may update one at once.

    Parameters
    ----------
    relative_error
        The most that an answer may be off by, as a share of the true one. At least 0.00034.
    device
        "auto" counts on the GPU if the values lie there, and otherwise on whichever device should be faster.
    threads
        Worker threads; one for each core by default.
    """

    __module__ = "wiremill"

    def __init__(
        self,
        relative_error: float = _core.usual_relative_error,
        *,
        device: Device = DEVICE,
        threads: int | None = None,
    ) -> None:
        if not isinstance(relative_error, Real):
            raise UsageError(f"relative_error cannot be {relative_error!r}")
        self._settings: dict[str, Any] = {"device": device, "threads": threads}
        self._where: _core.ContextOptions = filled(_core.ContextOptions(), **self._settings)
        self._sketch: _core.QuantileSketch = _core.QuantileSketch(float(relative_error))

    @classmethod
    def from_json(cls, text: str | bytes, *, device: Device = DEVICE, threads: int | None = None) -> Self:
        """Read an ExponentialHistogramDataPoint in OTLP JSON, or a request that holds just one."""
        sketch = cls(device=device, threads=threads)
        sketch._sketch = _core.QuantileSketch.from_json(text.decode() if isinstance(text, bytes) else text)
        return sketch

    def to_json(self) -> str:
        """An ExponentialHistogramDataPoint in OTLP JSON."""
        return self._sketch.to_json()

    def update(self, values: Any) -> Self:
        """Add a number, or the values that `wiremill.quantile` takes, except times."""
        self._sketch.update(self._where, numbers_of(values)[0])
        return self

    def merge(self, other: "QuantileSketch") -> Self:
        """Add another sketch's values. The result has the larger of the two relative errors."""
        if not isinstance(other, QuantileSketch):
            raise UsageError(f"a sketch merges with a sketch, not with {type(other).__name__}")
        self._sketch.merge(other._sketch)
        return self

    @overload
    def quantile(self, q: Fraction) -> float | None: ...  # type: ignore[overload-overlap]
    @overload
    def quantile(self, q: Iterable[Fraction]) -> list[float | None]: ...
    def quantile(self, q: Any) -> Any:
        """The estimate of one quantile, or a list of several. None if there is no finite value."""
        answers = [self._sketch.quantile(decimal) for decimal in decimals_of(q)]
        return answers[0] if is_one(q) else answers

    @property
    def count(self) -> int:
        """Of the finite values. Nulls, NaN and infinities are counted apart."""
        return self._sketch.count

    @property
    def nulls(self) -> int:
        return self._sketch.nulls

    @property
    def nans(self) -> int:
        return self._sketch.nans

    @property
    def infinities(self) -> int:
        return self._sketch.infinities

    @property
    def min(self) -> float | None:
        return self.quantile(0)

    @property
    def max(self) -> float | None:
        return self.quantile(1)

    @property
    def relative_error(self) -> float:
        """The bound that holds, which is at most the one that was asked for."""
        return self._sketch.relative_error

    @property
    def scale(self) -> int:
        """OpenTelemetry's: there are 2**scale buckets from each power of two to the next."""
        return self._sketch.scale

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QuantileSketch) and self._sketch.equals(other._sketch)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<wiremill.QuantileSketch of {self.count:,} values, within {self.relative_error:.2%}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self).from_json, **self._settings), (self.to_json(),)
