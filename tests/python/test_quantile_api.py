import json
import math
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import wiremill

Q = ["0", "0.07", "0.5", "0.99", "1"]


def ranked(values):
    ordered = sorted(values)
    return [ordered[max(1, math.ceil(Fraction(q) * len(ordered))) - 1] if ordered else None for q in Q]


def found_in(table, *keys):
    """Key to the count and the answers."""
    groups = {}
    for row in table.to_pylist():
        groups.setdefault(tuple(row[key] for key in keys), (row["count"], []))[1].append(row["value"])
    return groups


def buckets_of(sketch):
    side = json.loads(sketch.to_json())["positive"]
    return {side["offset"] + at: int(count) for at, count in enumerate(side["bucketCounts"]) if int(count)}


def test_every_kind_of_array_gives_the_same():
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    numbers = np.arange(100, 0, -1)
    masked = np.ma.masked_greater(np.arange(1, 200), 100)
    arrays = [
        numbers,
        numbers.reshape(4, 25).T,
        numbers.astype(np.float16),
        masked,
        list(numbers),
        range(1, 101),
    ]
    arrays += [
        pa.array([*numbers, None]),
        pa.chunked_array([numbers[:9], numbers[9:]]),
        pandas.Series(numbers),
    ]
    for values in [
        *arrays,
        polars.Series(numbers),
        pandas.Series([timedelta(seconds=int(n)) for n in numbers]),
    ]:
        assert wiremill.quantile(values, [0.07, np.float32(0.07), "1"]) == [7, 7, 100]
        assert wiremill.QuantileSketch().update(values).quantile(0.07) == pytest.approx(7, rel=0.01)
    assert wiremill.quantile([], 0.5) is None
    assert wiremill.quantile(np.array([2**64 - 1], np.uint64), 0.5) == 2**64 - 1
    assert wiremill.quantile(np.array([5, 1, 3], "datetime64[ns]"), 0.5).value == 3
    for bad in ("day.csv", ["a"], pa.table({"a": [1], "b": [2]}), object()):
        with pytest.raises(wiremill.UsageError, match="values must be"):
            wiremill.quantile(bad, 0.5)


def test_interpolation_is_numpys(device):
    values = np.random.default_rng(1).standard_cauchy(100_001)
    q = np.linspace(0, 1, 17)
    found = wiremill.quantile(values, q, interpolation="linear", device=device)
    np.testing.assert_allclose(found, np.quantile(values, q), rtol=1e-14)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_each_boundary_lies_between_the_right_two_floats(kind, device):
    bits = np.finfo(kind).nmant
    below = []
    for step in range(1, 1024):
        root = 1 << (step + 1024 * bits)
        for _ in range(10):
            root = math.isqrt(root)
        below.append(root / 2**bits)
    below = np.array(below, kind)
    for values, first in [(below, 0), (np.nextafter(below, kind(2)), 1)]:
        sketch = wiremill.QuantileSketch(0.00034, device=device).update(values)
        assert buckets_of(sketch) == dict.fromkeys(range(first, first + 1023), 1)


def test_the_buckets_are_those_of_opentelemetrys_own_sdk():
    metrics = pytest.importorskip("opentelemetry.sdk.metrics")
    from google.protobuf.json_format import MessageToJson
    from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
    from opentelemetry.sdk.metrics import export, view

    buckets = view.ExponentialBucketHistogramAggregation(max_size=4096, max_scale=6)
    reader = export.InMemoryMetricReader(preferred_aggregation={metrics.Histogram: buckets})
    provider = metrics.MeterProvider([reader])
    histogram = provider.get_meter("test").create_histogram("rtt")
    values = [0.0, 1.0, 64.0, *np.random.default_rng(2).lognormal(0, 3, 2000).tolist()]
    for value in values:
        histogram.record(value)
    theirs = MessageToJson(encode_metrics(reader.get_metrics_data()))
    assert wiremill.QuantileSketch.from_json(theirs) == wiremill.QuantileSketch().update(values)


