"""Loading databases and rules."""

import gzip
import io
import json
import tarfile

import pytest

AMBER = b"amberlight".hex()


@pytest.fixture
def findings(scan):
    (scan.folder / "sample").write_bytes(b"an amberlight here")

    def run(files, *options, **expected):
        for name, content in files.items():
            (scan.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (scan.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return (
            scan.run("sample", *options, **expected) if expected else scan.rows_and_stats("sample", *options)
        )

    return run


def container(version, files, compress=gzip.compress):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return f"ClamAV-VDB:01 Jan 2026 00-00 +0000:{version}:1:90:X:X:test:1".ljust(512).encode() + compress(
        packed.getvalue()
    )


def rules_of(rows):
    return [row["rule"] for row in rows]


def test_a_folder_gives_its_databases_and_the_newer_of_two_containers(findings):
    files = {
        "db/main.cvd": container(1, {"COPYING": "text", "main.ndb": f"Main:0:*:{AMBER}\nOff:0:*:{AMBER}"}),
        "db/daily.cvd": container(9, {"daily.ndb": f"Withdrawn:0:*:{AMBER}"}),
        "db/daily.cld": container(10, {"daily.ldb": f"Daily;Target:0;0;{AMBER}", "daily.ign2": "Off"}, bytes),
        "db/own.db": f"Old={AMBER}",
        "db/freshclam.dat": "other",
    }
    rows, stats = findings(files, "--clamav", "db")
    assert rules_of(rows) == ["Daily", "Main", "Old"]
    assert (stats["signatures"], stats["signatures_skipped"]) == (3, {"on_ignore_list": 1})


def test_what_cannot_be_evaluated_is_counted_by_reason(findings):
    files = {
        "db/a.ndb": f"Ok:0:*:{AMBER}\nHtml:3:*:616263\nText:7:*:616263\nMail:4:*:616263\nNew:0:*:{AMBER}:999",
        "db/a.ldb": "Icon;Target:1,IconGroup1:x;0;6162\nRar;Target:0,Container:CL_TYPE_RAR;0;6162",
        "db/a.cbc": "ClamBC\nmany\nlines",
        "db/a.ndu": f"Pua:0:*:{AMBER}",
    }
    rows, stats = findings(files, "--clamav", "db")
    assert rules_of(rows) == ["Ok"]
    assert stats["signatures_skipped"] == {"normalised_text": 2} | dict.fromkeys(
        [
            "other_target",
            "other_engine_version",
            "other_attribute",
            "other_container",
            "bytecode",
            "unwanted_application",
        ],
        1,
    )
    assert (
        "not evaluated: 1 bytecode, 2 normalised_text"
        in findings({}, "--clamav", "db", "--quiet", status=0).stderr
    )


@pytest.mark.parametrize(
    ("ending", "line", "message"),
    [
        ("ndb", "s:0:*:61626", "hex digit is missing"),
        ("ndb", "s:0:*:6162zz", "hex digits is expected at 'zz'"),
        ("ndb", "s:0:*:61??62??63", "two fixed bytes"),
        ("ndb", "s:0:*:6162*", "two fixed bytes"),
        ("ndb", "s:0:*:6162(63|64", "not closed"),
        ("ndb", "s:0:*:6162{1-x}6364", "'x' is not a number"),
        ("ndb", "s:0:*:6162" + "(" * 9999, "choice"),
        ("ndb", "s:0:EP+0:616263", "needs a program"),
        ("ndb", "s:0:here:616263", "not an offset"),
        ("ndb", "s:616263", "name:target:offset:pattern"),
        ("ldb", "s;Target:0;0&1;616263", "needs 2 subsignatures"),
        ("ldb", "s;Target:0;(0&1;616263;616263", "brackets"),
        ("ldb", "s;Target:0;0&1;616263;0/(a/", "regular expression is malformed"),
        ("ldb", "s;Target:0;0;616263::x", "flags"),
        ("hdb", "abc:1:s", "not an MD5"),
    ],
)
def test_a_malformed_signature_is_named_with_its_line(findings, ending, line, message):
    done = findings({f"a.{ending}": f"# a comment\n\n{line}\n"}, "--clamav", f"a.{ending}", status=1)
    assert f"a.{ending}:3: " in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(
    ("name", "content", "status", "message"),
    [
        ("a.cvd", container(1, {"a.ndb": "\nbad"}), 1, "a.cvd!a.ndb:2: "),
        ("a.cvd", container(1, {"a.ndb": f"s:0:*:{AMBER}"})[:-9], 1, "cut short"),
        (
            "a.cud",
            container(1, {"a.info": f"a.ndb:1:{'0' * 64}", "a.ndb": f"s:0:*:{AMBER}"}),
            1,
            "its checksum",
        ),
        ("a.cvd", b"<html>", 1, "lacks ClamAV's header"),
        ("a.ndb", f"s:0:*:{AMBER}".encode("utf-16"), 1, "UTF-16"),
        (
            "a.ndb",
            f"s:7:*:{AMBER}",
            2,
            "no signatures to look for: signatures that are not evaluated: 1 normalised_text",
        ),
        ("a.txt", f"s:0:*:{AMBER}", 2, "known by its ending"),
        (
            "a.yar",
            "rule a { condition: true }\nrule b {\n condition: c }",
            1,
            'a.yar:3: undefined identifier "c"',
        ),
        ("a.yar", 'include "missing.yar"', 1, "a.yar:1: can't open include file"),
        ("a.yar", b"YARA\x0b\0", 1, "source is needed"),
        ("a.yar", "", 2, "no signatures"),
    ],
)
def test_an_unusable_source_is_refused(findings, name, content, status, message):
    option = "--yara" if name.endswith(".yar") else "--clamav"
    assert message in findings({name: content}, option, name, status=status).stderr


def test_files_as_editors_save_them_load(findings):
    files = {
        "b.ndb": f"# remark\rOld:0:*:{AMBER}\r",
        "A.NDB": f"\ufeffFirst:0:*:{AMBER.upper()} \r\n\r\nSecond:0:*:{AMBER}",
        "a.yar": '\ufeffrule Third\r\n{\r\nstrings: $a = "amberlight"\r\ncondition: $a // remark\r\n}',
    }
    rows, _ = findings(files, "--clamav", "A.NDB", "--clamav", "b.ndb", "--yara", "a.yar")
    assert rules_of(rows) == ["First", "Old", "Second", "Third"]


def test_includes_tags_and_meta(findings):
    files = {
        "rules/index.yar": 'include "sub/first.yar"\n// include "gone.yar"\n'
        'rule Last : red blue { meta: n = 3 ok = true by = "a\\"}" by = "b" '
        'condition: Hidden and word == "x" }',
        "rules/sub/first.yar": 'include "deeper.inc"',
        "rules/sub/deeper.inc": 'private rule Hidden { strings: $a = "amberlight" condition: $a }',
    }
    (row,), _ = findings(files, "--yara", "rules/index.yar", "--define", "word=x")
    assert (row["rule"], row["namespace"], row["tags"]) == ("Last", "default", "red blue")
    assert json.loads(row["meta"]) == {"n": 3, "ok": True, "by": ['a"}', "b"]}
    assert (
        "input"
        in findings(
            {},
            "--yara=rules/index.yar",
            "--define=word=x",
            "-o",
            "rules/sub/first.yar",
            "--format=csv",
            status=2,
        ).stderr
    )


def test_each_file_of_a_folder_is_a_namespace(findings):
    rule = "rule Same { condition: true }"
    files = {
        "rules/a.yar": rule,
        "rules/deep/b.yara": rule,
        "rules/c.yar": rule + "global rule No { condition: false }",
    }
    assert [row["namespace"] for row in findings(files, "--yara", "rules")[0]] == [
        "rules/a.yar",
        "rules/deep/b.yara",
    ]


def test_a_file_that_a_folders_index_includes_is_read_once(findings):
    files = {
        "rules/index.yar": 'include "./a.yar"\ninclude "b.yar"',
        "rules/a.yar": "rule A { condition: true }",
        "rules/b.yar": "rule B { condition: A }",
    }
    assert [(row["namespace"], row["rule"]) for row in findings(files, "--yara", "own:rules")[0]] == [
        ("own", "A"),
        ("own", "B"),
    ]


def test_loose_spellings_that_clamav_accepts(findings):
    logical = [
        f"Octal;Target:0;0&1;{AMBER};0(>>012#ib1#=040)",
        f"Semicolon;Target:0;0==1&1;{AMBER};0/ambe[r;]/",
    ]
    files = {"a.ndb": f"Colon:0:*:616e{{-}}{AMBER}:", "a.ldb": "\n".join(logical)}
    assert rules_of(findings(files, "--clamav", "a.ndb", "--clamav", "a.ldb")[0]) == [
        "Colon",
        "Octal",
        "Semicolon",
    ]


def test_a_regular_expression_is_followed_through_a_long_file_or_given_up(findings):
    files = {
        "sample": b"amberlight" + b"." * 12_275 + b"late" * 9000,
        "a.ldb": f"Late;Target:0;0&1=9000;{AMBER};0/late/g",
    }
    assert rules_of(findings(files, "--clamav", "a.ldb")[0]) == ["Late"]
    files = {"a.ldb": f"Slow;Target:0;0&1;{AMBER};0/(\\.|\\.\\.)+\\d/"}
    assert "a regular expression gave up" in findings(files, "--clamav", "a.ldb", status=3).stderr


def test_a_condition_too_deep_to_read_still_gets_its_verdict(findings):
    rule = f'rule Deep {{ strings: $a = "amberlight" condition: #a{" + 0" * 600} == 1 }}'
    assert rules_of(findings({"a.yar": rule}, "--yara", "a.yar")[0]) == ["Deep"]


def test_a_finding_can_fail_the_command(findings):
    files = {"yes.ndb": f"s:0:*:{AMBER}", "no.ndb": "s:0:*:7a7a7a7a", "list": "amber"}
    assert (
        b"sample,s," in findings(files, "--clamav", "yes.ndb", "missing", "--fail-on-match", status=4).stdout
    )
    findings({}, "--clamav", "no.ndb", "--fail-on-match", status=0)
    findings({}, "--clamav", "no.ndb", "missing", "--fail-on-match", status=3)
    findings({}, "--patterns", "list", "--fail-on-match", status=4)


@pytest.mark.parametrize(
    "options", [[], ["--patterns=a", "--yara=b"], ["--yara=a", "--count"], ["--yara=a", "--define=x"]]
)
def test_options_that_do_not_go_together(findings, options):
    assert "--" in findings({}, *options, status=2).stderr
