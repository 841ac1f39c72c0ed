"""Other flow meters, each in a process of its own. They return seconds and the packets that they counted."""

import importlib.util
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

Peer = Callable[[Path, Path], tuple[float, int]]


def timed(command: list[str | Path]) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return time.perf_counter() - start, done.stdout


def nfpcapd(capture: Path, scratch: Path) -> tuple[float, int]:
    seconds, log = timed(["nfpcapd", "-r", capture, "-w", scratch])
    return seconds, sum(map(int, re.findall(r"Packets: (\d+)", log)))


def argus(capture: Path, scratch: Path) -> tuple[float, int]:
    records = scratch / "flows.argus"
    # -X leaves out the system's configuration, which may name an interface or a port to listen on.
    seconds, _ = timed(["argus", "-X", "-r", capture, "-w", records])
    _, counts = timed(["racount", "-r", records])
    return seconds, int(counts.splitlines()[-1].split()[2])


def nfstream(capture: Path, _scratch: Path) -> tuple[float, int]:
    """Timed from after the import."""
    program = (
        "import sys, time, nfstream\n"
        "start = time.perf_counter()\n"
        "flows = nfstream.NFStreamer(sys.argv[1], statistical_analysis=True, n_dissections=0)\n"
        "print(sum(flow.bidirectional_packets for flow in flows), time.perf_counter() - start)"
    )
    *_, packets, seconds = timed([sys.executable, "-c", program, capture])[1].split()
    return float(seconds), int(packets)


def installed() -> dict[str, Peer]:
    found: dict[str, tuple[object, Peer]] = {
        "nfpcapd": (shutil.which("nfpcapd"), nfpcapd),
        "Argus": (shutil.which("argus"), argus),
        "NFStream": (importlib.util.find_spec("nfstream"), nfstream),
    }
    for name, (present, _) in found.items():
        if not present:
            print(f"{name} is not installed, and is left out", file=sys.stderr)
    return {name: peer for name, (present, peer) in found.items() if present}
