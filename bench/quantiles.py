"""The tables for `quantiles`."""

import importlib.util
import json
import os
import statistics
import subprocess
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from captures import BIN, Captures, devices
from tables import print_row, start_table

import wiremill

Q = [0.5, 0.9, 0.99]
CORES = len(os.sched_getaffinity(0))
# A case: its name, its number of values, the error that its answers may have, and the work.
Case = tuple[str, int, float, Callable[[], Any]]


def has(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def median_seconds(work: Callable[[], object], runs: int = 5) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=runs))


def check(name: str, found: Any, expected: Any, error: float) -> None:
    if not np.allclose(found, expected, rtol=error, atol=0):
        raise SystemExit(f"{name} gave {found}, not {expected}")


def shapes(count: int) -> Iterator[tuple[str, Any]]:
    random = np.random.default_rng(1)
    yield "uniform", 1 + 1500 * random.random(count, np.float32)
    skewed = np.exp(3 * random.standard_normal(count, np.float32))
    yield "heavy tail", skewed
    yield "80% one value", np.where(random.random(count, np.float32) < 0.8, np.float32(60), skewed)
    yield "constant", np.full(count, 1500, np.float32)


def ranks(count: int) -> list[int]:
    return [-(-count * round(100 * q) // 100) - 1 for q in Q]


def our_cases(place: str, values: Any, **where: Any) -> Iterator[Case]:
    sketch = partial(wiremill.QuantileSketch, **where)
    yield f"sketch, {place}, Python", len(values), 0.01, lambda: sketch().update(values).quantile(Q)
    yield f"exact, {place}, Python", len(values), 0, lambda: wiremill.quantile(values, Q, **where)


def first_cell(database: Any) -> Any:
    return database.sql(f"SELECT quantile_disc(x, {Q}) FROM t").fetchall()[0][0]


def cpu_peers(values: Any) -> Iterator[Case]:
    yield "numpy.quantile", len(values), 0, lambda: np.quantile(values, Q, method="inverted_cdf")
    if has("datasketches"):
        import datasketches

        def kll() -> Any:
            sketch = datasketches.kll_floats_sketch(200)
            sketch.update(values)
            return sketch.get_quantiles(Q)

        yield "DataSketches KLL, one core", len(values), 30, kll  # Its bound is on the rank.
    if has("duckdb"):
        import duckdb

        table = pa.table({"x": values})
        for threads in sorted({1, CORES}):
            with duckdb.connect(config={"threads": threads}) as database:
                database.from_arrow(table).create("t")
                yield f"DuckDB, {threads} threads", len(values), 0, partial(first_cell, database)


def gpu_cases(values: Any) -> Iterator[Case]:
    import torch

    resident = torch.from_numpy(values).cuda()
    wanted = torch.tensor(ranks(len(values)), device="cuda")

    def log_histogram() -> Any:
        counts = torch.histc(torch.log2(resident), 4096, -32, 32).double()
        return torch.exp2((torch.searchsorted(counts.cumsum(0), wanted + 1) + 0.5) / 64 - 32).tolist()

    yield from our_cases("GPU", resident)
    # Its float32 counters stop at 2**24, so its answers are not held to a bound.
    yield "PyTorch log2 and histc", len(values), 1e9, log_histogram
    yield "torch.sort", len(values), 0, lambda: torch.sort(resident).values[wanted].tolist()


def quantile_arrays(_captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """Three quantiles of float32 values. The peers on the CPU, and one core, get the first 2**25."""
    count = 2**29 if "gpu" in devices() else 2**27
    rates: dict[str, list[str]] = {}
    names = []
    for shape, values in shapes(count):
        names.append(shape)
        part = values[: 2**25]
        expected = {len(some): np.sort(some)[ranks(len(some))] for some in (values, part)}
        values.tofile(scratch / "values")
        for place, calls in json.loads(
            subprocess.check_output([BIN / "quantile-bench", scratch / "values", str(len(part))])
        ).items():
            for call, run in calls.items():
                check(
                    f"{call}, {place}",
                    run["answers"],
                    expected[run["count"]],
                    0.01 if call == "sketch" else 0,
                )
                rates.setdefault(f"{call}, {place}, C++", []).append(
                    f"{run['count'] / run['seconds'] / 1e9:.3g}"
                )
        sources = [
            our_cases("one core", part, device="cpu", threads=1),
            our_cases("all cores", values, device="cpu"),
        ]
        sources += [cpu_peers(part), *([gpu_cases(values)] if "gpu" in devices() and has("torch") else [])]
        for name, size, error, work in (case for source in sources for case in source):
            check(name, work(), expected[size], error)
            rates.setdefault(name, []).append(
                f"{size / median_seconds(work, 5 if 'Python' in name else 3) / 1e9:.3g}"
            )
    start_table(f"Quantiles of {count:,} values, G values/s", "Case", *names)
    for name in sorted(rates):
        print_row(name, *rates[name])


def make_table(rows: int) -> pa.Table:
    random = np.random.default_rng(2)
    many = random.integers(0, rows // 20, rows)
    hosts = pa.array([f"10.1.{number >> 8}.{number & 255}" for number in range(10_000)])
    return pa.table(
        {
            "time": pa.array(
                1_700_000_000 * 10**9 + np.arange(rows) * (3600 * 10**9 // rows), pa.timestamp("ns", "UTC")
            ),
            "bytes": np.exp(6 + 2 * random.standard_normal(rows)).astype(np.int64),
            "rtt": np.round(random.lognormal(-4, 1, rows), 6),
            "protocol": random.choice(np.array([6, 17, 1], np.uint8), rows, p=[0.85, 0.14, 0.01]),
            "host": hosts.take(random.zipf(1.2, rows) % len(hosts)),
            "many": many,
        }
    )


def quantile_tables(_captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """Two columns of a table, through the command and through Python, beside DuckDB's exact quantiles."""
    rows = 50_000_000 if CORES >= 8 else 20_000_000
    table = make_table(rows)
    pyarrow.parquet.write_table(table, scratch / "t.parquet")
    pyarrow.csv.write_csv(
        table.slice(0, rows // 4), scratch / "t.csv", pyarrow.csv.WriteOptions(quoting_style="none")
    )
    pyarrow.csv.write_csv(table.slice(0, 1000), scratch / "small.csv")
    keys = {"none": None, "3 keys": "protocol", "10,000 text keys": "host", f"{rows // 20:,} keys": "many"}
    cases = [(source, name) for source in ("memory", "t.parquet") for name in keys]
    cases += [
        ("t.parquet", "60 windows"),
        ("t.csv", "none"),
        ("t.csv", "10,000 text keys"),
        ("small.csv", "none"),
    ]
    start_table(
        f"Quantiles of {rows:,} rows, seconds", "Input", "Groups", "Exact", "Sketch", "DuckDB", "Over exact"
    )
    for source, name in cases:
        key, windows = keys.get(name), name not in keys

        def ours(method: str, source: str = source, key: str | None = key, windows: bool = windows) -> Any:
            if source == "memory":
                return wiremill.quantiles(table, Q, columns="bytes,rtt", by=key, sketch=method == "sketch")
            line: list[Any] = [
                BIN / "wiremill",
                "quantiles",
                scratch / source,
                "-c",
                "bytes",
                "-c",
                "rtt",
                f"--{method}",
                "--quiet",
            ]
            line += ["-q", ",".join(map(str, Q)), "-o", scratch / "q.arrow"]
            subprocess.run(
                [*line, *(["--by", key] if key else []), *(["--window=60"] if windows else [])], check=True
            )
            return pa.ipc.open_file(pa.memory_map(str(scratch / "q.arrow"))).read_all()

        methods = ["sketch"] if windows else ["exact", "sketch"]
        answers = {method: ours(method)["value"].to_numpy() for method in methods}
        seconds = {method: median_seconds(partial(ours, method), 1) for method in methods}
        check("the sketch", answers["sketch"], answers[methods[0]], 0.01)
        if has("duckdb"):
            group = "time_bucket(INTERVAL 60 SECONDS, time::TIMESTAMP)" if windows else key or "1"
            seconds["DuckDB"], theirs = duckdb_quantiles(
                table if source == "memory" else scratch / source, group
            )
            check("DuckDB", theirs, answers[methods[0]], 0.01 if windows else 0)
        times = [f"{seconds[who]:.3f}" if who in seconds else "" for who in ("exact", "sketch", "DuckDB")]
        print_row(
            source,
            name,
            *times,
            f"{seconds['DuckDB'] / seconds[methods[0]]:.1f}" if "DuckDB" in seconds else "",
        )


def duckdb_quantiles(source: pa.Table | Path, group: str) -> tuple[float, Any]:
    """Seconds, and the answers in the order of our rows."""
    import duckdb

    with duckdb.connect(config={"threads": CORES}) as database:
        if isinstance(source, pa.Table):
            database.from_arrow(source).create("t")
        answers = f"quantile_disc(bytes, {Q})::DOUBLE[] || quantile_disc(rtt, {Q})"
        table = "t" if isinstance(source, pa.Table) else repr(str(source))
        sql = f"SELECT {group} AS key, {answers} AS answers FROM {table}"
        sql += "" if group == "1" else " GROUP BY key ORDER BY key"
        found = database.sql(sql).to_arrow_table()["answers"].combine_chunks().flatten().to_numpy()
        return median_seconds(lambda: database.sql(sql).to_arrow_table(), 1), found