def test_a_sketch_is_shared_merged_and_pickled():
    parts = np.random.default_rng(3).normal(size=(8, 200_000))
    shared = wiremill.QuantileSketch()
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(shared.update, parts))
    assert shared == wiremill.QuantileSketch().update(parts) == pickle.loads(pickle.dumps(shared))
    shared.merge(shared).update(math.nan)
    assert (shared.count, shared.nans, shared.min, shared.max) == (
        2 * parts.size,
        1,
        parts.min(),
        parts.max(),
    )


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(4)
    rows = 150_000
    names = np.array(
        ["", "7", "007", "10", "a", "a\0", "exactly", "exactly8", "a name of many words", "é"], object
    )
    columns = {
        "name": pa.array(names[random.zipf(1.5, rows) % 10], pa.string(), mask=random.random(rows) < 0.01),
        "number": (random.zipf(1.3, rows) % 3000 - 5).astype(np.int16),
        "x": pa.array(random.standard_cauchy(rows), mask=random.random(rows) < 0.2),
        "n": random.integers(-50, 2000, rows),
        "time": random.integers(-30, 200, rows) + random.choice([0, 5000], rows),
    }
    return pa.Table.from_batches(pa.table(columns).to_batches(70_001))


@pytest.mark.parametrize("memory", [None, 300_000])
def test_groups_are_exact_within_any_memory(table, device, memory):
    groups = {}
    for row in table.to_pylist():
        for column in ("x", "n"):
            values = groups.setdefault((row["number"], row["name"], column), [])
            values += [] if row[column] is None else [row[column]]
    reader = wiremill.QuantileReader(table, Q, columns="x,n", by="number,name", memory=memory, device=device)
    made = reader.read_all()
    assert found_in(made, "number", "name", "column") == {
        key: (len(v), ranked(v)) for key, v in groups.items()
    }
    assert made["number"].to_pylist() == sorted(made["number"].to_pylist())
    assert reader.stats["columns"]["x"]["nulls"] == table["x"].null_count
    assert (reader.stats["bytes_spilled"] > 0) == (memory is not None)


@pytest.mark.parametrize("sketch", [False, True])
def test_groups_of_every_size_answer_as_their_own_arrays(device, sketch):
    random = np.random.default_rng(5)
    keys = random.permutation(np.repeat(np.arange(4), [700_000, 100_000, 500, 1]))
    values = random.lognormal(0, 2, len(keys)).astype(np.float32)
    made = wiremill.quantiles({"k": keys, "x": values}, Q, by="k", sketch=sketch, memory=2**22, device=device)
    for (key,), (_, found) in found_in(made, "k").items():
        own = values[keys == key]
        assert found == (
            wiremill.QuantileSketch().update(own).quantile(Q) if sketch else wiremill.quantile(own, Q)
        )


@pytest.mark.parametrize("step", [None, 5])
def test_a_window_answers_as_a_sketch_of_its_rows(table, step):
    made = wiremill.quantiles(table, Q, columns="n", by="name", window=20, step=step)
    made = made.append_column("start", made["window_start"].cast(pa.int64()))
    groups = {}
    for row in table.select(["time", "name", "n"]).to_pylist():
        last = row["time"] - row["time"] % (step or 20)
        for start in range(last, last - 20, -(step or 20)):
            groups.setdefault((start * 10**9, row["name"]), []).append(row["n"])
    expected = {key: (len(v), wiremill.QuantileSketch().update(v).quantile(Q)) for key, v in groups.items()}
    assert found_in(made, "start", "name") == expected
    assert made["start"].to_pylist() == sorted(made["start"].to_pylist())


