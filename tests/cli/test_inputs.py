import shutil
import struct
import subprocess
import sys

import pytest

COMPRESSORS = ["gzip", "zstd", "xz", "bzip2", "lz4"]


def compress(program, data):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    # lz4's usual block would hold the whole sample, and a cut one yields nothing.
    options = ["-B4"] if program == "lz4" else []
    return subprocess.run([program, "-1", "-c", *options], input=data, capture_output=True, check=True).stdout


def records_of(path):
    data = path.read_bytes()
    records, at = [], 24
    while at < len(data):
        end = at + 16 + struct.unpack_from("<I", data, at + 8)[0]
        records.append(data[at:end])
        at = end
    return data[:24], records


@pytest.fixture
def expected(flows, sample):
    return flows.run(sample).stdout


@pytest.mark.parametrize("program", COMPRESSORS)
def test_compression_is_known_by_content_in_files_and_pipes(flows, sample, expected, program):
    data = sample.read_bytes()
    two_streams = compress(program, data[:100_001]) + compress(program, data[100_001:])
    (flows.folder / "named.pcap").write_bytes(two_streams)
    assert flows.run("named.pcap").stdout == expected
    assert flows.run("-", input=two_streams).stdout == expected


@pytest.mark.parametrize("program", COMPRESSORS)
def test_cut_compression_yields_what_came_before(flows, sample, program):
    packed = compress(program, sample.read_bytes())
    (flows.folder / "cut").write_bytes(packed[: len(packed) * 3 // 4])
    rows, stats = flows.rows_and_stats("cut", status=3)
    assert stats["damage"][0]["reason"] == f"the {program} data is cut short"
    (flows.folder / "whole").write_bytes(sample.read_bytes()[: stats["damage"][0]["offset"]])
    assert rows
    assert rows == flows.rows_and_stats("whole")[0]


def test_a_wrong_checksum_is_damage(flows, sample):
    packed = bytearray(compress("gzip", sample.read_bytes()))
    packed[-6] ^= 1
    assert "gzip data is damaged" in flows.run("-", input=packed, status=3).stderr


def test_standard_input_may_be_a_file(flows, sample, expected):
    with sample.open("rb") as file:
        assert flows.run("-", stdin=file).stdout == expected


def test_pcapng_is_known_by_content(flows, generate):
    assert flows.run(generate("everyday", "--seconds=5", "--rate=20", "--pcapng")).stdout == (
        flows.run(generate("everyday", "--seconds=5", "--rate=20")).stdout
    )


def test_rotated_files_are_one_stream_in_any_order(flows, sample, expected):
    header, records = records_of(sample)
    names = [f"part{number}" for number in range(12)]
    size = len(records) // len(names) + 1
    for number, name in enumerate(names):
        data = header + b"".join(records[number * size : (number + 1) * size])
        (flows.folder / name).write_bytes(compress("gzip", data) if number % 5 == 0 else data)
    assert flows.run(*sorted(names, reverse=True)).stdout == expected
    assert flows.run(".", names[3]).stdout == expected


def test_captures_of_each_direction_are_merged(flows, sample):
    header, records = records_of(sample)
    for name, ttl in ("out", 64), ("in", 55):
        (flows.folder / name).write_bytes(header + b"".join(r for r in records if r[16 + 22] == ttl))
    columns = ["src_ip", "start_time", "fwd_packets", "bwd_packets", "fwd_iat_std", "bwd_iat_std"]
    merged, whole = (
        sorted([row[name] for name in columns] for row in flows.rows_and_stats(*inputs)[0])
        for inputs in (["in", "out"], [sample])
    )
    assert merged == whole


def test_a_folder_may_hold_other_files(flows, sample, expected):
    (flows.folder / "day/night").mkdir(parents=True)
    shutil.copy(sample, flows.folder / "day/night/traffic")
    (flows.folder / "day/README").write_text("Monday")
    done = flows.run("day")
    assert done.stdout == expected
    assert "README: ignored" in done.stderr
    (flows.folder / "day/broken.pcap").write_text("?")
    done = flows.run("day", status=3)
    assert done.stdout == expected
    assert "broken.pcap: not a pcap" in done.stderr


def test_a_cut_capture_gives_its_rows_the_offset_and_status_3(flows, sample):
    header, records = records_of(sample)
    good = header + b"".join(records[:10])
    (flows.folder / "cut.pcap").write_bytes(good + records[10][:-1])
    assert f"cut.pcap: damaged at byte offset {len(good)}" in flows.run("cut.pcap", status=3).stderr
    rows, stats = flows.rows_and_stats("cut.pcap", status=3)
    assert sum(int(row["packets"]) for row in rows) == stats["packets_read"] == 10


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "No such file"),
        (b"time,source\n1,2\n", "not a pcap or pcapng capture"),
        (struct.pack("<IHHqII", 0xA1B2C3D4, 2, 4, 0, 65535, 189), "link type 189 is not supported"),
    ],
)
def test_an_unusable_input_fails_before_any_output(flows, sample, contents, message):
    if contents is not None:
        (flows.folder / "bad").write_bytes(contents)
    assert message in flows.run(sample, "bad", "-o", "out.csv", "--stats", "s.json", status=1).stderr
    assert [path.name for path in flows.folder.iterdir() if path.name != "bad"] == []


def test_an_empty_file_among_captures_is_damage(flows, sample, expected):
    (flows.folder / "newest").touch()
    assert flows.run(sample, "newest", status=3).stdout == expected
    assert "newest: the file is empty" in flows.run("newest", status=1).stderr


def test_a_file_name_cannot_drive_the_terminal(flows):
    assert "\\x1b[2J" in flows.run("\x1b[2J", status=1).stderr


def test_a_gpu_that_other_programs_fill_loses_no_rows(flows, sample, expected, gpu_problem):
    if gpu_problem:
        pytest.skip(gpu_problem)
    pytest.importorskip("cupy")
    hog = (
        "import cupy, sys\n"
        "taken = cupy.cuda.Memory(cupy.cuda.Device().mem_info[0] - int(sys.argv[1]))\n"
        "input('ready\\n')"
    )
    devices = set()
    for free_mib in 100, 700, 1100, 1500:
        line = [sys.executable, "-u", "-c", hog, str(free_mib << 20)]
        with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
            assert other.stdout.readline()
            done = flows.run(sample, "--device=gpu")
            other.communicate(b"\n")
        assert done.stdout == expected
        devices.add("gpu" if "on the GPU" in done.stderr else "cpu")
    assert devices == {"cpu", "gpu"}
