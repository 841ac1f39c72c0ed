"""Times wiremill beside its peers, checks every result, and prints Markdown tables."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import peers
import pyarrow.parquet
from captures import BIN, Capture, Captures, devices, prepare, recipes
from clusters import cluster_command, kmeans_cpu, kmeans_gpu
from quantiles import quantile_arrays, quantile_tables
from scanning import interfaces, matcher, traffic
from schedule import write_schedule
from signatures import large_files, loading, signatures
from tables import print_row, start_table

WIREMILL = BIN / "wiremill"
GIB = 2**30


def time_library(capture: Capture, runs: int) -> tuple[dict[str, list[float]], int]:
    """Seconds of the C++ call on each device, without the first run's, and the number of flows."""
    flags = [f"--benchmark_repetitions={runs + 1}", "--benchmark_format=json", "0"]
    report = json.loads(subprocess.check_output([BIN / "flow-bench", *flags, capture.path]))
    seconds = defaultdict(list)
    for run in report["benchmarks"]:
        if run["run_type"] == "iteration":
            capture.check(run["name"], round(run["packets"]), round(run["ip_bytes"]))
            seconds[run["label"]].append(run["real_time"] / 1e3)
            flows = round(run["flows"])
    return {device: times[1:] for device, times in seconds.items()}, flows


def library(captures: Captures, shapes: list[str], _scratch: Path) -> None:
    """The C++ call, from a cached file to a table in host memory, with CUDA started."""
    columns = [f"{device.upper()}, M packets/s" for device in devices()]
    start_table("Library", "Capture", "GB", "M packets", "Flows", *columns)
    for name, capture in captures(shapes).items():
        seconds, flows = time_library(capture, 5)
        rates = [f"{capture.packets / statistics.median(seconds[device]) / 1e6:.1f}" for device in devices()]
        size = capture.path.stat().st_size / 1e9
        print_row(name, f"{size:.1f}", f"{capture.packets / 1e6:.1f}", f"{flows:,}", *rates)


def time_python(call: str, capture: Capture, runs: int, *option_sets: dict[str, object]) -> list[list[float]]:
    script = Path(__file__).with_name("python_calls.py")
    line = [sys.executable, str(script), call, str(capture.path), str(runs), *map(json.dumps, option_sets)]
    reports = json.loads(subprocess.check_output(line))
    for report in reports:
        capture.check(f"{call} in Python", report["packets"], report["ip_bytes"])
    return [report["seconds"] for report in reports]


