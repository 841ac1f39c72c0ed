import gzip
import json
import os
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from packets import T0, capture, tcp, udp

import wiremill

SECOND = 10**9
TRAFFIC = capture(
    [
        ((T0 - 30) * SECOND, udp(source="10.0.0.9")),
        ((T0 - 20) * SECOND, tcp(source="172.16.0.1")),
        (T0 * SECOND, tcp(source="172.16.0.1")),
        (T0 * SECOND, tcp(source="10.0.0.2", destination="172.16.0.7", ports=(22, 22222))),
        (T0 * SECOND, udp(source="2001:db8::1", destination="2001:db8:1::1", ports=(5000, 53))),
        ((T0 + 600) * SECOND + 1, tcp(source="172.16.0.1", ports=(40001, 80))),
    ]
)
SCHEDULE = """label,start,end,src_ip,dst_ip,dst_port,protocol
DoS,2017-07-20 14:00:00,2017-07-20 14:10:00,172.16.0.1,10.0.0.2,80,6
"Scan, inward",,,10.0.0.2,172.16.0.0/12,22222,
Tunnelé,2017-07-20,2017-07-20,2001:db8::/48,,,17
Unused,,,192.0.2.1,,,
Late,,,,172.16.0.1,,
"""
LABELS = {
    "10.0.0.9": ["BENIGN"],
    "172.16.0.1": ["DoS", "Late"],
    "172.16.0.7": ["Scan, inward"],
    "2001:db8::1": ["Tunnelé"],
}


def by_client(rows):
    found = {}
    for row in rows:
        found.setdefault(row["src_ip"], []).append(row["label"])
    return found


def label(flows, schedule, *options, name="rules.csv", **more):
    (flows.folder / name).write_bytes(schedule if isinstance(schedule, bytes) else schedule.encode())
    return flows.run("-", "--labels", name, *options, input=TRAFFIC, **more)


def test_rules_match_in_order_in_either_direction_and_are_counted(flows, device):
    messages = label(flows, SCHEDULE, "--timezone=America/Halifax", "--device", device).stderr
    assert "row 2 (DoS): 1 flow\n" in messages
    assert "no rule (BENIGN): 1 flow\n" in messages
    assert messages.count("matches no flow") == messages.count("row 5 (Unused) matches no flow") == 1
    options = ["--labels=rules.csv", "--timezone=-03:00", "--device", device]
    rows, stats = flows.rows_and_stats("-", *options, input=TRAFFIC, env=os.environ | {"TZ": "Asia/Tokyo"})
    assert by_client(rows) == LABELS
    assert [(rule["row"], rule["flows"]) for rule in stats["label_rules"]] == [
        (2, 1),
        (3, 1),
        (4, 1),
        (5, 0),
        (6, 1),
    ]
    assert stats["flows_with_default_label"] == 1


@pytest.mark.parametrize(("layout", "column"), [("cicflowmeter", "Label"), ("nfstream", "label")])
def test_the_other_layouts_take_labels(flows, layout, column):
    options = ["--layout", layout, "--columns", column, "--default-label=Other"]
    assert label(flows, "label,protocol\nU,udp", *options).stdout.split().count(b"Other") == 3


def test_csv_keeps_negative_labels_and_empty_rows(flows):
    written = label(flows, "label,protocol\n-1,udp", "--columns=label", "--default-label", "").stdout
    assert written.split() == [b"label", b"-1", b'""', b'""', b"-1", b'""']


def with_separator(separator):
    return SCHEDULE.replace(",", separator).replace(f"Scan{separator}", "Scan,")


