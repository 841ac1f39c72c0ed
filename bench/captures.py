"""The benchmark's captures. Each is generated once, and kept with its totals."""

import json
import os
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

BIN = Path(os.environ.get("WIREMILL_BIN", Path(__file__).resolve().parents[1] / "build/bin"))


@dataclass(frozen=True)
class Capture:
    path: Path
    packets: int
    ip_bytes: int

    def check(self, who: str, packets: int, ip_bytes: int | None) -> None:
        """`ip_bytes` is None for a result that does not hold them all."""
        if packets != self.packets or ip_bytes not in (None, self.ip_bytes):
            raise SystemExit(
                f"{who} found {packets} packets and {ip_bytes} bytes in {self.path}, "
                f"not {self.packets} and {self.ip_bytes}"
            )


Captures = Callable[[list[str]], dict[str, Capture]]


@cache
def devices() -> list[Literal["cpu", "gpu"]]:
    listing = subprocess.check_output([BIN / "wiremill", "devices"], text=True)
    return ["cpu"] if "No usable GPU" in listing else ["cpu", "gpu"]


def recipes(office_bytes: float) -> dict[str, list[str]]:
    """Arguments for wiremill-traffic, without the output."""
    real = os.environ.get("WIREMILL_CORPUS", "everyday")

    def recipe(shape: str, size: float, *options: str) -> list[str]:
        return [shape, f"--bytes={size}", *options]

    half = office_bytes / 2
    return {
        "office": recipe(real, office_bytes),
        "headers": recipe(real, half, "--snap=64"),
        "one flow": recipe("one-flow", half, "--rate=500000"),
        "one packet a flow": recipe("probes", office_bytes / 20, "--rate=500000"),
        "full-size packets": recipe("downloads", half, "--rate=500"),
        "IPv6": recipe("everyday", half, "--ipv6", "--snap=128"),
        "VXLAN": recipe("everyday", half, "--vxlan", "--snap=128"),
        "pcapng": recipe(real, half, "--pcapng"),
        "an hour": recipe(real, half, "--snap=64", f"--rate={half / 2600 / 3600}"),
        "office 1 GB": recipe(real, 1e9),
        "office 100 MB": recipe(real, 1e8),
        "office 1 MB": recipe(real, 1e6),
    }


def prepare(folder: Path, office_bytes: float, names: list[str]) -> dict[str, Capture]:
    def make(name: str) -> Capture:
        path = folder / f"{name.replace(' ', '-')}.pcap"
        totals = path.with_suffix(".json")
        if not totals.exists():
            command = [str(BIN / "wiremill-traffic"), *recipes(office_bytes)[name], str(path)]
            totals.write_bytes(subprocess.check_output(command))
        written = json.loads(totals.read_text())
        return Capture(path, written["packets"], written["ip_bytes"])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        captures = dict(zip(names, pool.map(make, names), strict=True))
    os.sync()  # Writing back would compete with the first timings.
    return captures
