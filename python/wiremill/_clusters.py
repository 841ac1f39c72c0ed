"""Clusters of the rows of tables and of the flows of captures."""

import os
from collections.abc import Iterable
from typing import Any, Literal

import pyarrow as pa

from . import _core
from ._captures import paths_and_buffers
from ._errors import UsageError
from ._options import DEVICE, Device, arguments_of, column_list, filled, named_files, with_home
from ._quantiles import as_table, names_files
from ._reader import Reader
from ._sources import file_source, table_source

Scale = Literal["none", "standard", "log"]


class ClusterReader(Reader[_core.ClusterReader]):
    """The rows of the input with their `cluster` and `distance`, in batches. `stats` describes the clusters.

    Iterating gives pyarrow.RecordBatch objects.

    Parameters
    ----------
    data
        A table or a stream of batches, such as a FlowReader; a dict of columns; or paths of tables or
        captures. A capture stands for its flows.
    k
        The number of clusters; 8 by default. Of several, such as range(2, 13), the best by
        silhouette is kept.
    columns
        The features. By default all numbers, except constant ones and addresses, ports, times and codes.
    scale
        "log", the default, takes sign(x) ln(1 + |x|) before "standard" scaling.
    weights
        A column of sample weights.
    seed
        The same seed gives the same result, on any device; 0 by default.
    starts
        How many starts to try. The one with the least inertia is kept.
    max_iterations
        Of each start.
    tolerance
        A start ends when its centres' squared moves add up to less than this share of the mean variance.
    save_model
        A file for the centres and the scaling, as JSON.
    model
        Such a file. Nothing is then fitted, and rows come as they are read.
    decimal
        "." or ",", where numbers in text leave it open.
    memory
        The most bytes for rows and their features; half of the machine's by default.
    device
        "auto" takes the GPU when that should be faster; "gpu" without one raises DeviceError.
    threads
        Worker threads; one for each core by default.
    gpu_memory
        The most bytes of GPU memory to work in. Rows that do not fit are streamed.
    """

    __module__ = "wiremill"

    def __init__(
        self,
        data: Any,
        k: int | str | Iterable[int] | None = None,
        *,
        columns: str | Iterable[str] | None = None,
        scale: Scale | None = None,
        weights: str | None = None,
        seed: int | None = None,
        starts: int | None = None,
        max_iterations: int | None = None,
        tolerance: float | None = None,
        save_model: str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
        decimal: str | None = None,
        memory: int | None = None,
        device: Device = DEVICE,
        threads: int | None = None,
        gpu_memory: int | None = None,
    ) -> None:
        where = filled(_core.ContextOptions(), device=device, threads=threads, gpu_memory=gpu_memory)
        run = {"seed": seed, "starts": starts, "max_iterations": max_iterations, "tolerance": tolerance}
        fit = {
            "columns": column_list(columns),
            "scale": scale,
            "weights": weights,
            "save_model": save_model and with_home(save_model),
        }
        options = filled(
            _core.ClusterOptions(),
            fit=filled(_core.KMeansOptions(), **run),
            decimal=decimal,
            memory=memory,
            **fit,
        )
        if k is not None:
            options.set_k(
                ",".join(map(str, k)) if isinstance(k, Iterable) and not isinstance(k, str) else str(k)
            )
        if model is not None:
            if given := [name for name, value in {"k": k, **fit, **run}.items() if value is not None]:
                raise UsageError(f"{given[0]} does not go with a model, which is fitted already")
            options.load_model(with_home(model))
        if names_files(data):
            inputs = paths_and_buffers(data, "an input")
            super().__init__(
                lambda: _core.ClusterReader(where, options, inputs, file_source), named_files(model)
            )
        else:
            source = table_source(as_table(data), None, options.columns)
            super().__init__(lambda: _core.ClusterReader(where, options, source), named_files(model))


@arguments_of(ClusterReader)
def cluster(*arguments: Any, **options: Any) -> pa.Table:
    """Cluster rows by k-means, with defaults that suit flows, and add each one's `cluster` and `distance`."""
    with ClusterReader(*arguments, **options) as reader:
        return reader.read_all()
