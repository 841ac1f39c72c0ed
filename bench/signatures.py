"""The tables for `scan --clamav` and `--yara`."""

import csv
import multiprocessing
import os
import random
import shutil
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from captures import BIN, Captures, devices
from scanning import median_seconds
from signature_sets import Cutter, clamav_line, save_clamav, sets
from tables import print_row, start_table

import wiremill

CORES = len(os.sched_getaffinity(0))
LARGE_BYTES = 20_000_000
Verdicts = set[tuple[str, str]]
Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def system_files() -> list[tuple[Path, int]]:
    """In a random order. None is a donor of signatures."""
    found = [
        Path(folder, name)
        for root in ("/usr/lib", "/usr/share", "/usr/include", "/usr/local")
        for folder, _, names in os.walk(root)
        for name in names
    ]
    found = sorted(path for path in found if not path.is_symlink() and os.access(path, os.R_OK))
    random.Random(1).shuffle(found)
    return [(path, path.stat().st_size) for path in found]


def copy_up_to(files: list[tuple[Path, int]], room: int, folder: Path) -> list[Path]:
    """Copies them into folders of 500."""
    copies: list[Path] = []
    for path, size in files:
        if 6 <= size <= room:
            copies.append(folder / str(len(copies) // 500) / str(len(copies)))
            copies[-1].parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copies[-1])
            room -= size
    os.sync()
    return copies


def load(name: str, path: Path) -> wiremill.Signatures:
    return wiremill.Signatures(clamav=path) if name == "ClamAV" else wiremill.Signatures(yara=path)


def scan(files: Path, compiled: wiremill.Signatures, device: Any) -> Verdicts:
    table = wiremill.scan(files, compiled, raw=True, device=device)
    return set(zip(table["path"].to_pylist(), table["rule"].to_pylist(), strict=True))


def command(files: Path, name: str, path: Path) -> Verdicts:
    option = "--clamav" if name == "ClamAV" else "--yara"
    text = subprocess.check_output(
        [BIN / "wiremill", "scan", files, "--raw", "--quiet", option, path], text=True
    )
    return {(row["path"], row["rule"]) for row in csv.DictReader(text.splitlines())}


def shares(files: list[Path]) -> list[list[Path]]:
    """One for each core, of about the same size."""
    lists: list[list[Path]] = [[] for _ in range(CORES)]
    sizes = [0] * CORES
    for size, path in sorted(((path.stat().st_size, path) for path in files), reverse=True):
        least = sizes.index(min(sizes))
        lists[least].append(path)
        sizes[least] += size
    return lists


def clamscan(database: Path, files: list[Path]) -> Verdicts:
    def run(share: list[Path]) -> list[str]:
        options = [
            "--normalize=no",
            "--scan-archive=no",
            "--allmatch",
            "--no-summary",
            "--infected",
            "--disable-cache",
        ]
        options += [
            "--max-filesize=2000M",
            "--max-scansize=4000M",
            "--max-scantime=0",
            "--file-list=/dev/stdin",
        ]
        names = "".join(f"{path}\n" for path in share)
        return subprocess.run(
            ["clamscan", *options, "-d", database], input=names, capture_output=True, text=True
        ).stdout.splitlines()

    with ThreadPoolExecutor(CORES) as pool:
        lines = [line for lines in pool.map(run, shares(files)) for line in lines]
    return {
        (path, rule)
        for path, _, rule in (line.removesuffix(".UNOFFICIAL FOUND").partition(": ") for line in lines)
    }


def yara(rules: Path, files: list[Path]) -> Verdicts:
    line = ["yara", "--no-warnings", f"--threads={min(CORES, 32)}", "--scan-list", str(rules), "/dev/stdin"]
    text = subprocess.check_output(line, input="".join(f"{path}\n" for path in files), text=True)
    return {(path, rule) for rule, path in map(str.split, text.splitlines())}


def yara_x_share(rules: Path, share: list[Path]) -> Verdicts:
    import yara_x

    scanner = yara_x.Scanner(yara_x.compile(rules.read_text()))
    return {
        (str(path), rule.identifier) for path in share for rule in scanner.scan_file(str(path)).matching_rules
    }


def yara_x(rules: Path, files: list[Path]) -> Verdicts:
    with multiprocessing.get_context("spawn").Pool(CORES) as pool:
        return set().union(*pool.map(partial(yara_x_share, rules), shares(files)))


def signatures(_captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """A tree of system files, beside other tools on the same cores. Their load is a run on a tiny file."""
    found, room = system_files(), CORES * 125_000_000
    tree = scratch / "tree"
    files = copy_up_to([file for file in found if file[1] < LARGE_BYTES], room, tree / "small")
    files += copy_up_to(
        [file for file in found if LARGE_BYTES <= file[1] < 125_000_000], room, tree / "large"
    )
    size = sum(path.stat().st_size for path in files)
    tiny = min(files, key=lambda path: path.stat().st_size)
    title = f"Signatures: {len(files):,} files, {size / 1e9:.2f} GB"
    start_table(title, "Set", "Tool", "Loading, s", "Scanning, GB/s", "Ratio", "Whole process, s", "Findings")
    for name, path in sets(scratch).items():
        loading_seconds, compiled = timed(partial(load, name, path))
        expected = scan(tree, compiled, "cpu")
        whole_seconds, verdicts = timed(partial(command, tree, name, path))
        rates = {}
        for device in devices():
            rates[device] = size / 1e9 / median_seconds(partial(scan, tree, compiled, device), 3)
            if not expected == verdicts == scan(tree, compiled, device):
                raise SystemExit(f"the verdicts on the {device} or of the command differ")
            print_row(
                name,
                f"wiremill, {device.upper()}",
                f"{loading_seconds:.2f}",
                f"{rates[device]:.2f}",
                "",
                f"{whole_seconds:.2f}",
                str(len(expected)),
            )
        peers = {"clamscan": clamscan} if name == "ClamAV" else {"YARA-X": yara_x, "yara": yara}
        for tool, run in peers.items():
            if not (find_spec("yara_x") if tool == "YARA-X" else shutil.which(tool)):
                continue
            loading_seconds, _ = timed(partial(run, path, [tiny] * CORES))
            whole_seconds, verdicts = timed(partial(run, path, files))
            if verdicts != expected:
                raise SystemExit(f"{tool} differs on {sorted(verdicts ^ expected)[:5]}")
            rate = size / 1e9 / (whole_seconds - loading_seconds)
            print_row(
                name,
                tool,
                f"{loading_seconds:.2f}",
                f"{rate:.3f}",
                f"{rates['cpu'] / rate:.1f}",
                f"{whole_seconds:.2f}",
                str(len(verdicts)),
            )


def large_files(_captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """Through Python, with the signatures compiled and CUDA started."""
    folder = scratch / "large files"
    files = copy_up_to(
        [file for file in system_files() if file[1] >= LARGE_BYTES], CORES * 500_000_000, folder
    )
    size = sum(path.stat().st_size for path in files)
    start_table(
        f"Signatures: {len(files)} large files, {size / 1e9:.1f} GB",
        "Set",
        "Findings",
        *(f"{device.upper()}, GB/s" for device in devices()),
    )
    for name, path in sets(scratch).items():
        compiled = load(name, path)
        verdicts = [scan(folder, compiled, device) for device in devices()]
        if verdicts[0] != verdicts[-1]:
            raise SystemExit(f"the devices differ on {name}")
        times = [median_seconds(partial(scan, folder, compiled, device), 3) for device in devices()]
        print_row(name, str(len(verdicts[0])), *(f"{size / 1e9 / seconds:.1f}" for seconds in times))


def loading(_captures: Captures, _shapes: list[str], scratch: Path) -> None:
    """A million signatures of each kind."""
    cutter, count = Cutter(1), 1_000_000
    bodies = save_clamav(
        [clamav_line(cutter, f"cut{number}") for number in range(count)], scratch / "million"
    )
    digests = scratch / "million.hsb"
    digests.write_text(
        "".join(
            f"{cutter.chance.randbytes(32).hex()}:{number % 70_000 + 1}:d{number}\n"
            for number in range(count)
        )
    )
    start_table("Loading a million signatures", "Kind", "Seconds")
    for name, path in (("Bodies", bodies), ("Digests", digests)):
        print_row(name, f"{median_seconds(partial(wiremill.Signatures, clamav=path), 3):.2f}")