@pytest.mark.parametrize("step", [None, 2])
def test_closing_windows_does_not_depend_on_the_batches(step):
    random = np.random.default_rng(6)
    times = np.arange(3000) / 20 + random.exponential(2, 3000)
    table = pa.table({"ts": times, "k": random.integers(0, 5, 3000), "x": random.random(3000)})
    pane = step or 6
    in_time = (times // pane + 1) * pane + 3 > np.maximum.accumulate(times)
    expected = wiremill.quantiles(table.filter(in_time), by="k", window=6, step=step)
    for rows in (7, 3000):
        stream = pa.RecordBatchReader.from_batches(table.schema, table.to_batches(rows))
        with pytest.warns(wiremill.DamageWarning, match=f"left out: {(~in_time).sum()}\\."):
            assert wiremill.quantiles(stream, by="k", window=6, step=step, lateness=3) == expected


def test_files_readers_and_frames_give_the_same(sample, tmp_path):
    flows = wiremill.flows(sample)
    pyarrow.parquet.write_table(flows, tmp_path / "f.parquet")
    wiremill.FlowReader(sample).write(tmp_path / "f.csv")
    options = {"columns": ["ip_bytes", "duration"], "by": "dst_port"}
    expected = found_in(wiremill.quantiles(flows, **options), "dst_port", "column")
    sources = [
        sample,
        sample.read_bytes(),
        tmp_path / "f.parquet",
        flows.to_pandas(),
        wiremill.FlowReader(sample),
    ]
    for source in [*sources, wiremill.stream_flows(sample)]:
        assert found_in(wiremill.quantiles(source, **options), "dst_port", "column") == expected
    assert (
        wiremill.quantiles(tmp_path / "f.csv", **options)["value"]
        == wiremill.quantiles(flows, **options)["value"]
    )


def test_an_error_of_the_source_comes_through_and_an_unread_reader_can_be_dropped():
    def batches(fails):
        while True:
            yield pa.record_batch({"time": [1], "x": [1.0]})
            if fails:
                raise KeyError("the sensor is gone")

    schema = next(batches(False)).schema
    with pytest.raises(KeyError, match="sensor"):
        wiremill.quantiles(pa.RecordBatchReader.from_batches(schema, batches(True)))
    reader = wiremill.QuantileReader(pa.RecordBatchReader.from_batches(schema, batches(False)), window=1)
    assert reader.schema.names[0] == "window_start"
    del reader


BLOCKED = """
import os, queue, signal, threading, pyarrow as pa, wiremill

def batches():
    yield pa.record_batch({"time": ["1", "5"], "x": [1.0, 2.0], "word": ["a", "b"]})
    queue.Queue().get()

stream = pa.RecordBatchReader.from_batches(next(batches()).schema, batches())
"""


@pytest.mark.parametrize(
    "use",
    [
        "threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()\n"
        "try: wiremill.quantiles(stream, sketch=True)\nexcept KeyboardInterrupt: pass",
        "with wiremill.QuantileReader(stream, window=1, lateness=0) as reader: next(reader)",
        "rows = wiremill.stream_quantiles(stream, [1], window=1, lateness=0); next(rows)",
        "try: wiremill.quantiles(stream, columns='word', window=1, lateness=0)\n"
        "except wiremill.FormatError: pass",
    ],
    ids=["interrupted", "closed", "left open", "failed"],
)
def test_a_blocked_stream_holds_nobody_up(use):
    subprocess.run([sys.executable, "-c", BLOCKED + use], check=True, timeout=30)


def test_closing_lets_a_slow_read_end():
    ended = []

    def batches():
        yield pa.record_batch({"time": [1, 5], "x": [1.0, 2.0]})
        time.sleep(0.5)
        ended.append(True)

    stream = pa.RecordBatchReader.from_batches(next(batches()).schema, batches())
    with wiremill.QuantileReader(stream, window=1, lateness=0) as reader:
        next(reader)
        time.sleep(0.1)
    assert ended


def test_decimals_become_the_nearest_doubles_or_exact_integers():
    ids = pa.array([2**53, 2**53 + 1], pa.decimal128(20, 0))
    assert wiremill.quantile(ids, 1) == 2**53 + 1
    assert wiremill.quantile([Decimal("1.15"), None], 1) == 1.15
    made = wiremill.quantiles({"id": ids, "x": [Decimal("1.15")] * 2}, 1, by="id")
    assert made["value"].to_pylist() == [1.15, 1.15]


def test_unreadable_columns_matter_only_if_they_are_named(tmp_path):
    pandas = pytest.importorskip("pandas")
    pyarrow.parquet.write_table(pa.table({"x": [1, 2], "odd": [b"\xff"] * 2}), tmp_path / "t.parquet")
    intervals = pa.array([(1, 2, 3)] * 2, pa.month_day_nano_interval())
    for data in [
        tmp_path / "t.parquet",
        pandas.DataFrame({"x": [1, 2], "odd": [1, "a"]}),
        {"x": [1, 2], "odd": intervals},
        {"x": [1, 2], "odd": pa.RunEndEncodedArray.from_arrays([2], [7])},
    ]:
        assert wiremill.quantiles(data, 1)["value"].to_pylist() == [2]
        with pytest.raises(wiremill.FormatError, match="column 'odd'"):
            wiremill.quantiles(data, by="odd")


def test_arrays_of_odd_layouts_are_copied():
    packed = np.array([(0, 3), (0, 1), (0, 2)], [("pad", "u1"), ("x", "f8")])["x"]
    unaligned = np.frombuffer(b"x" + np.arange(4.0).tobytes(), offset=1)
    for values in (packed, unaligned, np.arange(4, dtype=">i4")):
        assert wiremill.quantile(values, 1) == 3
    with pytest.raises(wiremill.UsageError, match="longdouble"):
        wiremill.quantile(np.ones(2, np.longdouble), 1)


def test_names_come_with_their_option(sample):
    with pytest.raises(wiremill.UsageError, match="option names"):
        wiremill.quantiles(sample, by="server_name")
    assert (
        "server_name"
        in wiremill.quantiles(sample, columns="ip_bytes", by="server_name", names=True).schema.names
    )
