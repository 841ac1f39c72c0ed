import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import pytest

ROOT = Path(__file__).resolve().parents[2]
FORMATS = ["parquet", "arrow", "csv", "jsonl"]


def read(path, schema=None):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path)
    if path.suffix == ".arrow":
        return pa.ipc.open_file(path).read_all()
    if path.suffix == ".csv":
        return pyarrow.csv.read_csv(path, convert_options=pyarrow.csv.ConvertOptions(column_types=schema))
    return pyarrow.json.read_json(path, parse_options=pyarrow.json.ParseOptions(explicit_schema=schema))


def test_every_format_holds_the_same_table(flows, generate):
    inputs = [
        generate("everyday", "--bytes=1e6", "--ipv6"),
        generate("probes", "--bytes=15e6", "--rate=1000"),
    ]
    for ending in FORMATS:
        flows.run(*inputs, "-o", f"out.{ending}")
    table = read(flows.folder / "out.arrow")
    table.validate(full=True)
    assert table.schema.field("start_time").type == pa.timestamp("ns", "UTC")
    assert table.schema.field("src_ip").type == pa.string()
    assert table["src_ip"].num_chunks > 2
    for ending in FORMATS:
        assert read(flows.folder / f"out.{ending}", table.schema).cast(table.schema).equals(table), ending


@pytest.mark.parametrize("ending", FORMATS)
def test_files_are_identical_on_any_device_and_thread_count(flows, generate, device, ending):
    capture = generate("everyday", "--bytes=9e7", "--snap=64", "--rate=100")
    flows.run(capture, "-o", f"one.{ending}", "--threads=1", "--device=cpu")
    flows.run(capture, "-o", f"many.{ending}", "--threads=5", "--device", device)
    assert (flows.folder / f"one.{ending}").read_bytes() == (flows.folder / f"many.{ending}").read_bytes()


@pytest.mark.parametrize("ending", FORMATS[:3])
def test_no_flows_give_a_table_with_columns(flows, ending):
    flows.run(ROOT / "tests/data/arp.pcap", "-o", f"out.{ending}")
    table = read(flows.folder / f"out.{ending}")
    assert (table.num_rows, table.column_names[0]) == (0, "src_ip")


def test_the_manual_defines_every_column(flows, sample):
    rows, _ = flows.rows_and_stats("--key", "vlan,tunnel,interface", "--sequence=1", sample)
    sections = (ROOT / "docs/columns.md").read_text().split("\n## ")
    defined = set()
    for section in sections:
        title = section.partition("\n")[0]
        scopes = {"Per direction and together": ["", "fwd_", "bwd_"], "Per direction": ["fwd_", "bwd_"]}
        first_cells = "".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
        for name in re.findall(r"`(.*?)`", first_cells):
            ends = ["min", "max", "mean", "std"] if name.endswith("*") else [""]
            defined |= {scope + name.rstrip("*") + end for scope in scopes.get(title, [""]) for end in ends}
    assert defined == set(rows[0])


def test_stats_and_summary_account_for_every_packet(flows, sample):
    inputs = [sample, ROOT / "tests/data/arp.pcap"]
    rows, stats = flows.rows_and_stats(*inputs)
    assert stats["device"] == "cpu"
    assert stats["flows"] == len(rows)
    assert stats["packets_in_flows"] == sum(int(row["packets"]) for row in rows) == stats["packets_read"] - 2
    assert stats["packets_skipped"] == {"not_ip": 2}
    assert re.fullmatch(
        r"wiremill: \d+ flows from [\d,]+ packets in .* skipped: 2 not_ip\n", flows.run(*inputs).stderr
    )
    assert flows.run(*inputs, "--quiet").stderr == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "out.xlsx"], "must end in"),
        (["--format", "xml"], "unknown format"),
        (["--device", "tpu"], "unknown device"),
        (["--threads", "0"], "--threads"),
        (["--idle-timeout", "0"], "idle timeout"),
        (["--active-timeout", "soon"], "--active-timeout"),
        (["--key", "mac"], "unknown key field"),
        (["--fast"], "--fast"),
        (["-o", "a.csv", "--stats", "./a.csv"], "same place"),
        (["--stats", "/dev/stdout"], "same place"),
        (["--stats", "/dev/fd/1"], "same place"),
    ],
)
def test_wrong_usage_has_status_2(flows, sample, arguments, message):
    assert message in flows.run(sample, *arguments, status=2).stderr


def test_asking_for_a_missing_gpu_is_an_error(flows, sample):
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    assert "no usable GPU" in flows.run(sample, "--device=gpu", status=1, env=hidden).stderr


def test_a_redirected_stream_is_written_to_and_not_replaced(flows, sample):
    log = flows.folder / "log"
    log.write_text("old\n")
    with log.open("a") as file:
        subprocess.run(flows.line(sample, "-o", "/dev/stdout", "--format=csv"), stdout=file, check=True)
    assert log.read_text().startswith("old\nsrc_ip,")


def test_an_input_is_never_overwritten(flows, sample):
    capture = Path(shutil.copy(sample, flows.folder / "capture.csv"))
    (flows.folder / "link.csv").symlink_to(capture)
    for arguments in [capture, "-o", "link.csv"], [".", "-o", capture], [capture, "--stats", capture]:
        assert "will not be overwritten" in flows.run(*arguments, status=2).stderr
    with capture.open("rb") as file:
        flows.run("-", "-o", capture, stdin=file, status=2)
    assert capture.read_bytes() == sample.read_bytes()


@pytest.mark.parametrize("ending", FORMATS)
def test_a_full_disk_leaves_the_old_file(flows, sample, ending):
    output = flows.folder / f"out.{ending}"
    output.write_text("old")
    done = flows.run(
        sample,
        "-o",
        output,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert f"cannot write {output}" in done.stderr
    assert [(path, path.read_text()) for path in flows.folder.iterdir()] == [(output, "old")]
    assert "No space left" in flows.run(sample, "-o", "/dev/full", "--format", ending, status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(flows, sample, number):
    line = flows.line("-", "-o", "out.parquet")
    # A test runner in the background would pass on an ignored SIGINT.
    options = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL), "cwd": flows.folder}
    with subprocess.Popen(line, stdin=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        process.stdin.write(sample.read_bytes())
        process.stdin.flush()
        while process.poll() is None and not any(flows.folder.iterdir()):
            time.sleep(0.01)
        process.send_signal(number)
        assert b"interrupted" in process.stderr.read()
    assert process.returncode == -number
    assert not any(flows.folder.iterdir())


def test_a_terminal_gets_progress_and_a_preview(flows, sample):
    ours, theirs = pty.openpty()
    with subprocess.Popen(flows.line("-"), stdin=subprocess.PIPE, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        process.stdin.write(sample.read_bytes())
        process.stdin.flush()
        screen = b""
        while b"M packets" not in screen:
            screen += os.read(ours, 4096)
        process.stdin.close()
        while b"flows from" not in screen:
            screen += os.read(ours, 4096)
    os.close(ours)
    assert re.search(rb"src_ip +src_port +dst_ip", screen)
    assert re.search(rb"Showing 20 of \d+ rows", screen)