@pytest.mark.parametrize(
    "saved",
    [
        with_separator(";"),
        with_separator("\t").replace("\n", "\r"),
        "\ufeffsep=;\r\n" + with_separator(";").replace("\n", "\r\n"),
        "Attack label schedule, week 29,,,\n,,,,,,\n\n" + SCHEDULE.replace("\n", "\n,,,,,,\n\n"),
        SCHEDULE.replace("label,start,end,src_ip,dst_ip", "LABEL, Start Time ,End,Src IP,Destination IP"),
        SCHEDULE.replace(",6\n", ",TCP\n").replace(",80,", ",80.0,").replace(",,\n", "\n").rstrip(),
        SCHEDULE.replace("2017-07-20", "20/07/2017").replace("14:10:00", "2:10 PM"),
        SCHEDULE.replace("start,end,src_ip,dst_ip", "Start (local),Finish,Attacker IP,Victim Address"),
        gzip.compress(SCHEDULE.encode()),
    ],
)
def test_a_schedule_as_spreadsheets_save_it(flows, saved):
    assert label(flows, saved, "--timezone=-3").stdout == label(flows, SCHEDULE, "--timezone=-3").stdout


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (SCHEDULE, "row 2, column start: '2017-07-20 14:00:00' has no time zone"),
        ("Title\n\nlabel;src_ip\n\nA;10.0.0.256", "row 5, column src_ip: '10.0.0.256' is neither"),
        ("label,dst_ip\nA,10.0.0.0/33", "'10.0.0.0/33' is neither"),
        ("label,dst_port\nA,80\nB,8.000", "row 3, column dst_port"),
        ("label,protocol\nA,http", "row 2, column protocol"),
        ("label,start\nA,05/07/2017 09:00Z", "day or the month first"),
        ("label,start,end\nA,200,100", "lies before the start"),
        ("label,protocol\n,6", "row 2: the label is empty"),
        ("label,protocol\nA,6,7", "row 2: it has 3 cells"),
        ('label,protocol\nA,6\n"B,7\n', "row 3: a quote is not closed"),
        ("label,dst_prot\nA,80", "is it dst_port?"),
        ("label,Port\nA,80", "'Port' looks like a condition"),
        ("label,Stage,Culprit\nA,1,10.0.0.1", "'Culprit' looks like a condition"),
        ('label,dst_port\n"A,22\nB,80\n"C",53', "row 2: a quote is not closed"),
        ("label,src_ip,Source IP\n", "two columns stand for src_ip"),
        ("name,protocol\nA,6", "no column named label"),
        ("", "no header"),
        (SCHEDULE.encode("utf-16"), "not UTF-8"),
        ("label\nTunnelé".encode("cp1252"), "row 2: this is not UTF-8"),
    ],
)
def test_a_bad_schedule_is_named_with_its_row(flows, schedule, message):
    assert message in label(flows, schedule, "-o", "out.csv", status=1).stderr
    assert not (flows.folder / "out.csv").exists()
    with pytest.raises(wiremill.FormatError, match=message):
        wiremill.flows(TRAFFIC, labels=flows.folder / "rules.csv")


def test_odd_schedules_are_pointed_out_and_never_overwritten(flows):
    messages = label(flows, "label,comment\nAll,x", "--quiet").stderr
    assert "are ignored: comment" in messages
    assert "row 2 (All) has no condition" in messages
    assert "is an input" in label(flows, "label\nA", "-o", "rules.csv", status=2).stderr


def test_tables_of_every_kind(flows):
    start = datetime(2017, 7, 20, 14, tzinfo=ZoneInfo("America/Halifax"))
    rules = [{"label": "A", "start": start, "dst_port": 80}, {"label": "B", "protocol": 17}]
    expected = ["B", "A", "BENIGN", "B", "A"]
    table = pa.table(
        {
            "label": pa.array(["A", "B"]).dictionary_encode(),
            "start": pa.array([start.astimezone(UTC), None], pa.timestamp("s", "UTC")),
            "dst_port": [80.0, None],
            "protocol": pa.array([None, "17"], pa.large_string()),
        }
    )
    naive = table.set_column(1, "start", [[start.replace(tzinfo=None), None]])
    pyarrow.parquet.write_table(table, flows.folder / "rules.parquet")
    pyarrow.feather.write_feather(naive, flows.folder / "naive.arrow")
    (flows.folder / "rules.jsonl").write_text("\n\n".join(json.dumps(rule, default=str) for rule in rules))
    files = sorted(flows.folder.iterdir())
    for path in files:
        rows, _ = flows.rows_and_stats("-", "--labels", path, "--timezone=America/Halifax", input=TRAFFIC)
        assert [row["label"] for row in rows] == expected, path
    for labels in (*files, rules, table, naive, naive.to_pandas()):
        assert wiremill.flows(TRAFFIC, labels=labels, timezone=start.tzinfo)["label"].to_pylist() == expected
    assert "no time zone" in flows.run("-", "--labels=naive.arrow", input=TRAFFIC, status=1).stderr
    with pytest.raises(wiremill.FormatError, match="row 1, column start"):
        wiremill.flows(TRAFFIC, labels=naive)
    assert "broken.parquet: " in label(flows, "text", name="broken.parquet", status=1).stderr


def test_python_warns_of_a_rule_that_matches_nothing():
    with pytest.warns(wiremill.WiremillWarning, match=r"row 1 \(A\) matches no flow"):
        wiremill.flows(TRAFFIC, labels=[{"label": "A", "protocol": "gre"}])
