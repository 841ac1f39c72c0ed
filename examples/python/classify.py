"""Trains a classifier on one capture's flows, then classifies another capture one batch at a time.

usage: python classify.py TRAIN.pcap TEST.pcap

The class is the service that the server's port stands for. The model sees sizes and timing, and no port.
"""

import sys
from collections import Counter

import numpy as np
import pyarrow as pa
from sklearn.ensemble import HistGradientBoostingClassifier

import wiremill

SERVICES = {22: "ssh", 53: "dns", 80: "web", 123: "ntp", 443: "web"}
FEATURES = [
    "duration",
    *(
        f"{direction}_{feature}"
        for direction in ("fwd", "bwd")
        for feature in ("packets", "payload_bytes", "payload_size_mean", "payload_size_max", "iat_mean")
    ),
]


def services_of(flows: pa.Table | pa.RecordBatch) -> list[str]:
    return [SERVICES.get(port, "other") for port in flows["dst_port"].to_pylist()]


def main(train: str, test: str) -> None:
    known = wiremill.flows(train)
    # A feature that is undefined for a flow becomes NaN, which this model takes as it is.
    model = HistGradientBoostingClassifier(max_iter=30, early_stopping=False, random_state=0)
    model.fit(np.asarray(wiremill.matrix(known, columns=FEATURES)), services_of(known))

    found: Counter[str] = Counter()
    right = 0
    for batch in wiremill.stream_flows(test):
        predicted = model.predict(np.asarray(wiremill.matrix(batch, columns=FEATURES)))
        found.update(predicted)
        right += np.sum(predicted == services_of(batch))
    for service, count in found.most_common():
        print(f"{service:6} {count:9,} flows")
    print(f"accuracy: {right / max(found.total(), 1):.3f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
