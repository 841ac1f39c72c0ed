"""The tables for `cluster`."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from captures import BIN, Captures, devices
from quantiles import CORES, has, median_seconds
from tables import print_row, start_table

import wiremill

ITERATIONS = 10
# Takes the rows, the start and the number of iterations, and gives the centres.
Fit = Callable[[Any, Any, int], Any]


def mixture(rows: int, columns: int) -> Any:
    """Overlapping Gaussian blobs of unequal sizes, in which no start converges within the iterations."""
    random = np.random.default_rng(1)
    points = random.standard_normal((1000, columns), np.float32)
    data = np.empty((rows, columns), np.float32)
    for part in np.array_split(data, 1 + rows // 100_000):
        random.standard_normal(dtype=np.float32, out=part)
        part += points[random.zipf(1.2, len(part)) % len(points)]
    return data


def flow_features(captures: Captures) -> Any:
    flows = wiremill.flows(captures(["office"])["office"].path)
    logs = np.log1p(np.asarray(wiremill.matrix(flows.drop_columns(["src_port", "dst_port"]), missing=0)))
    logs = logs[:, logs.max(0) > logs.min(0)]
    return np.ascontiguousarray((logs - logs.mean(0, np.float64)) / logs.std(0, np.float64), np.float32)


def shapes(captures: Captures) -> Iterator[tuple[str, Any, Any]]:
    """A name, rows, and distinct rows to start from. A small machine gets a tenth of the large shapes."""
    share = 1 if CORES >= 8 else 10
    for name, make, counts in [
        ("blobs", partial(mixture, 10_000_000 // share, 80), [16, 256]),
        ("blobs", partial(mixture, 1_000_000 // share, 128), [4096]),
        ("blobs", partial(mixture, 100_000, 8), [8]),
        ("flows", partial(flow_features, captures), [16, 256]),
    ]:
        data = make()
        random = np.random.default_rng(2)
        for k in counts:
            start = random.permutation(np.unique(data[random.integers(0, len(data), 20 * k)], axis=0))[:k]
            yield f"{name}, {len(data):,} x {data.shape[1]}, k = {k}", data, start


def ours(device: Any, data: Any, start: Any, iterations: int) -> Any:
    fitted = wiremill.KMeans(len(start), init=start, max_iter=iterations, tol=0, device=device).fit(data)
    if fitted.n_iter_ != iterations:
        print(f"converged after {fitted.n_iter_} of {iterations} iterations")
    return fitted.cluster_centers_


def scikit_learn(data: Any, start: Any, iterations: int) -> Any:
    from sklearn.cluster import KMeans

    return KMeans(len(start), init=start, n_init=1, max_iter=iterations, tol=0).fit(data).cluster_centers_


def with_faiss(data: Any, start: Any, iterations: int) -> Any:
    import faiss

    fit = faiss.Kmeans(
        data.shape[1],
        len(start),
        niter=iterations,
        max_points_per_centroid=len(data),
        min_points_per_centroid=1,
    )
    fit.train(data, init_centroids=start)
    fit.index.search(data, 1)  # The others give labels too.
    return fit.centroids


def with_torch(data: Any, start: Any, iterations: int) -> Any:
    import torch

    torch.set_float32_matmul_precision("high")
    centres = start
    for _ in range(iterations):
        labels = torch.addmm((centres * centres).sum(1), data, centres.T, alpha=-2).argmin(1)
        sums = torch.zeros_like(centres).index_add_(0, labels, data)
        centres = sums / torch.bincount(labels, minlength=len(centres)).clamp(min=1)[:, None]
    return centres.cpu().numpy()


def with_flash_kmeans(data: Any, start: Any, iterations: int) -> Any:
    os.environ.setdefault("TRITON_F32_DEFAULT", "tf32x3")  # The precision of a float, as our scores have.
    from flash_kmeans import batch_kmeans_Euclid

    found = batch_kmeans_Euclid(
        data[None], len(start), max_iters=iterations, tol=0, init_centroids=start[None]
    )
    return found[1][0].cpu().numpy()


def inertia(data: Any, centres: Any) -> str:
    scorer = wiremill.KMeans(len(centres), init=centres, max_iter=1).fit(data[: 50 * len(centres)])
    scorer.cluster_centers_ = centres
    return f"{-scorer.score(data):.7g}"


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Work that takes seconds runs once."""
    started = time.perf_counter()
    result = work()
    first = time.perf_counter() - started
    return first if first > 2 else median_seconds(work, 3), result


def kmeans_cpu(captures: Captures, _shapes: list[str], _scratch: Path) -> None:
    """Whole fits from one start. Each inertia is that of the program's centres, measured in float64."""
    fits: dict[str, Fit] = {"wiremill": partial(ours, "cpu"), "scikit-learn": scikit_learn}
    fits |= {"Faiss": with_faiss} if has("faiss") else {}
    for fit in fits.values():
        fit(mixture(1000, 8), mixture(2, 8), 1)  # Imports stay out of the times.
    start_table(
        f"k-means on the CPU, {ITERATIONS} iterations: seconds (inertia)",
        "Rows",
        *fits,
        "Faster peer over ours",
    )
    for name, data, start in shapes(captures):
        runs = [timed(partial(fit, data, start, ITERATIONS)) for fit in fits.values()]
        cells = [f"{seconds:.3g} ({inertia(data, centres)})" for seconds, centres in runs]
        print_row(name, *cells, f"{min(seconds for seconds, _ in runs[1:]) / runs[0][0]:.1f}")


def kmeans_gpu(captures: Captures, _shapes: list[str], _scratch: Path) -> None:
    """A step is what each iteration after the first adds to a fit of rows that lie on the GPU."""
    if "gpu" not in devices() or not has("torch"):
        return
    import torch

    fits: dict[str, Fit] = {"wiremill": partial(ours, "gpu"), "PyTorch, TF32": with_torch}
    fits |= {"flash-kmeans": with_flash_kmeans} if has("flash_kmeans") else {}
    start_table(
        "k-means on the GPU: ms a step, and ms for the fit (inertia)",
        "Rows",
        *fits,
        "wiremill, from the host",
    )
    for name, data, start in shapes(captures):
        rows, cells = torch.from_numpy(data).cuda(), []
        for program, fit in fits.items():
            run = partial(fit, rows, start if program == "wiremill" else torch.from_numpy(start).cuda())
            centres = run(ITERATIONS + 1)
            short, long = (1e3 * median_seconds(partial(run, count)) for count in (1, ITERATIONS + 1))
            cells.append(f"{(long - short) / ITERATIONS:.3g}, {long:.3g} ({inertia(rows, centres)})")
        print_row(
            name, *cells, f"{1e3 * median_seconds(partial(ours, 'gpu', data, start, ITERATIONS + 1), 3):.3g}"
        )


def cluster_command(captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """From a capture to its clustered flows, with the default features and seeding."""
    start_table("cluster, seconds", "Capture", "k", "Device", "Command, to Parquet", "Python, to a table")
    chosen: list[Any] = ["auto", *devices()[1:]]
    for name, capture in captures(["office 1 MB", "office"]).items():
        for k, device in product(["8", "2-12"], chosen):
            line: list[Any] = [
                BIN / "wiremill",
                "cluster",
                capture.path,
                "-k",
                k,
                "--device",
                device,
                "--quiet",
                "-o",
                scratch / "c.parquet",
            ]
            work: list[Callable[[], Any]] = [
                partial(subprocess.run, line, check=True),
                partial(wiremill.cluster, capture.path, k, device=device),
            ]
            print_row(name, k, device, *(f"{timed(one)[0]:.3g}" for one in work))
