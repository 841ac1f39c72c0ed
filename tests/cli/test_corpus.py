"""Real captures, against the conversations that tshark finds in them."""

import csv
from collections import Counter, defaultdict
from ipaddress import ip_address

import pyarrow as pa
import pyarrow.parquet


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def conversations_in(path):
    table = pyarrow.parquet.read_table(path)
    for name in "start_time", "end_time":
        table = table.set_column(table.column_names.index(name), name, table[name].cast(pa.int64()))
    found = defaultdict(Counter)
    for row in table.to_pylist():
        ends = [(ip_address(row[f"{end}_ip"]).packed, row[f"{end}_port"]) for end in ("src", "dst")]
        sums = found[row["protocol"], *sorted(ends)]
        ways = {"fwd": "ab", "bwd": "ba"} if ends[0] <= ends[1] else {"fwd": "ba", "bwd": "ab"}
        for scope, way in ways.items():
            sums.update(
                {f"{name}_{way}": row[f"{scope}_{name}"] for name in ("packets", "ip_bytes", "payload_bytes")}
            )
        sums.update({flag: row[flag] for flag in ("syn", "fin", "rst")})
        sums["first_ns"] = min(sums.get("first_ns", row["start_time"]), row["start_time"])
        sums["last_ns"] = max(sums["last_ns"], row["end_time"])
    return found


def test_conversations_equal_tsharks(flows, corpus, device):
    compared = 0
    for entry in read_csv(corpus / "MANIFEST.csv"):
        capture = corpus / entry["file"]
        _, stats = flows.rows_and_stats(capture, "--device", device, "-o", "out.parquet")
        found = conversations_in(flows.folder / "out.parquet")
        in_rows = sum(sums["packets_ab"] + sums["packets_ba"] for sums in found.values())
        assert in_rows + sum(stats["packets_skipped"].values()) == int(entry["packet_records"]), capture
        for wanted in read_csv(capture.with_suffix(".expected.csv")):
            if wanted["exact"] == "1":
                ends = [
                    (ip_address(wanted[f"addr_{end}"]).packed, int(wanted[f"port_{end}"])) for end in "ab"
                ]
                sums = dict(found[int(wanted["protocol"]), *ends])
                assert sums, (capture, wanted)
                assert sums == {name: int(wanted[name]) for name in sums}, (capture, wanted)
                compared += 1
    assert compared > 0


def test_all_captures_together_give_one_table_on_every_device(flows, corpus, device):
    expected = flows.run(corpus, "--device=cpu", "--threads=1").stdout
    assert flows.run(corpus, "--device", device, "--threads=4").stdout == expected
