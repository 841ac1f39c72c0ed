import csv
import json
import math
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import wiremill

MODEL = Path(__file__).resolve().parents[1] / "data/model-1.json"


def three_kinds(rows=900):
    random = np.random.default_rng(1)
    kind = np.repeat([0, 1, 2], [rows // 2, rows // 3, rows // 6])
    return {
        "kind": kind.astype(str).astype(object) + "x",
        "Src Port": random.integers(0, 65536, len(kind)),
        "bytes": np.array([100, 1e4, 1e7])[kind] * random.lognormal(0, 0.1, len(kind)),
        "skew": np.array([-1e-5, -50, 50])[kind] * random.lognormal(0, 0.1, len(kind)),
        "urgent": np.zeros(len(kind), int),
    }


def save(cluster, columns, name="t.csv"):
    write = pyarrow.csv.write_csv if name.endswith(".csv") else pyarrow.parquet.write_table
    write(pa.table(columns), cluster.folder / name)
    return name


def test_the_defaults_find_the_kinds_and_say_what_sets_them_apart(cluster, device):
    columns = three_kinds()
    rows, stats = cluster.rows_and_stats(save(cluster, columns), "-k", "2-6", "--device", device)
    assert [row["cluster"] + "x" for row in rows] == list(columns["kind"])
    assert [float(row["skew"]) for row in rows] == list(columns["skew"])
    assert (stats["features"], stats["constant_columns"], stats["device"]) == (
        ["bytes", "skew"],
        ["urgent"],
        device,
    )
    assert [trial["k"] for trial in stats["trials"]] == [2, 3, 4, 5, 6]
    assert stats["centroids"][2] == pytest.approx([1e7, 50], rel=0.03)
    assert stats["clusters"][2]["traits"][0]["feature"] == "bytes"

    logs = np.stack([np.sign(columns[name]) * np.log1p(abs(columns[name])) for name in ("bytes", "skew")], 1)
    scaled = (logs - logs.mean(0)) / logs.std(0)
    labels = np.array([int(row["cluster"]) for row in rows])
    distances = np.linalg.norm(
        scaled - np.stack([scaled[labels == n].mean(0) for n in range(3)])[labels], axis=1
    )
    np.testing.assert_allclose([float(row["distance"]) for row in rows], distances, atol=1e-6)
    assert stats["inertia"] == pytest.approx((distances**2).sum(), rel=1e-5)
    metrics = pytest.importorskip("sklearn.metrics")
    assert stats["trials"][1]["silhouette"] == pytest.approx(
        metrics.silhouette_score(scaled, labels), rel=1e-5
    )


def test_an_undefined_feature_keeps_its_row_and_leaves_the_centre_alone(cluster):
    (cluster.folder / "t.csv").write_text("a,b\n0,1\n0,3\n0,\n100,8\n100,NaN\n100,Infinity\n100,10\n")
    rows, stats = cluster.rows_and_stats("t.csv", "-k", "2", "--scale", "none")
    assert [row["cluster"] for row in rows] == list("1110000")
    assert (stats["centroids"], stats["undefined"], stats["rows_with_undefined"]) == (
        [[100, 9], [0, 2]],
        {"b": 3},
        3,
    )


def test_a_column_that_starts_empty_is_judged_by_its_later_cells(cluster):
    (cluster.folder / "t.csv").write_text(
        "x,rare,name\n" + "1,,\n2,,\n" * 200_000 + "3,5,example.org\n3,6,\n"
    )
    assert cluster.rows_and_stats("t.csv", "-k", "2", "-o", "c.arrow")[1]["features"] == ["x", "rare"]


def test_other_tools_ports_addresses_and_times_are_no_features(cluster):
    skipped = ["id.orig_p", "tcp.srcport", "srcaddr", "Port(src)", "start", "frame.time_epoch", "L7_PROTO"]
    skipped += [
        "flowStartMilliseconds",
        "first_packet_time",
        "__index_level_0__",
        "Flow ID",
        "src2dst_first_seen_ms",
    ]
    kept = ["bytes_per_port", "response_time", "support", "ip_bytes"]
    columns = {name: [1, 2, 3] for name in skipped + kept} | {"orig_bytes": ["-", "-", "5"]}
    done = cluster.run(save(cluster, columns), "-k", "2-5", "--stats=s.json")
    assert json.loads((cluster.folder / "s.json").read_text())["features"] == kept
    assert "'orig_bytes' is no feature" in done.stderr
    assert "4 clusters need as many distinct rows" in done.stderr


def test_weights_pull_the_centre(cluster):
    (cluster.folder / "t.csv").write_text("x,w\n0,3\n4,1\n")
    _, stats = cluster.rows_and_stats("t.csv", "-k", "1", "--scale=none", "--weights=w")
    assert (stats["centroids"], stats["inertia"]) == ([[1]], 12)


def test_the_result_depends_on_neither_format_nor_memory_nor_threads(cluster, device):
    columns = three_kinds(30_000)
    expected = wiremill.cluster(columns, 7, seed=3, device="cpu", threads=1).select(["cluster", "distance"])
    for name, options in [("t.csv", ["--memory=200KiB"]), ("t.parquet", ["--threads=3"])]:
        _, stats = cluster.rows_and_stats(
            save(cluster, columns, name), "-k", 7, "--seed=3", "--device", device, "-o", "c.parquet", *options
        )
        assert (
            pyarrow.parquet.read_table(cluster.folder / "c.parquet", columns=["cluster", "distance"])
            == expected
        )
        assert (stats["bytes_spilled"] > 0) == (name == "t.csv")
    piped = (cluster.folder / "t.csv").read_bytes()
    rows, _ = cluster.rows_and_stats("-", "-k", 7, "--seed=3", "--memory=200KiB", input=piped)
    assert [float(row["distance"]) for row in rows] == expected["distance"].to_pylist()


def test_a_saved_model_gives_flows_the_same_clusters(cluster, flows, sample, device):
    fitted, stats = cluster.rows_and_stats(sample, "-k", "5", "--save-model", "m.json", "--device", device)
    assert not {"src_port", "dst_port", "protocol", "ip_version"} & set(stats["features"])
    assert {"ip_bytes", "duration", "bwd_iat_std"} <= set(stats["features"])
    assert cluster.rows_and_stats(sample, "--model", "m.json")[0] == fitted
    assert flows.rows_and_stats(sample, "--model", "m.json", "--device", device)[0] == fitted
    again = wiremill.cluster(wiremill.FlowReader(sample), model=cluster.folder / "m.json")
    assert again["distance"].to_pylist() == [float(row["distance"]) for row in fitted]
    assert wiremill.flows(sample, model=cluster.folder / "m.json")["distance"] == again["distance"]
    few, counted = flows.rows_and_stats(sample, "--model=m.json", "--columns=distance,src_ip")
    assert few == [{name: row[name] for name in ("distance", "src_ip", "cluster")} for row in fitted]
    assert counted["flows_with_undefined"] == stats["rows_with_undefined"] > 0
    assert "other columns" in flows.run(sample, "--model=m.json", "--layout=nfstream", status=2).stderr


def test_the_first_format_of_a_model_assigns_rows_as_they_come(cluster):
    line = cluster.line("-", "--model", MODEL)
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as running:
        running.stdin.write("cluster,packets,ip_bytes\nold,20,900\n")
        running.stdin.flush()
        row = next(csv.DictReader(running.stdout))
    expected = math.hypot((math.log(21) - 2) / 0.5 - 1, (math.log(901) - 6) / 2 - 0.5)
    assert (list(row), row["cluster"]) == (["packets", "ip_bytes", "cluster", "distance"], "1")
    assert float(row["distance"]) == pytest.approx(expected, rel=1e-6)


def test_mistakes_are_named(cluster):
    (cluster.folder / "t.csv").write_text("size,note\n1,a\n1,b\n2,c\n")
    (cluster.folder / "empty.csv").write_text("size\n")
    for arguments, status, message in [
        (["t.csv", "-k", "3"], 2, "3 clusters need as many distinct rows, and the data has 2"),
        (["t.csv", "-k", "5-2"], 2, "such as 2-12"),
        (["t.csv", "--columns=sizes"], 2, "the nearest: 'size'"),
        (["t.csv", "--columns=note"], 1, "t.csv: row 2, column 'note'"),
        (["t.csv", "--save-model=t.csv"], 2, "t.csv"),
        (["t.csv", "--model=t.csv"], 1, "no model of clusters"),
        (["t.csv", "--model", MODEL, "-k", "2"], 2, "excludes"),
        (["empty.csv"], 2, "no rows"),
    ]:
        assert message in cluster.run(*arguments, "-o", "c.csv", status=status).stderr
    assert not (cluster.folder / "c.csv").exists()
    for change, message in [
        ({"version": 2}, "version 2"),
        ({"centres": [[1]]}, "each feature"),
        ({"scale": 1}, "string"),
    ]:
        (cluster.folder / "m.json").write_text(json.dumps(json.loads(MODEL.read_text()) | change))
        assert message in cluster.run("t.csv", "--model=m.json", status=1).stderr
