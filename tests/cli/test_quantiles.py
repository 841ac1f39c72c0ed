import csv
import json
import math
import signal
import subprocess
import time
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

TABLE = "host,rtt,bytes\na,0.5,100\nb,1.25,2500\na,2.5,40\nb,,1200\n"


def answers(quantiles, *arguments, **options):
    return [row["value"] for row in quantiles.rows_and_stats(*arguments, **options)[0]]


def of_text(quantiles, text, *arguments, name="t.csv"):
    (quantiles.folder / name).write_text(text)
    return answers(quantiles, name, *arguments)


def ranked(values, q):
    return sorted(values)[max(1, math.ceil(Fraction(q) * len(values))) - 1]


def test_a_file_is_exact_and_a_pipe_is_sketched(quantiles, device):
    numbers = "".join(f"{number}\n" for number in range(1, 101))
    (quantiles.folder / "n.txt").write_text(numbers)
    [row], stats = quantiles.rows_and_stats("n.txt", "-q", "0.07", "--device", device)
    assert (row["column"], row["value"], row["count"], row["relative_error"]) == ("value", "7", "100", "0.0")
    assert (stats["method"], stats["device"]) == ("exact", device)
    [row], stats = quantiles.rows_and_stats("-", "-q", "0.07", "--device", device, input=numbers.encode())
    assert abs(float(row["value"]) - 7) / 7 <= float(row["relative_error"]) < 0.01
    assert stats["method"] == "sketch"
    assert answers(quantiles, "-q", "0.07", "--exact", input=numbers.encode()) == ["7"]
    assert answers(quantiles, "n.txt", "-q", "0.07", "--interpolation=linear") == ["7.93"]


@pytest.mark.parametrize("method", ["--exact", "--sketch"])
def test_what_is_not_finite_is_counted_and_reported(quantiles, method):
    done = quantiles.run(method, "-q", "0,1", input=b"x\n2\n4\n1\nNaN\ninfinity\nNA\n")
    rows = list(csv.DictReader(done.stdout.decode().splitlines()))
    assert [float(row["value"]) for row in rows] == [1, 4]
    assert [rows[0][name] for name in ("count", "nulls", "nans", "infinities")] == ["3", "1", "1", "1"]
    assert "1 NaN, 1 infinite, 1 null" in done.stderr


@pytest.mark.parametrize("method", ["--exact", "--sketch"])
@pytest.mark.parametrize("text", [b"", b"x\n", b"x\nNA\n"])
def test_empty_input_gives_count_0_and_null(quantiles, method, text):
    [row], _ = quantiles.rows_and_stats(method, "-q", "0.5", input=text)
    assert (row["count"], row["value"]) == ("0", "")


def test_large_integers_and_times_keep_every_digit(quantiles):
    text = "id,at,x\n" + "".join(f"{2**63 - 9 + n},2023-11-14T22:13:20.00000000{n}Z,0.5\n" for n in range(3))
    middle = [str(2**63 - 8), "2023-11-14T22:13:20.000000001Z", "0.5"]
    for chosen in ([0], [1], [0, 2], [0, 1, 2]):
        columns = [f"--column={['id', 'at', 'x'][place]}" for place in chosen]
        assert of_text(quantiles, text, "-q", "0.5", *columns) == [middle[place] for place in chosen]
    assert "holds times" in quantiles.run("t.csv", "-c", "at", "--sketch", status=2).stderr


def test_a_late_decimal_makes_the_column_real(quantiles):
    assert of_text(quantiles, "x\n" + "3\n" * 700_000 + "0.5\n", "-q", "0,0.5", "--memory=1MiB") == [
        "0.5",
        "3.0",
    ]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", ";").replace(".", ","),
        "Round trips\n\n" + TABLE.replace("host,rtt", "Host, RTT").replace("\n", "\r\n\r\n"),
        TABLE.replace("2500", '"2,500"').replace("b,,", "b,N/A,"),
    ],
)
def test_a_table_as_people_save_it(quantiles, text):
    found = of_text(quantiles, text, "-c", "rtt", "-c", "bytes", "--by", "host", "-q", "1")
    assert found == ["2.5", "100.0", "1.25", "2500.0"]


