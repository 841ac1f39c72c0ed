import bz2
import csv
import gzip
import io
import os
import pty
import subprocess

import pyarrow.parquet
import pytest
from packets import capture, tcp, udp

SPLIT = capture([tcp(b"dle", sequence=6), tcp(b"a nee", sequence=1), udp(b"needle")])


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "list").write_bytes(b"needle\nname:Program hex:4d 5a 00\n")
    (tmp_path / "text").write_bytes(b"MZ\0 needle NEEDLE needle")


def rows(scan, *arguments, **options):
    text = scan.run("--patterns=list", *arguments, **options).stdout.decode()
    return [tuple(row) for row in csv.reader(io.StringIO(text))][1:]


def test_matches_counts_and_stats(scan, device):
    assert rows(scan, "text", "--device", device) == [
        ("text", "0", "Program"),
        ("text", "4", "needle"),
        ("text", "18", "needle"),
    ]
    counts, stats = scan.rows_and_stats(
        "text", "--patterns=list", "--count", "--ignore-case", "--device", device
    )
    assert [(row["pattern"], row["count"]) for row in counts] == [("needle", "3"), ("Program", "1")]
    assert (stats["matches"], stats["bytes_scanned"], stats["device"]) == (4, 24, device)


def test_no_match_is_an_empty_table(scan):
    scan.run("-", "--patterns=list", "-o", "out.parquet", input=b"hay")
    table = pyarrow.parquet.read_table(scan.folder / "out.parquet")
    assert (table.num_rows, table.column_names) == (0, ["path", "offset", "pattern"])


def test_standard_input_holds_the_text_or_the_list(scan):
    assert rows(scan, "-", input=b" needle") == [("standard input", "1", "needle")]
    assert b"text,11,NEEDLE" in scan.run("text", "--patterns=-", input=b"NEEDLE").stdout
    assert "both" in scan.run("-", "--patterns=-", input=b"a", status=2).stderr


@pytest.mark.parametrize("data", [SPLIT, gzip.compress(SPLIT)], ids=["plain", "compressed"])
def test_a_capture_is_traffic_whatever_its_name(scan, data, device):
    (scan.folder / "notes.txt").write_bytes(data)
    for found in rows(scan, "notes.txt", "--device", device), rows(scan, "-", input=data):
        assert sorted(row[1:8] for row in found) == [
            ("0", "needle", "10.0.0.1", "40000", "10.0.0.2", "5000", "17"),
            ("2", "needle", "10.0.0.1", "40000", "10.0.0.2", "80", "6"),
        ]


def test_raw_takes_a_capture_as_bytes(scan):
    assert rows(scan, "-", "--raw", input=SPLIT) == [("standard input", str(len(SPLIT) - 6), "needle")]


def test_what_cannot_be_read_is_named_and_the_rest_is_scanned(scan):
    (scan.folder / "folder").mkdir()
    (scan.folder / "folder/dangling").symlink_to("nowhere")
    (scan.folder / "folder/cut.pcap").write_bytes(SPLIT[:-1])
    done = scan.run("folder", "gone", "text", "--patterns=list", status=3)
    assert all(name in done.stderr for name in ("folder/dangling", "folder/cut.pcap", "gone"))
    assert done.stdout.count(b"needle") == 3
    assert "gone" in scan.run("gone", "--patterns=list", status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"a\n\nhex:4g\n", "list: line 3: '4g'"),
        (b"\n \n", "no patterns"),
        ("needle".encode("utf-16"), "UTF-16"),
        (b"x" * 65537, "line 1: a pattern has 65537 bytes"),
    ],
)
def test_a_bad_list_is_refused_with_its_line(scan, text, message):
    (scan.folder / "list").write_bytes(text)
    assert message in scan.run("text", "--patterns=list", "-o", "out.csv", status=1).stderr
    assert not (scan.folder / "out.csv").exists()


@pytest.mark.parametrize("line", [b"needle ", b"name:Sharp needle", b"HEX:4d", "needle".encode("utf-16-le")])
def test_a_line_that_may_be_a_slip_is_taken_literally_and_pointed_out(scan, line):
    (scan.folder / "list").write_bytes(b"text: NEEDLE\nhex: ff \n" + line)
    done = scan.run("-", "--patterns=list", "--quiet", input=line)
    assert b"standard input,0," in done.stdout
    assert "list: line 3 is the first" in done.stderr


def test_compressed_data_whose_start_is_cut_is_pointed_out(scan):
    (scan.folder / "cut").write_bytes(bz2.compress(SPLIT)[:-20])
    assert "cannot be unpacked: cut" in scan.run("cut", "--patterns=list", "--quiet").stderr


def test_one_writer_may_fill_pipes_in_turn(scan):
    os.mkfifo(scan.folder / "first")
    os.mkfifo(scan.folder / "second")
    (scan.folder / "split").write_bytes(SPLIT)
    with subprocess.Popen("head -c 5000000 /dev/zero >first; cat split >second", shell=True, cwd=scan.folder):
        assert [(row[0], row[3]) for row in rows(scan, "first", "second")] == [("second", "10.0.0.1")] * 2


@pytest.mark.parametrize("name", ["list", "text"])
def test_the_output_never_replaces_an_input(scan, name):
    before = (scan.folder / name).read_bytes()
    scan.run("text", "--patterns=list", "--format=csv", "-o", name, status=2)
    assert (scan.folder / name).read_bytes() == before


def test_names_and_patterns_stay_text(scan):
    name = b"=1+1\x1b[2J\xff"
    (scan.folder / os.fsdecode(name)).write_bytes(b"@SUM(A1) \x1b[2J")
    (scan.folder / "list").write_bytes(b"@SUM(A1)\n\x1b[2J")
    found = rows(scan, os.fsdecode(name))
    assert [row[2] for row in found] == ["'@SUM(A1)", "hex:1b5b324a"]
    assert found[0][0].startswith("'=1+1")

    ours, theirs = pty.openpty()
    subprocess.run(
        scan.line(os.fsdecode(name), "--patterns=list", "--quiet"), cwd=scan.folder, stdout=theirs, check=True
    )
    screen = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"@SUM(A1)" in screen
    assert b"\x1b[2J" not in screen


def test_real_traffic_gives_one_table_on_every_device(scan, corpus, device):
    (scan.folder / "list").write_bytes(b"HTTP/1.\nhex:16 03 01\ncom\nhex:00 00 00 00 00 00 00 00 01\n")
    expected = scan.run(corpus, "--patterns=list", "--device=cpu", "--threads=1").stdout
    assert expected.count(b"HTTP/1.") > 100
    assert scan.run(corpus, "--patterns=list", "--device", device, "--threads=4").stdout == expected
