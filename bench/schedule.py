"""A label schedule of many kinds of rules, drawn from a capture's own flows so that they match."""

import csv
import random
from datetime import timedelta
from pathlib import Path

import pyarrow as pa

import wiremill

COLUMNS = ["label", "start", "end", "src_ip", "dst_ip", "src_port", "dst_port", "protocol"]


def write_schedule(capture: Path, path: Path, rules: int) -> None:
    chance = random.Random(1)
    table = wiremill.flows(capture, columns=["start_time", *COLUMNS[3:]], device="cpu")
    table = table.set_column(0, "start", table["start_time"].cast(pa.timestamp("us", "UTC"), safe=False))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        for number, flow in enumerate(table.take(chance.sample(range(len(table)), rules)).to_pylist()):
            flow["end"] = flow["start"] + timedelta(seconds=chance.expovariate(5))
            kept = chance.choice(
                [
                    ["src_ip"],
                    ["src_ip", "start", "end"],
                    ["src_ip", "dst_ip", "dst_port", "protocol", "start", "end"],
                    ["src_ip", "src_port", "dst_ip", "dst_port", "protocol"],
                    ["dst_ip", "dst_port", "start", "end"],
                    ["src_port", "protocol", "start", "end"],
                ]
            )
            if number % 4 == 0:
                flow["src_ip"] += f"/{chance.randint(24, 31)}"
            writer.writerow({"label": f"attack {number % 50}"} | {name: flow[name] for name in kept})
