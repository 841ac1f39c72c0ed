import mmap
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from packets import capture, tcp, udp

import wiremill

TEXT = b"ushers: she, HE"
FOUND = [(1, 1), (2, 0), (2, 2), (8, 1), (9, 0)]


def pairs(table):
    return list(zip(table["offset"].to_pylist(), table["pattern"].to_pylist(), strict=True))


@pytest.fixture
def matcher(device):
    return wiremill.Matcher([b"he", "she", bytearray(b"hers")], device=device)


def test_find_and_count(matcher):
    assert pairs(matcher.find(TEXT)) == FOUND
    assert matcher.count(TEXT).to_pylist() == [2, 2, 1]
    assert matcher.find(b"") == matcher.find(TEXT).slice(0, 0)


def test_any_buffer_of_bytes_will_do(matcher):
    mapped = mmap.mmap(-1, len(TEXT))
    mapped.write(TEXT)
    array = np.frombuffer(TEXT, np.uint8)
    for data in bytearray(TEXT), memoryview(TEXT), mapped, pa.py_buffer(TEXT), array, array.reshape(3, 5):
        assert pairs(matcher.find(data)) == FOUND


def test_a_large_buffer_from_several_threads(matcher):
    with ThreadPoolExecutor(3) as pool:
        for table in pool.map(matcher.find, [TEXT * 100_000] * 3):
            assert table.num_rows == 500_000
            assert pairs(table.slice(499_995)) == [
                (at + 99_999 * len(TEXT), pattern) for at, pattern in FOUND
            ]


@pytest.mark.parametrize("data", ["he", None, [1], np.zeros(4), np.zeros(8, np.uint8)[::2]])
def test_what_is_not_bytes_is_refused(data):
    with pytest.raises(wiremill.UsageError, match="bytes"):
        wiremill.Matcher([b"he"]).find(data)


def test_patterns_come_from_lists_dicts_columns_and_files(tmp_path):
    (tmp_path / "list").write_text("he\nshe\nhers\n")
    words = ["he", "she", "hers"]
    for given in iter(words), np.array(words), pd.Series(words), pa.chunked_array([words]), tmp_path / "list":
        assert pairs(wiremill.Matcher(given).find(TEXT)) == FOUND
    assert wiremill.Matcher({"Program": b"MZ"}).labels.to_pylist() == ["Program"]
    assert wiremill.Matcher(["é", b"\xff"]).labels.to_pylist() == ["é", "hex:ff"]


def test_bytes_beyond_unicode_are_labelled_in_hex():
    patterns = [b"\xf4\x8f\xbf\xbf", b"\xf4\x90\x80\x80", b"\xf8\x88\x80\x80\x80"]
    assert wiremill.Matcher(patterns).labels.to_pylist() == ["\U0010ffff", "hex:f4908080", "hex:f888808080"]


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        ([], "no patterns"),
        (["a", ""], "pattern 1: a pattern is empty"),
        (["a", None], "pattern 1: .* not NoneType"),
        (b"abc", "must be a list"),
        (pd.DataFrame({"a": ["b"]}), "must be a list"),
    ],
)
def test_bad_patterns_are_refused(patterns, message):
    with pytest.raises(wiremill.UsageError, match=message):
        wiremill.Matcher(patterns)


def test_a_matcher_can_be_sent_to_another_process(tmp_path):
    (tmp_path / "list").write_text("name:Pronoun text:he\nname:Pronoun text:she\nhex:00\n")
    copy = pickle.loads(pickle.dumps(wiremill.Matcher(tmp_path / "list", ignore_case=True)))
    assert copy.labels.to_pylist() == ["Pronoun", "Pronoun", "hex:00"]
    assert copy.count(TEXT).to_pylist() == [3, 2, 0]


def test_scan_gives_the_commands_table(scan, device):
    sample = scan.folder / "sample.pcap"
    sample.write_bytes(capture([udp(b"aB xyz"), tcp(b"A"), tcp(b"b", sequence=1), udp(b"ab", "::1", "::2")]))
    (scan.folder / "list").write_text("ab\nxyz\n")
    scan.run(sample, "--patterns=list", "--ignore-case", "-o", "out.parquet")
    table = wiremill.scan(sample, scan.folder / "list", ignore_case=True, device=device)
    assert table.num_rows == 4
    assert table == pyarrow.parquet.read_table(scan.folder / "out.parquet")
    assert wiremill.stream_scan(sample, ["ab", "xyz"], ignore_case=True, device=device).read_all() == table


def test_inputs_keep_their_order_and_damage_warns(tmp_path):
    (tmp_path / "a").write_bytes(b"he he")
    with pytest.warns(wiremill.DamageWarning, match="gone"):
        reader = wiremill.ScanReader([b"he", tmp_path / "a", tmp_path / "gone", b"she"], ["he"], count=True)
    assert [(row["path"], row["count"]) for row in reader.read_all().to_pylist()] == [
        ("<bytes 0>", 1),
        (str(tmp_path / "a"), 2),
        ("<bytes 1>", 1),
    ]
    assert reader.stats["matches"] == 4


def test_a_flood_streams_and_may_be_left(device):
    with wiremill.ScanReader(bytes(200_000_000), [b"\0", b"\0\0"], device=device) as reader:
        assert next(reader)["offset"][:3].to_pylist() == [0, 0, 1]


def test_a_matchers_setting_is_not_overruled_silently():
    with pytest.raises(wiremill.UsageError, match="ignore_case=False"):
        wiremill.scan(TEXT, wiremill.Matcher(["he"]), ignore_case=True)