def python(captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """The Python calls beside the C++ one, taking turns because a shared machine's speed drifts."""
    start_table("Python", "Capture", "Device", "C++, ms", "flows, ms", "Over C++", "matrix, ms")
    made = captures(["office", "IPv6", "office 1 MB", "office 1 GB"])
    for name in ("office", "IPv6", "office 1 MB"):
        runs = 20 if name == "office 1 MB" else 3
        times: dict[tuple[str, str], list[float]] = defaultdict(list)
        for _ in range(3):
            for device, seconds in time_library(made[name], runs)[0].items():
                times["C++", device] += seconds
                times["flows", device] += time_python("flows", made[name], runs, {"device": device})[0]
        for device in devices():
            times["matrix", device] = time_python("matrix", made[name], runs, {"device": device})[0]
            native, flows, matrix = (
                1e3 * statistics.median(times[c, device]) for c in ("C++", "flows", "matrix")
            )
            print_row(name, device, f"{native:.1f}", f"{flows:.1f}", f"{flows / native:.2f}", f"{matrix:.1f}")
    if "NFStream" in peers.installed():
        ours = statistics.median(time_python("flows", made["office 1 GB"], 5, {"device": "cpu"})[0])
        theirs, _ = peers.nfstream(made["office 1 GB"].path, scratch)
        print(f"\noffice 1 GB on the CPU: {ours:.3f} s; NFStream {theirs:.1f} s ({theirs / ours:.0f}x)")


def options(captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """What each option costs on the office capture, through Python."""
    capture = captures(["office"])["office"]
    write_schedule(capture.path, scratch / "rules.csv", 10_000)
    cases: dict[str, dict[str, object]] = {
        "none": {},
        "10,000 label rules": {"labels": str(scratch / "rules.csv")},
        "names": {"names": True},
        "cicflowmeter": {"layout": "cicflowmeter"},
        "nfstream": {"layout": "nfstream"},
        "sequence 20": {"sequence": 20},
        "early 8": {"early": 8},
        "7 columns": {"columns": "src_ip,src_port,dst_ip,dst_port,protocol,packets,ip_bytes"},
        "filter tcp": {"filter": "tcp"},
    }
    times = {
        device: time_python("flows", capture, 9, *(case | {"device": device} for case in cases.values()))
        for device in devices()
    }
    start_table("Options", "Option", *(f"{device.upper()}, ms (over none)" for device in devices()))
    for place, name in enumerate(cases):
        medians = [[statistics.median(times[device][at]) for at in (place, 0)] for device in devices()]
        print_row(name, *(f"{1e3 * own:.0f} ({own / plain:.2f})" for own, plain in medians))


def time_command(capture: Capture, device: str, output: Path, runs: int) -> float:
    times = []
    for _ in range(runs):
        output.unlink(missing_ok=True)
        times.append(peers.timed([WIREMILL, "flows", capture.path, "--device", device, "-o", output])[0])
    table = pyarrow.parquet.read_table(output, columns=["packets", "ip_bytes"])
    capture.check("wiremill", *(sum(column.to_pylist()) for column in table.columns))
    return statistics.median(times)


def process(captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """The command to Parquet, beside the peers. Only the fastest peer gets the largest capture."""
    start_table("Whole process", "Capture", "Program", "Seconds", "M packets/s", "Time over wiremill's")
    installed = peers.installed()
    for name, capture in captures(["office", "office 1 GB", "office 1 MB"]).items():
        if name == "office" and capture.path.stat().st_size < 2e9:
            continue
        runs = 21 if name == "office 1 MB" else 5
        seconds = {"wiremill": time_command(capture, "auto", scratch / "auto.parquet", runs)}
        for device in devices() if len(devices()) > 1 else []:
            output = scratch / f"{device}.parquet"
            seconds[f"wiremill --device {device}"] = time_command(capture, device, output, 3)
            if output.read_bytes() != (scratch / "auto.parquet").read_bytes():
                raise SystemExit(f"the {device}'s table of {capture.path} differs")
        for program, peer in installed.items():
            if name == "office 1 MB" or (name == "office" and program != "nfpcapd"):
                continue
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                taken, packets = peer(capture.path, Path(folder))
            missed = "" if packets == capture.packets else f" (counted {packets / capture.packets:.2%})"
            seconds[program + missed] = taken
        for program, taken in seconds.items():
            rate = capture.packets / taken / 1e6
            print_row(name, program, f"{taken:.3f}", f"{rate:.2f}", f"{taken / seconds['wiremill']:.1f}")


def memory(captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """Peak resident memory of the command, against 1 GiB plus 1 KiB for each open flow."""
    start_table("Memory", "Capture", "Device", "M packets", "Most open flows", "Peak, GiB", "Bound, GiB")

    def measure(name: str, device: str, source: Path | str, producer: list[str] | None = None) -> None:
        stats_file = scratch / "stats.json"
        flags = [
            "--device",
            device,
            "--quiet",
            "--stats",
            str(stats_file),
            "-o",
            str(scratch / "m.parquet"),
        ]
        feed = producer and subprocess.Popen(producer, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        meter = subprocess.Popen([WIREMILL, "flows", source, *flags], stdin=feed.stdout if feed else None)
        _, status, usage = os.wait4(meter.pid, 0)
        if status != 0 or (feed and feed.wait() != 0):
            raise SystemExit(f"the run on {name} failed")
        stats = json.loads(stats_file.read_text())
        peak, bound = usage.ru_maxrss * 1024 / GIB, 1 + stats["peak_open_flows"] * 1024 / GIB
        packets = f"{stats['packets_read'] / 1e6:.1f}"
        print_row(name, device, packets, f"{stats['peak_open_flows']:,}", f"{peak:.2f}", f"{bound:.2f}")

    for name, capture in captures(["office", "headers", "one flow", "one packet a flow"]).items():
        for device in devices():
            measure(name, device, capture.path)
    for hours in (1, 10):
        traffic = ["everyday", "-", f"--seconds={hours * 3600}", "--rate=100", "--snap=64"]
        measure(f"{hours} h through a pipe", "cpu", "-", [str(BIN / "wiremill-traffic"), *traffic])


def live(captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """Capture from a veth pair, in a network namespace of its own."""
    capture = captures(["office 100 MB"])["office 100 MB"]
    script = Path(__file__).with_name("live.py")
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    subprocess.run(["unshare", *as_root, "--net", sys.executable, script, capture.path, scratch], check=True)


def main() -> None:
    every = (
        memory,
        library,
        python,
        options,
        process,
        live,
        matcher,
        traffic,
        interfaces,
        signatures,
        large_files,
        loading,
        quantile_arrays,
        quantile_tables,
        kmeans_cpu,
        kmeans_gpu,
        cluster_command,
    )
    sections = {section.__name__: section for section in every}
    shapes = [name for name in recipes(0) if not name.startswith("office ")]
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=sections, help="the tables to make")
    parser.add_argument("--shapes", nargs="+", choices=shapes, default=shapes, help="for the library table")
    parser.add_argument(
        "--bytes", type=float, default=8e9 if cores >= 8 else 1e9, help="the office capture's size"
    )
    parser.add_argument(
        "--folder", type=Path, default=BIN.parent / "captures", help="where captures are kept"
    )
    args = parser.parse_args()
    folder = args.folder / f"{args.bytes:.0f}"
    source = "replayed from WIREMILL_CORPUS" if "WIREMILL_CORPUS" in os.environ else "made up"
    print(f"{cores} cores; devices: {', '.join(devices())}; office traffic is {source}; captures in {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name in args.only:
            sections[name](lambda names: prepare(folder, args.bytes, names), args.shapes, Path(scratch))


if __name__ == "__main__":
    main()
