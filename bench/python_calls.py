"""Times the Python calls in a fresh process, and prints JSON for the caller to check.

usage: python_calls.py flows|matrix CAPTURE RUNS OPTIONS_AS_JSON...

The sets of options take turns, because a shared machine's speed drifts.
"""

import json
import sys
import time
import warnings
from typing import Any

import numpy as np

import wiremill

PACKET_COUNTS = ["packets", "bidirectional_packets", "Total Fwd Packet", "Total Bwd packets"]


def total_of(result: Any, names: list[str]) -> int | None:
    """The sum of those of the columns that the result has, if it has any."""
    is_matrix = isinstance(result, wiremill.Matrix)
    present = [name for name in names if name in (result.columns if is_matrix else result.schema.names)]
    if not present:
        return None
    matrix = result if is_matrix else wiremill.matrix(result, columns=present)
    return int(np.asarray(matrix)[:, [matrix.columns.index(name) for name in present]].sum(dtype="float64"))


def main(call: str, capture: str, runs: str, *option_texts: str) -> None:
    warnings.simplefilter("ignore", wiremill.WiremillWarning)  # Of rules that earlier ones hide.
    reports: list[dict[str, Any]] = [{"seconds": []} for _ in option_texts]
    for run in range(int(runs) + 1):
        for report, text in zip(reports, option_texts, strict=True):
            start = time.perf_counter()
            reader = wiremill.FlowReader(capture, **json.loads(text))
            result = reader.read_all() if call == "flows" else wiremill.matrix(reader)
            seconds = time.perf_counter() - start
            if run == 0:
                skipped = sum(reader.stats["packets_skipped"].values())
                report["packets"] = (total_of(result, PACKET_COUNTS) or 0) + skipped
                report["ip_bytes"] = None if skipped else total_of(result, ["ip_bytes"])
            else:
                report["seconds"].append(seconds)
            del result, reader
    print(json.dumps(reports))


if __name__ == "__main__":
    main(*sys.argv[1:])
