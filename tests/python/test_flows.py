import gzip
import inspect
import io
import re
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import wiremill


@pytest.fixture(scope="module")
def table(sample):
    return wiremill.flows(sample)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"idle_timeout": 0.05, "active_timeout": 1}, ["--idle-timeout=0.05", "--active-timeout=1"]),
        ({"key": "vlan,tunnel", "threads": 1}, ["--key=vlan,tunnel"]),
        ({"key": {"interface"}, "tunnels": False}, ["--key=interface", "--no-tunnels"]),
    ],
)
def test_the_table_and_the_stats_are_the_commands(flows, generate, device, options, flags):
    capture = generate("everyday", "--bytes=1e6", "--rate=20", "--vxlan")
    _, stats = flows.rows_and_stats(capture, *flags, "--device", device, "-o", "out.parquet")
    reader = wiremill.FlowReader(capture, device=device, **options)
    table = reader.read_all()
    table.validate(full=True)
    assert table == pyarrow.parquet.read_table(flows.folder / "out.parquet")
    varying = {"seconds": None, "threads": None}
    assert reader.stats | varying == stats | varying
    assert reader.stats["device"] == device


@pytest.mark.parametrize("function", [wiremill.flows, wiremill.stream_flows, wiremill.FlowReader])
def test_options_have_the_commands_names_and_defaults(flows, function):
    about_output = {"help", "output", "format", "stats", "quiet", "rotate"}
    usage = flows.run("--help").stdout.decode()
    flags = re.findall(r"^  (?:-\w,)?--([\w-]+)(?: \w+(?:=| \[)([\w.]+))?", usage, re.MULTILINE)
    shown = {name.replace("-", "_"): default for name, default in flags if name not in about_output}
    parameters = inspect.signature(function).parameters
    assert set(shown) == set(parameters) - {"captures"}
    assert shown["idle_timeout"] == "120"
    for name, default in shown.items():
        assert f"\n{name}\n" in inspect.getdoc(function)
        assert not default or type(parameters[name].default)(default) == parameters[name].default


def test_numbers_are_not_copied(sample):
    before = pa.total_allocated_bytes()
    table = wiremill.flows(sample)
    assert isinstance(table, pa.Table)
    assert table.num_rows > 50
    assert pa.total_allocated_bytes() == before
    # The library lays a batch's columns out one after the other.
    first, second = (table[name].chunk(0).buffers()[1] for name in ("start_time", "end_time"))
    assert 0 <= second.address - (first.address + first.size) < 1024


def test_a_stream_has_the_same_rows_in_batches(generate, device):
    capture = generate("probes", "--bytes=15e6")
    stream = wiremill.stream_flows(capture, device=device)
    assert isinstance(stream, pa.RecordBatchReader)
    batches = list(stream)
    assert len(batches) > 1
    assert pa.Table.from_batches(batches) == wiremill.flows(capture, device="cpu")


def test_every_way_to_name_a_capture(sample, table, tmp_path, monkeypatch):
    data = sample.read_bytes()
    (tmp_path / "deep/er").mkdir(parents=True)
    odd = tmp_path / "deep/er/day[1]\udcff.pcap"
    odd.write_bytes(data)
    monkeypatch.setenv("HOME", str(tmp_path))
    for captures in (
        str(sample),
        [sample, str(sample)],
        tmp_path,
        str(odd),
        f"{tmp_path}/*/*/*.pcap",
        "~/**/day*",
        tmp_path.glob("**/*.pcap"),
        data,
        [bytearray(data)],
        memoryview(gzip.compress(data, 1)),
        np.frombuffer(data, np.uint8),
        np.array([str(sample)]),
        pa.py_buffer(data),
    ):
        assert wiremill.flows(captures) == table, type(captures)


def test_paths_and_bytes_merge(sample, table):
    doubled = wiremill.flows([sample, sample.read_bytes()])
    assert sum(doubled["packets"].to_pylist()) == 2 * sum(table["packets"].to_pylist())


def test_a_reader_keeps_its_bytes(sample, table):
    data = bytearray(sample.read_bytes())
    reader = wiremill.FlowReader(data)
    with pytest.raises(BufferError):
        data.clear()
    assert reader.read_all() == table
    data.clear()


def test_a_capture_without_packets_gives_the_columns(sample, table):
    assert wiremill.flows(sample.read_bytes()[:24]) == table.slice(0, 0)


