"""Finds the highest rate at which each meter counts every packet that is sent into a veth pair.

usage: unshare --net python live.py CAPTURE SCRATCH_FOLDER
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from captures import BIN
from tables import print_row, start_table

SECONDS = 3
SET_UP = """
    ip link add name near mtu 65535 type veth peer name far mtu 65535
    for end in near far; do ip link set $end addrgenmode none; ip link set $end up; done
"""

Meter = tuple[list[str], Callable[[str], int]]


def meters(scratch: Path) -> dict[str, Meter]:
    """Each command, and how to find the packets in its flows from what it prints."""
    ours = [
        str(BIN / "wiremill"),
        "flows",
        "-i",
        "far",
        "--quiet",
        "--stats=-",
        "-o",
        f"{scratch}/live.parquet",
    ]
    found: dict[str, Meter] = {
        "wiremill": (
            ours,
            lambda log: json.loads(log[log.index("{") : log.rindex("}") + 1])["packets_in_flows"],
        ),
        "nfpcapd": (
            ["nfpcapd", "-i", "far", "-b", "128", "-w", str(scratch)],
            lambda log: sum(map(int, re.findall(r"Flows: \d+, Packets: (\d+)", log))),
        ),
    }
    return {name: meter for name, meter in found.items() if shutil.which(meter[0][0])}


def send(capture: str, senders: int, rate: float | None) -> tuple[int, float]:
    """Returns the packets that were sent, and their rate."""
    pace = f"--pps={rate / senders}" if rate else "--topspeed"
    line = ["tcpreplay", "--intf1=near", "--preload-pcap", "--loop=0", f"--duration={SECONDS}", pace, capture]
    runs = [
        subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        for _ in range(senders)
    ]
    logs = "".join(run.communicate()[0] for run in runs)
    return sum(map(int, re.findall(r"Successful packets: +(\d+)", logs))), sum(
        map(float, re.findall(r"([\d.]+) pps", logs))
    )


def trial(meter: Meter, capture: str, senders: int, rate: float | None) -> tuple[float, float, float]:
    """Returns the rate that was reached, the share of packets lost, and the meter's busy cores."""
    line, count = meter
    process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    time.sleep(1)
    if process.poll() is not None:
        raise SystemExit(f"{line[0]} did not start: {process.communicate()[0]}")
    sent, reached = send(capture, senders, rate)
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    log = process.stdout.read() if process.stdout else ""
    usage = os.wait4(process.pid, 0)[2]
    return reached, 1 - count(log) / sent, (usage.ru_utime + usage.ru_stime) / SECONDS


def main(capture: str, scratch: str) -> None:
    subprocess.run(["sh", "-ec", SET_UP], check=True)
    senders = max(1, len(os.sched_getaffinity(0)) // 2)
    start_table("Live", "Meter", "Lossless, M packets/s", "Its cores", "Limit")
    for name, meter in meters(Path(scratch)).items():
        reached, lost, cores = trial(meter, capture, senders, None)
        limit = f"loses {lost:.2%} of {reached / 1e6:.2f}" if lost > 0 else f"the senders ({senders})"
        while lost > 0 and reached > 1e5:
            reached, lost, cores = trial(meter, capture, senders, 0.7 * reached)
        print_row(name, f"{reached / 1e6:.2f}" if lost <= 0 else "none", f"{cores:.2f}", limit)


if __name__ == "__main__":
    main(*sys.argv[1:])
