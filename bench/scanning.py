"""The tables for `scan`."""

import random
import statistics
import subprocess
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import peers
from captures import BIN, Captures, devices
from tables import print_row, start_table

import wiremill

KINDS = ["random-32", "random-6-50", "domains", "phrases"]


def list_of(kind: str, size: int, scratch: Path) -> Path:
    path = scratch / f"{kind}-{size}.txt"
    if not path.exists():
        line = ["--save-lists", "--folder", str(scratch), "--sizes", str(size), "--kinds", *KINDS]
        subprocess.run([BIN / "scan-bench", *line], check=True)
    return path


def median_seconds(work: Callable[[], object], runs: int) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=runs))


def matcher(_captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """The C++ calls beside Hyperscan and a full-table automaton."""
    print("\n## Matcher\n", flush=True)
    subprocess.run([BIN / "scan-bench", "--folder", scratch], check=True)


def traffic(captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """The office capture as traffic, through Python, with the patterns compiled and CUDA started."""
    capture = captures(["office"])["office"]
    start_table("Traffic", "Set", "Matches", *(f"{device.upper()}, GB/s" for device in devices()))
    for kind in KINDS:
        compiled = wiremill.Matcher(list_of(kind, 300_000, scratch))
        tables, rates = [], []
        for device in devices():
            times = []
            for _ in range(4):
                start = time.perf_counter()
                reader = wiremill.ScanReader(capture.path, compiled, device=device)
                table = reader.read_all()
                times.append(time.perf_counter() - start)
            capture.check("scan", reader.stats["packets_read"], None)
            tables.append(table)
            rates.append(f"{capture.path.stat().st_size / 1e9 / statistics.median(times[1:]):.1f}")
        if tables[0] != tables[-1]:
            raise SystemExit(f"the devices differ on {kind}")
        print_row(kind, f"{tables[0].num_rows:,}", *rates)


def interfaces(_captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """Small and large inputs through Python and the command, with 10,000 domain names."""
    path = list_of("domains", 10_000, scratch)
    compiled = wiremill.Matcher(path)
    name = compiled.labels[0].as_py().encode()
    generator = random.Random(1)
    block = generator.randbytes((1 << 20) - len(name)) + name
    (scratch / "large").write_bytes(block * 1024)
    (scratch / "small").write_bytes(block)
    for number in range(20_000):
        file = scratch / f"many/{number // 200}/{number}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(block[-generator.randrange(100, 20_000) :])

    def expect(work: Callable[[], Any], matches: int) -> None:
        if len(work()) != matches:
            raise SystemExit(f"{work} did not find {matches} matches")

    def lines_of(*command: str | Path) -> list[str]:
        return peers.timed(list(command))[1].splitlines()

    start_table("Interfaces", "Input", "Python, ms", "Command, ms", "grep -rF, ms")
    packet = partial(expect, partial(compiled.find, block[-1500:]), 1)
    print_row("1,500 bytes in memory", f"{1e3 * median_seconds(packet, 1001):.3f}", "", "")
    for label, file, matches in (
        ("1 MiB", scratch / "small", 1),
        ("1 GiB", scratch / "large", 1024),
        ("20,000 files, 200 MB", scratch / "many", 20_000),
    ):
        works = [
            partial(expect, partial(wiremill.scan, file, compiled), matches),
            partial(
                expect,
                partial(lines_of, BIN / "wiremill", "scan", file, "--quiet", "--patterns", path),
                matches + 1,
            ),
            partial(expect, partial(lines_of, "env", "LC_ALL=C", "grep", "-raoF", "-f", path, file), matches),
        ]
        times = [median_seconds(work, runs) for work, runs in zip(works, (5, 5, 1), strict=True)]
        print_row(label, *(f"{1e3 * seconds:.1f}" for seconds in times))