def test_mistakes_are_named(quantiles):
    (quantiles.folder / "t.csv").write_text(TABLE + "\nc,12 ms,1\n")
    assert "t.csv: row 7, column 'rtt': '12 ms'" in quantiles.run("t.csv", "-o", "q.csv", status=1).stderr
    assert not (quantiles.folder / "q.csv").exists()
    for arguments, message in [
        (["-c", "byte"], "the nearest: 'bytes'"),
        (["-q", "99"], "from 0 to 1"),
        (["--window=5"], "column of times"),
        (["--window=5", "--step=2", "--time=bytes"], "whole number of steps"),
        (["--window=5", "--exact"], "do not go with windows"),
        (["--relative-error=1e-9"], "at least 0.000339"),
        (["--save-sketch=t.csv"], "t.csv"),
        (["--save-sketch=q.csv", "-o", "q.csv"], "same place"),
        (["--packets"], "capture"),
    ]:
        assert message in quantiles.run("t.csv", *arguments, status=2).stderr


def test_keys_stay_text_in_spreadsheets_and_never_hide_an_answer(quantiles):
    (quantiles.folder / "t.csv").write_text("count,x\n=1+1,5\n443,6\n80,7\n")
    rows, _ = quantiles.rows_and_stats("t.csv", "--by=count", "-q", "1")
    assert [(row["by_count"], row["value"]) for row in rows] == [("80", "7"), ("443", "6"), ("'=1+1", "5")]


def test_a_capture_stands_for_its_flows_or_its_packets(quantiles, flows, sample, device):
    table, stats = flows.rows_and_stats(sample)
    rows, _ = quantiles.rows_and_stats(
        sample, "-c", "ip_bytes", "--by=dst_ip,protocol", "-q", "0.9", "--device", device
    )
    groups = {}
    for flow in table:
        groups.setdefault((flow["dst_ip"], flow["protocol"]), []).append(int(flow["ip_bytes"]))
    found = {(row["dst_ip"], row["protocol"]): int(row["value"]) for row in rows}
    assert found == {key: ranked(values, "0.9") for key, values in groups.items()}
    rows, _ = quantiles.rows_and_stats(sample, "--packets", "-c", "size", "-c", "gap", "-q", "1")
    assert [int(row["count"]) for row in rows] == [stats["packets_read"], stats["packets_read"] - 1]


def test_columnar_types_become_numbers(quantiles):
    columns = {"wait": pa.array([1500], pa.duration("ms")), "ok": [True], "sizes": [[1]], "name": ["x"]}
    pyarrow.parquet.write_table(pa.table(columns), quantiles.folder / "t.parquet")
    assert answers(quantiles, "t.parquet", "-q", "1") == ["1.5", "1.0"]


def test_a_window_is_printed_when_it_closes_and_late_rows_are_reported(quantiles):
    line = quantiles.line("--window=10", "--lateness=2", "-q", "1")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(line, text=True, **pipes) as running:
        running.stdin.write("time,x\n1,5\n11.9,6\n9,7\n12,8\n")
        running.stdin.flush()
        rows = csv.DictReader(running.stdout)
        first = next(rows)
        assert (first["window_end"][:19], first["value"], first["count"]) == (
            "1970-01-01T00:00:10",
            "7.0",
            "2",
        )
        running.stdin.write("9.5,99\n")
        running.stdin.close()
        assert [(row["value"], row["count"]) for row in rows] == [("8.0", "2")]
        assert "left out: 1" in running.stderr.read()
    assert running.returncode == 3


