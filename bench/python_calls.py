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


def count_packets(result: Any) -> int:
    if not isinstance(result, wiremill.Matrix):
        result = wiremill.matrix(
            result, columns=[name for name in PACKET_COUNTS if name in result.schema.names]
        )
    places = [place for place, name in enumerate(result.columns) if name in PACKET_COUNTS]
    return int(np.asarray(result)[:, places].sum(dtype="float64"))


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
                report["packets"] = count_packets(result) + sum(reader.stats["packets_skipped"].values())
            else:
                report["seconds"].append(seconds)
            del result, reader
    print(json.dumps(reports))


if __name__ == "__main__":
    main(*sys.argv[1:])
