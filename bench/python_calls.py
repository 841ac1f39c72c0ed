"""Times one of the Python calls in a fresh process, and prints JSON for the caller to check.

usage: python_calls.py flows|matrix CAPTURE RUNS OPTIONS_AS_JSON
"""

import json
import sys
import time
from typing import Any

import numpy as np

import wiremill

TOTALS = ["packets", "ip_bytes"]


def main(call: str, capture: str, runs: str, options_text: str) -> None:
    options = json.loads(options_text)
    seconds = []
    result: Any = None
    for _ in range(int(runs) + 1):
        del result
        start = time.perf_counter()
        if call == "flows":
            result = wiremill.flows(capture, **options)
        else:
            result = wiremill.matrix(wiremill.FlowReader(capture, **options))
        seconds.append(time.perf_counter() - start)
    if call == "flows":
        result = wiremill.matrix(result, columns=TOTALS)
    values = np.asarray(result)
    totals = {name: int(values[:, result.columns.index(name)].sum(dtype="float64")) for name in TOTALS}
    print(json.dumps({"seconds": seconds[1:], **totals}))


if __name__ == "__main__":
    main(*sys.argv[1:])
