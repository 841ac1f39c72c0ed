"""Live capture, on a veth pair in a network namespace that each test makes."""

import csv
import json
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
import pytest
from packets import capture, udp

REPLAY = Path(__file__).resolve().parents[1] / "support/replay.py"
SET_UP = """
    ip link add name near mtu 9000 type veth peer name far mtu 9000
    for end in near far; do ip link set $end addrgenmode none || true; ip link set $end up; done
    echo ready; exec cat
"""


class Link:
    def __init__(self, flows, holder):
        self.flows = flows
        self.enter = ["nsenter", "--target", str(holder.pid), "--user", "--net", "--preserve-credentials"]
        self.started = []

    def start(self, *line):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.started.append(subprocess.Popen([*self.enter, *line], cwd=self.flows.folder, **pipes))
        assert "capturing" in (said := self.started[-1].stderr.readline()), said
        return self.started[-1]

    def listen(self, *options):
        return self.start(*self.flows.line("-i", "far", "--buffer=32MiB", *options))

    def send(self, data):
        line = [*self.enter, sys.executable, REPLAY, "near", "far"]
        return subprocess.run(line, input=data, stdout=subprocess.PIPE, check=True).stdout


@pytest.fixture
def link(flows):
    if not shutil.which("ip"):
        pytest.skip("ip is not installed")
    line = ["unshare", "--map-root-user", "--net", "sh", "-ec", SET_UP]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system gives no network namespace with a veth pair")
        made = Link(flows, holder)
        yield made
        for process in made.started:
            process.kill()
            process.communicate()


def interrupt(meter, status=0, number=signal.SIGINT):
    meter.send_signal(number)
    output, messages = meter.communicate(timeout=60)
    assert meter.returncode == status, messages
    return output, messages


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("layout", ["native", "cicflowmeter", "nfstream"])
def test_ctrl_c_gives_the_rows_that_a_file_of_the_packets_gives(link, flows, sample, device, layout):
    options = ["--layout", layout, "--names", "--sequence=4", "--filter=not port 53"]
    meter = link.listen(*options, "--device", device, "-o", "live.parquet", "--stats", "stats.json")
    query = bytes.fromhex("0000 0000 0001 0000 0000 0000") + b"\4live\0\0\1\0\1"
    seen = link.send(sample.read_bytes()) + link.send(capture([udp(query, ports=(5353, 5353))]))[24:]
    interrupt(meter)
    _, stored = flows.rows_and_stats("-", *options, "-o", "stored.parquet", input=seen)
    live = pyarrow.parquet.read_table(flows.folder / "live.parquet")
    assert live == pyarrow.parquet.read_table(flows.folder / "stored.parquet")
    assert live["dns_query"].drop_null().to_pylist() == ["live"]
    stats = json.loads((flows.folder / "stats.json").read_text())
    assert (stats["device"], stats["packets_dropped"]) == (device, 0)
    assert stats["packets_read"] == stored["packets_in_flows"] < stored["packets_read"]


def test_rows_come_while_the_link_is_quiet(link, device):
    meter = link.listen(
        "--idle-timeout=0.2", "--early=3", "--columns=src_port,end_reason", "--device", device
    )
    link.send(capture([udp(ports=(1, 9))] + [udp(ports=(2, 9))] * 5))
    lines = [meter.stdout.readline() for _ in range(3)]
    assert sorted(lines) == ["1,idle_timeout\n", "2,early\n", "src_port,end_reason\n"]
    assert "2 after_early_row" in interrupt(meter, number=signal.SIGTERM)[1]


def test_a_signal_that_is_delivered_twice_loses_nothing(link):
    meter = link.listen("--columns=packets")
    link.send(capture([udp()]))
    meter.send_signal(signal.SIGTERM)
    assert interrupt(meter)[0] == "packets\n1\n"


def test_a_text_file_grows_and_survives_a_kill(link, flows):
    meter = link.listen("--early=1", "--columns=src_port", "-o", "live.csv")
    link.send(capture([udp()]))
    wait_until(lambda: (flows.folder / "live.csv").read_text() == "src_port\n40000\n")
    meter.kill()
    assert [path.name for path in flows.folder.iterdir()] == ["live.csv"]


@pytest.mark.parametrize("name", ["out.parquet", "%Y/same.parquet"])
def test_rotation_finishes_each_file_in_time_and_replaces_none(link, flows, name):
    def ports():
        paths = flows.folder.glob("**/*.parquet")
        return [port for path in paths for port in pyarrow.parquet.read_table(path)["src_port"].to_pylist()]

    meter = link.listen("--early=1", "--rotate=1", "-o", name)
    for port in (1, 2):
        link.send(capture([udp(ports=(port, 9))]))
        wait_until(lambda port=port: port in ports())
    link.send(capture([udp(ports=(3, 9))]))
    interrupt(meter)
    assert sorted(ports()) == [1, 2, 3]
    assert not list(flows.folder.glob("**/.*"))