def test_plain_numbers_are_placed_by_the_clock_and_ctrl_c_ends_the_stream(quantiles):
    line = quantiles.line("--window=0.05", "-q", "1")
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as running:
        running.stdin.write("5\n")
        running.stdin.flush()
        assert next(csv.DictReader(running.stdout))["value"] == "5.0"
        running.send_signal(signal.SIGINT)
        assert running.wait(60) == 0


def test_saved_sketches_merge_into_the_sketch_of_all(quantiles, sample):
    options = ["-c", "ip_bytes", "-c", "duration", "-q", "0,0.3,0.99"]
    quantiles.run(sample, *options, "--by=protocol,dst_ip", "--window=5", "--save-sketch=a.json")
    for grouping in ([], ["--by=protocol"]):
        whole = quantiles.run(sample, *options, *grouping, "--sketch").stdout
        assert quantiles.run("a.json", "a.json", *options, *grouping).stdout == whole
    messages = pytest.importorskip("opentelemetry.proto.collector.metrics.v1.metrics_service_pb2")
    from google.protobuf import json_format

    for line in (quantiles.folder / "a.json").read_text().splitlines():
        request = json_format.Parse(line, messages.ExportMetricsServiceRequest())
        assert [metric.name for metric in request.resource_metrics[0].scope_metrics[0].metrics] == options[
            1:4:2
        ]


def test_only_the_latest_point_of_a_cumulative_series_counts(quantiles):
    def request(count):
        point = {"timeUnixNano": str(count), "count": count, "zeroCount": count}
        metric = {"name": "m", "exponentialHistogram": {"aggregationTemporality": 2, "dataPoints": [point]}}
        return json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]})

    (quantiles.folder / "m.json").write_text("\n".join(map(request, [2, 5, 3])))
    assert quantiles.rows_and_stats("m.json")[0][0]["count"] == "5"
    (quantiles.folder / "later.json").write_text(request(9))
    assert quantiles.rows_and_stats("later.json", "m.json")[0][0]["count"] == "9"


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ('{"ports":"22,80","rtt":12.345}\n', [], "'12.345' may have a decimal point"),
        ('ports,rtt\n443,12.345\n"22,80",8.120\n', [], "give the option decimal"),
        ("a;b\n1.234,5;1.234\n", [], "column 'b'"),
        ("rtt\n12ms\n1\n2\n", [], "'12ms' is no number"),
        ("time,x\n20240101,1\n", ["--window=1"], "may be a date"),
        ("at\n9999-12-31\n", ["--exact"], "beyond the range"),
        ('{"a":1,"b":[1]}\n', ["-c", "a", "--by=b"], "'b' holds a list"),
    ],
)
def test_text_that_could_be_misread_is_refused(quantiles, text, arguments, message):
    assert message in quantiles.run(*arguments, input=text.encode(), status=1).stderr


def test_a_decimal_comma_does_not_reach_into_the_next_file(quantiles):
    (quantiles.folder / "a.csv").write_text("a;b\n1,5;1\n")
    (quantiles.folder / "b.csv").write_text("a,b\n1.234,2\n")
    assert "b.csv: row 2, column 'a'" in quantiles.run("a.csv", "b.csv", status=1).stderr


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ("size,rtt\n1500,20\n", ["-c", "size,rtt"], ["1500", "20"]),
        ('"a,b",a,b\n1,2,3\n', ["-c", "a,b"], ["1"]),
        ("port size\n80 512\n443 128\n", [], ["443", "512"]),
        ("a b\n80 512\n443 128\n", ["-c", "a"], ["443"]),
        ("80 512\n443 128\n", [], ["443", "512"]),
        ("192.168.100.200,100\n192.168.100.201,2\n", [], ["100"]),
        ("0,5\n1,25\n", ["--decimal=,"], ["1.25"]),
        ('{"a":1,"b":[1],"c":{}}\n', [], ["1"]),
        ('{"a":1,"b":2}\n{"a":3,"b":[1]}\n', ["-c", "a"], ["3"]),
    ],
)
def test_columns_are_found(quantiles, text, arguments, expected):
    assert of_text(quantiles, text, "-q", "1", *arguments, name="t.txt") == expected


