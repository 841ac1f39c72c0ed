"""The layouts beside the tools that they come from."""

import csv
import math
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import wiremill

NFSTREAM_KEY = [
    "src_ip",
    "src_port",
    "dst_ip",
    "dst_port",
    "protocol",
    "vlan_id",
    "bidirectional_first_seen_ms",
]


def by_key(rows, names):
    return {tuple(str(row[name]) for name in names): row for row in rows}


def differences(ours, theirs):
    def agree(a, b):
        return (
            math.isclose(a, float(b), rel_tol=1e-9, abs_tol=1e-9)
            if isinstance(a, float)
            else str(a) == str(b)
        )

    return {name: (ours[name], value) for name, value in theirs.items() if not agree(ours[name], value)}


def beside_nfstream(path, device, **options):
    """Our rows and NFStream's, by key."""
    nfstream = pytest.importorskip("nfstream")
    table = wiremill.flows(path, layout="nfstream", sequence=8, device=device, **options)
    flows = nfstream.NFStreamer(
        str(path), statistical_analysis=True, splt_analysis=8, n_dissections=0, n_meters=1, **options
    )
    theirs = [dict(zip(flow.keys(), flow.values(), strict=True)) for flow in flows]
    for row in theirs:
        assert list(row) == table.column_names
        del row["id"]
    return by_key(table.to_pylist(), NFSTREAM_KEY), by_key(theirs, NFSTREAM_KEY)


@pytest.mark.parametrize(
    "options", [{"idle_timeout": 1, "active_timeout": 2}, *({"accounting_mode": mode} for mode in range(4))]
)
def test_nfstream_gives_the_same_on_made_up_traffic(sample, device, options):
    ours, theirs = beside_nfstream(sample, device, **options)
    assert ours.keys() == theirs.keys()
    assert [found for key in theirs if (found := differences(ours[key], theirs[key]))] == []


def test_nfstream_gives_the_same_on_real_captures(corpus, device):
    """Where it drops packets or moves their times, which it does in few rows, it cannot be compared."""
    compared = total = 0
    for path in sorted(corpus.glob("*.pcap*")):
        if wiremill.flows(path, columns="packets").num_rows == 0:
            continue
        ours, theirs = beside_nfstream(path, device)
        total += len(theirs)
        for key in theirs.keys() & ours.keys():
            found = differences(ours[key], theirs[key])
            if not any(name.endswith("last_seen_ms") or name == "bidirectional_packets" for name in found):
                assert not found, (path, key)
                compared += 1
    assert compared > 0.98 * total


def test_cicflowmeter_gives_the_same_on_real_captures(corpus, device):
    key = ["Src IP", "Src Port", "Dst IP", "Dst Port", "Protocol", "Timestamp"]
    mended = ("Flow ID", "Subflow", "Active", "Seg Size Min", "Retrans", "Connection Flow", "FWD Init Win")
    compared = 0
    for path in corpus.glob("*.cicflowmeter.csv"):
        table = wiremill.flows(
            str(path).replace(".cicflowmeter.csv", ".pcap"), layout="cicflowmeter", device=device
        )
        ours = by_key(table.to_pylist(), key)
        with path.open() as file:
            for name, row in by_key(csv.DictReader(file), key).items():
                assert list(row) == table.column_names
                assert [
                    c for c in differences(ours[name], row) if not any(word in c for word in mended)
                ] == []
                compared += 1
    assert compared > 0


@pytest.mark.parametrize("layout", ["native", "cicflowmeter", "cicflowmeter-v4", "nfstream"])
def test_every_format_holds_the_same_sequences(flows, sample, device, layout):
    table = wiremill.flows(sample, layout=layout, sequence=5, names=True, device=device)
    table.validate(full=True)
    options = [sample, "--layout", layout, "--sequence=5", "--names", "--device", device]
    for name in ("out.parquet", "out.arrow"):
        flows.run(*options, "-o", name)
    assert pyarrow.parquet.read_table(flows.folder / "out.parquet") == table
    assert pa.ipc.open_file(flows.folder / "out.arrow").read_all() == table
    sizes = "splt_ps" if layout == "nfstream" else "sequence_size"
    assert [row[sizes] for row in flows.rows_and_stats(*options)[0]] == [
        str(row) for row in table[sizes].to_pylist()
    ]


def test_sequences_become_a_tensor_where_they_are_computed(sample, device):
    names = ["sequence_direction", "sequence_size", "sequence_gap"]
    made = wiremill.matrix(wiremill.FlowReader(sample, sequence=20, columns=names, device=device))
    assert made.device == device
    table = wiremill.flows(sample, sequence=20)
    expected = np.array([table[name].to_pylist() for name in names], "float32").swapaxes(0, 1)
    np.testing.assert_array_equal(np.asarray(made).reshape(-1, 3, 20), expected)


@pytest.mark.parametrize(
    "expression", ["udp port 53", "tcp[tcpflags] & tcp-syn != 0 or greater 1000", "icmp6"]
)
def test_a_filter_passes_what_tcpdump_passes(sample, device, expression):
    try:
        passed = subprocess.run(
            ["tcpdump", "-r", "-", "-w", "-", expression], input=sample.read_bytes(), capture_output=True
        )
    except FileNotFoundError:
        pytest.skip("tcpdump is not installed")
    if passed.returncode != 0:
        pytest.skip(passed.stderr.decode())
    assert wiremill.flows(sample, filter=expression, device=device) == wiremill.flows(passed.stdout)