def test_drops_are_counted_and_reported(link, flows):
    meter = link.start(*flows.line("-i", "far", "--buffer=1MiB", "--stats", "stats.json"))
    meter.send_signal(signal.SIGSTOP)
    link.send(capture([udp(bytes(1400))] * 3000))
    meter.send_signal(signal.SIGCONT)
    assert "dropped so far" in meter.stderr.readline()
    output, messages = interrupt(meter, status=3)
    stats = json.loads((flows.folder / "stats.json").read_text())
    [row] = csv.DictReader(output.splitlines())
    assert int(row["packets"]) + stats["packets_dropped"] == 3000
    assert f"{stats['packets_dropped']} packets were dropped" in messages


def test_an_interface_that_vanishes_loses_no_flow(link):
    meter = link.listen("--columns=packets")
    link.send(capture([udp()] * 2))
    time.sleep(0.3)
    subprocess.run([*link.enter, "ip", "link", "delete", "near"], check=True)
    output, messages = meter.communicate(timeout=60)
    assert (meter.returncode, output) == (3, "packets\n2\n")
    assert "far: " in messages


def test_a_duration_ends_the_capture(link):
    meter = link.listen("--duration=0.2", "--columns=packets")
    assert meter.communicate(timeout=60)[0] == "packets\n"
    assert meter.returncode == 0


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["-i", "absent0"], 1, "absent0: cannot capture: No such device"),
        (["-i", "lo"], 1, "Network is down"),
        (["-i", "far", "--filter=port"], 2, "syntax error"),
        (["-i", "far", "--rotate=5"], 2, "needs a file name"),
        (["-i", "far", "-o", "absent/out.csv"], 1, "cannot write"),
        (["-i", "far", "day.pcap"], 2, "excludes"),
        (["--duration=1", "day.pcap"], 2, "requires --interface"),
    ],
)
def test_what_cannot_be_captured_is_refused(link, flows, options, status, message):
    done = subprocess.run([*link.enter, *flows.line(*options)], capture_output=True, text=True, timeout=60)
    assert done.returncode == status
    assert message in done.stderr


def test_python_yields_rows_as_they_come_and_the_rest_after_ctrl_c(link, device):
    program = f"""
        import signal, sys, wiremill
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reader = wiremill.FlowReader(interface="far", buffer=2**24, early=2, device="{device}")
        print("capturing", file=sys.stderr, flush=True)
        for batch in reader:
            print(batch["src_port"].to_pylist(), flush=True)
        print(reader.stats["packets_dropped"])
    """
    meter = link.start(sys.executable, "-c", textwrap.dedent(program))
    link.send(capture([udp(ports=(1, 9)), udp(ports=(2, 9)), udp(ports=(2, 9))]))
    assert meter.stdout.readline() == "[2]\n"
    time.sleep(0.5)  # Until it waits again.
    assert interrupt(meter)[0] == "[1]\n0\n"


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_python_rotates_and_ctrl_c_finishes_the_last_file(link, flows, ending):
    def ports():
        read = pyarrow.parquet.read_table if ending == "parquet" else pyarrow.csv.read_csv
        return [port for path in flows.folder.glob("out-*") for port in read(path)["src_port"].to_pylist()]

    program = f"""
        import signal, sys, wiremill
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reader = wiremill.FlowReader(interface="far", buffer=2**24, early=2)
        print("capturing", file=sys.stderr, flush=True)
        reader.write("out.{ending}", rotate=1)
        print(reader.stats["flows"])
    """
    meter = link.start(sys.executable, "-c", textwrap.dedent(program))
    link.send(capture([udp(ports=(1, 9)), udp(ports=(2, 9)), udp(ports=(2, 9))]))
    wait_until(lambda: ports() == [2])
    assert interrupt(meter)[0] == "2\n"
    assert sorted(ports()) == [1, 2]
    assert not list(flows.folder.glob(".*"))


@pytest.mark.parametrize("source", [["--packets", "-c", "size"], ["--idle-timeout=0.2", "-c", "ip_bytes"]])
def test_a_window_of_quantiles_closes_on_a_quiet_link(link, quantiles, source):
    meter = link.start(
        *quantiles.line("-i", "far", "--buffer=32MiB", "--filter=udp", "--window=0.1", "-q", "1", *source)
    )
    link.send(capture([udp(b"x" * 100)]))
    row = next(csv.DictReader(meter.stdout))
    assert (row["value"], row["count"]) == ("142.0" if "size" in source else "128.0", "1")
    interrupt(meter)


def test_a_model_scores_live_flows(link, device):
    model = REPLAY.parents[1] / "data/model-1.json"
    meter = link.listen("--filter=udp", "--idle-timeout=0.2", "--model", model, "--device", device)
    link.send(capture([udp(b"x" * 100)]))
    row = next(csv.DictReader(meter.stdout))
    assert (row["cluster"], float(row["distance"])) == ("0", pytest.approx(0.7493, abs=1e-3))
    interrupt(meter)