def test_pandas_takes_the_result(sample, table):
    pandas = pytest.importorskip("pandas")
    for frame in (table.to_pandas(), wiremill.stream_flows(sample).read_pandas()):
        assert frame["packets"].tolist() == table["packets"].to_pylist()
        assert frame["start_time"].dtype == pandas.DatetimeTZDtype("ns", "UTC")
        assert frame["src_ip"][0] == table["src_ip"][0].as_py()


def test_polars_takes_the_result(sample, table):
    polars = pytest.importorskip("polars")
    for source in (table, wiremill.stream_flows(sample), wiremill.FlowReader(sample)):
        frame = polars.DataFrame(source)
        assert frame["src_ip"].to_list() == table["src_ip"].to_pylist()
        assert frame["handshake_rtt"].null_count() == table["handshake_rtt"].null_count > 0


def test_duckdb_takes_the_result(sample, table):
    duckdb = pytest.importorskip("duckdb")
    expected = (sum(table["packets"].to_pylist()), len(set(table["dst_ip"].to_pylist())))
    for source in (table, wiremill.stream_flows(sample), wiremill.FlowReader(sample)):
        database = duckdb.connect().register("f", source)
        assert database.sql("SELECT sum(packets), count(DISTINCT dst_ip) FROM f").fetchall() == [expected]


@pytest.mark.parametrize("function", [wiremill.flows, wiremill.stream_flows])
@pytest.mark.parametrize(
    ("captures", "error", "message"),
    [
        ("missing.pcap", FileNotFoundError, "missing.pcap"),
        ("missing\udcff.pcap", FileNotFoundError, r"missing\\xff"),
        ("missing/*.pcap", FileNotFoundError, "No file matches"),
        (__file__, wiremill.FormatError, "not a pcap"),
        (b"", wiremill.FormatError, "empty"),
        ([], wiremill.UsageError, "no capture"),
        (3, wiremill.UsageError, "not int"),
        ([None], wiremill.UsageError, "not NoneType"),
        (io.BytesIO(), wiremill.UsageError, "not BytesIO"),
    ],
)
def test_bad_input_raises_at_once(function, captures, error, message):
    with pytest.raises(error, match=message):
        function(captures)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"idle_timeout": 0}, "idle timeout"),
        ({"active_timeout": "soon"}, "active_timeout cannot be 'soon'"),
        ({"key": ["mac"]}, "unknown key field"),
        ({"device": "tpu"}, "unknown device"),
        ({"threads": -1}, "threads cannot be -1"),
        ({"threads": 5000}, "limit"),
    ],
)
def test_bad_options_are_named(sample, options, message):
    with pytest.raises(wiremill.UsageError, match=message):
        wiremill.flows(sample, **options)


def test_asking_for_a_missing_gpu_raises(sample, gpu_problem):
    found = wiremill.devices()
    assert (found.gpu_problem is None) == (gpu_problem is None)
    if found.gpu_problem:
        with pytest.raises(wiremill.DeviceError, match=found.gpu_problem):
            wiremill.flows(sample, device="gpu")
    else:
        assert found.gpus[0].memory_bytes > 2**30


@pytest.mark.parametrize("read", [wiremill.flows, lambda data: wiremill.stream_flows(data).read_all()])
def test_damage_warns_every_time_or_raises(sample, read):
    cut = sample.read_bytes()[:100_001]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        assert all(read(cut).num_rows > 0 for _ in range(2))
    assert [(found.category, found.filename) for found in caught] == [(wiremill.DamageWarning, __file__)] * 2
    assert "damaged at byte offset" in str(caught[0].message)
    with warnings.catch_warnings(action="error"), pytest.raises(wiremill.DamageWarning):
        read(cut)


def test_unusable_files_in_a_folder_are_named_before_the_first_batch(sample, tmp_path):
    (tmp_path / "good.pcap").symlink_to(sample)
    (tmp_path / "bad.pcap").write_text("not a capture at all, whatever its name says")
    (tmp_path / "notes.txt").write_text("some notes about the captures")
    with pytest.warns(wiremill.WiremillWarning) as caught:
        stream = wiremill.stream_flows(tmp_path)
    assert [found.category for found in caught] == [wiremill.DamageWarning, wiremill.WiremillWarning]
    assert "notes.txt" in str(caught[1].message)
    with warnings.catch_warnings(action="error"):
        assert stream.read_all().num_rows > 0


def test_a_closed_reader_does_not_pass_for_a_finished_one(sample):
    with wiremill.FlowReader(sample) as reader:
        pass
    with pytest.raises(wiremill.UsageError, match="closed"):
        reader.read_all()