def test_a_late_json_key_matters_only_if_all_columns_are_read(quantiles):
    text = '{"a":1}\n' * 300_000 + '{"b":5,"a":2}\n'
    assert of_text(quantiles, text, "-q", "1", "-c", "a", name="t.jsonl") == ["2"]
    assert "the key 'b'" in quantiles.run("t.jsonl", status=1).stderr


def test_doubtful_columns_that_are_left_out_are_named(quantiles):
    done = quantiles.run(input=b"a,rtt,loss,host\n1,-,,x\n2,-,,y\n3,5,,z\n")
    assert "unless they are named: 'rtt', 'loss'\n" in done.stderr


def test_decimals_bytes_and_times_in_parquet(quantiles):
    columns = {
        "price": [Decimal("1.15")] * 2,
        "id": pa.array([2**53, 2**53 + 1], pa.decimal128(20, 0)),
        "raw": [b"\xff"] * 2,
        "naive": pa.array([1, 2], pa.timestamp("s")),
        "day": [20240101] * 2,
    }
    pyarrow.parquet.write_table(pa.table(columns), quantiles.folder / "t.parquet")
    assert answers(quantiles, "t.parquet", "-q", "1")[:2] == ["1.15", str(2**53 + 1)]
    assert answers(quantiles, "t.parquet", "-q", "1", "-c", "price", "--by=id") == ["1.15", "1.15"]
    for arguments, status, message in [
        (["--by=raw"], 1, "the column 'raw'"),
        (["--window=1", "--timezone=+02:00"], 2, "only to text"),
        (["--window=1", "--time=day"], 1, "may be a date"),
    ]:
        assert message in quantiles.run("t.parquet", *arguments, status=status).stderr


def test_messages_point_to_the_remedy(quantiles, sample):
    pyarrow.parquet.write_table(pa.table({"x": [1]}), quantiles.folder / "t.pq")
    pyarrow.feather.write_feather(pa.table({"x": [1]}), quantiles.folder / "t.feather")
    assert "ends in .parquet" in quantiles.run("t.pq", status=1).stderr
    assert "ends in .arrow" in quantiles.run("t.feather", status=1).stderr
    quantiles.run("--save-sketch=s.json", input=b"1\n")
    for arguments, message in [
        ([sample, "-c", "gap"], "option packets"),
        ([sample, "--by=server_name"], "option names"),
        ([sample, "--save-sketch=s.otlp"], "must end in .json"),
        (["s.json", "--packets"], "packets needs a capture"),
        (["s.json", "--filter=udp"], "filter needs a capture"),
    ]:
        assert message in quantiles.run(*arguments, status=2).stderr


def test_saved_sketches_keep_null_keys_and_may_have_no_group(quantiles):
    pyarrow.parquet.write_table(pa.table({"k": ["", None], "x": [1, 2]}), quantiles.folder / "t.parquet")
    quantiles.run("t.parquet", "--by=k", "--save-sketch=some.json")
    quantiles.run("--by=k", "--save-sketch=none.json", input=b"k,x\n")
    assert answers(quantiles, "none.json", "--by=k") == []
    assert answers(quantiles, "none.json", "some.json", "--by=k", "-q", "1") == ["1.0", "2.0"]


@pytest.mark.parametrize("arguments", [["--packets", "-c", "size"], ["-c", "ip_bytes"]])
def test_ctrl_c_ends_a_capture_on_an_open_pipe(quantiles, sample, arguments):
    line = quantiles.line(*arguments, "-q", "1")
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        running.stdin.write(sample.read_bytes())
        running.stdin.flush()
        time.sleep(1)
        running.send_signal(signal.SIGINT)
        assert running.wait(20) == 0
        assert running.stdout.read() == quantiles.run(sample, *arguments, "-q", "1", "--sketch").stdout
