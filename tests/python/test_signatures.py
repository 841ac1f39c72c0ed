import gzip
import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

import wiremill

RULE = 'rule Amber : red { strings: $a = "amberlight" condition: #a >= least }'


def test_the_table_equals_the_commands(scan, device, monkeypatch):
    monkeypatch.chdir(scan.folder)
    (scan.folder / "a.yar").write_text(RULE)
    (scan.folder / "a.hdb").write_text(hashlib.md5(b"amberlight").hexdigest() + ":10:Digest")
    (scan.folder / "a.gz").write_bytes(gzip.compress(b"amberlight"))
    table = wiremill.scan("a.gz", clamav="a.hdb", yara=["own:a.yar"], define={"least": 1}, device=device)
    rows, _ = scan.rows_and_stats("a.gz", "--clamav=a.hdb", "--yara=own:a.yar", "--define=least=1")
    assert [{name: value or "" for name, value in row.items()} for row in table.to_pylist()] == rows
    assert table.select(["rule", "member", "namespace", "tags"]).to_pydict() == {
        "rule": ["Digest", "Amber"],
        "member": ["a", "a"],
        "namespace": [None, "own"],
        "tags": [None, "red"],
    }


def test_threads_share_compiled_signatures():
    signatures = wiremill.Signatures(yara_text=RULE, define={"least": 2})
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(
            lambda count: wiremill.scan(b"-amberlight" * count, signatures).num_rows, [1, 2, 3] * 9
        )
    assert list(counts) == [0, 1, 1] * 9
    assert len(signatures) == 1


def test_variables_keep_their_types():
    rule = 'rule r { condition: flag and count == -3 and share > 0.4 and word == "1" }'
    signatures = wiremill.Signatures(
        yara_text=rule, define={"flag": True, "count": -3, "share": 0.5, "word": "1"}
    )
    assert wiremill.scan(b"x", signatures).num_rows == 1


def test_what_is_left_out_brings_a_warning(tmp_path):
    (tmp_path / "a.ndb").write_text("Raw:0:*:616263\nText:7:*:616263")
    with pytest.warns(wiremill.WiremillWarning, match="1 normalised_text"):
        signatures = wiremill.Signatures(clamav=tmp_path)
    assert signatures.skipped == {"normalised_text": 1}
    with pytest.warns(wiremill.DamageWarning, match="cut short"):
        wiremill.scan(gzip.compress(b"abc")[:-4], signatures)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: wiremill.Signatures(yara_text="rule {"), wiremill.FormatError, "<text>:1: syntax error"),
        (lambda: wiremill.Signatures(), wiremill.UsageError, "no signatures"),
        (lambda: wiremill.Signatures(clamav="missing.ndb"), FileNotFoundError, "missing.ndb"),
        (lambda: wiremill.Signatures(yara=3), wiremill.UsageError, "a path or a list"),
        (
            lambda: wiremill.Signatures(yara_text=RULE, define={"least": None}),
            wiremill.UsageError,
            "cannot be None",
        ),
        (lambda: wiremill.scan(b"x"), wiremill.UsageError, "patterns, clamav or yara"),
        (
            lambda: wiremill.scan(b"x", ["x"], yara="a.yar"),
            wiremill.UsageError,
            "yara does not go with patterns",
        ),
    ],
)
def test_wrong_use(call, error, message):
    with pytest.raises(error, match=message):
        call()
