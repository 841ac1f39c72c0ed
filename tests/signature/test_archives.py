import bz2
import csv
import gzip
import io
import lzma
import random
import subprocess
import tarfile
import zipfile

import pytest

MARK = b"some amberlight, and more " * 3


def zipped(members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(members, form=tarfile.PAX_FORMAT):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=form) as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture
def judge(scan):
    """The members that start with the mark, and what the command said."""
    (scan.folder / "a.ndb").write_text(f"Mark:0:0:{MARK[:15].hex()}")

    def run(content, *options, status=0):
        (scan.folder / "file.tgz").write_bytes(content)
        done = scan.run("file.tgz", "--clamav", "a.ndb", *options, status=status)
        return [row["member"] for row in csv.DictReader(io.StringIO(done.stdout.decode()))], done.stderr

    return run


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_zip(judge, method):
    content = zipped({"folder/": b"", "empty": b"", "folder/süß": MARK, "=1+1": MARK}, method)
    assert judge(content)[0] == ["folder/süß", "'=1+1"]
    assert judge(content, "--raw")[0] == []


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_nested_members_are_named_in_order(judge, device, compress, form):
    inner = zipped({"b.gz": gzip.compress(MARK), "a": MARK})
    members, _ = judge(compress(tarred({"x" * 200: MARK, "in.zip": inner}, form)), "--device", device)
    assert members == ["file.tar!" + "x" * 200, "file.tar!in.zip!b.gz!b", "file.tar!in.zip!a"]


def test_rows_keep_their_order_over_batches_and_threads(scan):
    (scan.folder / "a.yar").write_text('rule r { strings: $a = "amberlight" condition: $a in (0..9) }')
    for name, count in (("0", 30), ("1", 1), ("2", 3)):
        (scan.folder / name).write_bytes(
            zipped({str(number): MARK + bytes(5_000_000) for number in range(count)})
        )
    rows, stats = scan.rows_and_stats("0", "1", "2", "--yara", "a.yar", "--threads=3")
    assert [(row["path"], int(row["member"])) for row in rows] == [("0", n) for n in range(30)] + [
        ("1", 0),
        ("2", 0),
        ("2", 1),
        ("2", 2),
    ]
    assert stats["members"] == 34


def test_a_large_member_on_standard_input(scan):
    (scan.folder / "a.ndb").write_text(f"Mark:0:EOF-{len(MARK)}:{MARK.hex()}")
    rows, _ = scan.rows_and_stats("-", "--clamav", "a.ndb", input=tarred({"large": bytes(40_000_000) + MARK}))
    assert [(row["path"], row["member"]) for row in rows] == [("standard input", "large")]


def test_a_sparse_member_keeps_its_holes(scan):
    (scan.folder / "a.yar").write_text(
        'rule r { strings: $a = "amberlight" condition: $a at 500005 and filesize == 900000 }'
    )
    with (scan.folder / "sparse").open("wb") as file:
        file.truncate(900_000)
        file.seek(500_000)
        file.write(MARK)
    subprocess.run(["tar", "--sparse", "-cf", "a.tar", "sparse"], cwd=scan.folder, check=True)
    assert [row["member"] for row in scan.rows_and_stats("a.tar", "--yara", "a.yar")[0]] == ["sparse"]


def test_depth_is_limited(judge):
    content = gzip.compress(zipped({"deep": gzip.compress(MARK), "plain": MARK}))
    members, said = judge(content, "--max-depth=2", status=3)
    assert members == ["file.tar!plain"]
    assert (
        "file.tgz: file.tar!deep: not scanned whole: archives are nested deeper than the limit of 2" in said
    )


def test_expansion_is_limited(judge):
    members, said = judge(gzip.compress(MARK) + gzip.compress(bytes(1 << 20)) * 300, status=3)
    assert members == ["file.tar"]
    assert "unpacks to more than the limit of 268435456 bytes" in said


def test_damage_is_named_and_what_came_before_it_is_scanned(judge):
    noise = random.Random(1).randbytes(100_000)
    members = {"first": MARK, "second": MARK + noise}
    for whole in (gzip.compress(tarred(members)), tarred(members), zipped(members)):
        found, said = judge(whole[:50_000], status=3)
        assert [name.removeprefix("file.tar!") for name in found] == ["first", "second"]
        assert "second: not scanned whole" in said


def changed(content, at, replacement):
    return content[:at] + replacement + content[at + len(replacement) :]


def test_nothing_in_a_zips_headers_hides_a_member(judge):
    content = zipped({"mark": MARK})
    entry = content.index(b"PK\1\2")
    as_link = changed(content, entry + 40, (0o120777).to_bytes(2, "little"))
    without_sizes = changed(changed(content, 14, bytes(12)), entry + 16, bytes(12))
    for hidden in (
        as_link,
        without_sizes,
        b"PK\7\b" + content,
        content + zipped({"a": b""}),
        zipped({"a": b""}) + content,
    ):
        assert judge(hidden)[0] == ["mark"]
    assert judge(b"MZ stub PK\3\4" + content)[0] == ["mark"]
    assert judge(zipped({"mark/": MARK}))[0] == ["mark/"]


def test_zips_that_were_streamed_or_have_64_bits(judge):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    for out in (Pipe(), io.BytesIO()):
        with zipfile.ZipFile(out, "w") as archive:
            with archive.open("inner.zip", "w", force_zip64=True) as member:
                member.write(zipped({"a": MARK}))
            for number in range(66_000):
                archive.writestr(str(number), MARK if number == 65_999 else b"")
        assert judge(out.getvalue())[0] == ["inner.zip!a", "65999"]


def test_members_behind_a_damaged_header_are_scanned(judge):
    members = {"first": MARK, "second": MARK, "third": MARK}
    assert judge(changed(tarred(members), 1, b"?"), status=3)[0] == ["second", "third"]
    for content in (zipped(members), tarred(members)):
        at = content.index(b"second") - (28 if content.startswith(b"PK") else 0)
        assert judge(changed(content, at, b"?"), status=3)[0] == ["first", "third"]


def test_names_are_cut_and_text_is_no_archive(judge):
    assert judge(zipped({"n" * 60_000: MARK}))[0] == ["n" * 512 + "..." + "n" * 512]
    assert judge(b"BZh is how bzip2 starts")[0] == []
    assert "method 14 is not unpacked" in judge(zipped({"a": MARK}, zipfile.ZIP_LZMA), status=3)[1]


def test_an_encrypted_member_is_named_and_the_next_is_scanned(judge):
    content = bytearray(zipped({"secret": MARK, "open": MARK}))
    content[6] |= 1
    content[content.index(b"PK\1\2") + 8] |= 1
    members, said = judge(bytes(content), status=3)
    assert members == ["open"]
    assert "secret: not scanned whole: it is encrypted" in said


def test_an_archive_that_is_not_unpacked_is_named(judge):
    assert "7z, RAR and CAB archives are not unpacked" in judge(b"7z\xbc\xaf\x27\x1c" + MARK, status=3)[1]


def test_signatures_can_ask_for_a_container(scan):
    attributes = [
        "Container:CL_TYPE_ZIP",
        "Container:CL_TYPE_ANY",
        "Intermediates:CL_TYPE_GZ>CL_TYPE_POSIX_TAR",
    ]
    (scan.folder / "a.ldb").write_text(
        "\n".join(f"s{number};Target:0,{own};0;0:{MARK.hex()}" for number, own in enumerate(attributes))
    )
    files = {
        "0": zipped({"a": MARK}),
        "1": MARK,
        "2": gzip.compress(tarred({"a": MARK})),
        "3": tarred({"a": MARK}),
    }
    for name, content in files.items():
        (scan.folder / name).write_bytes(content)
    rows, _ = scan.rows_and_stats(*files, "--clamav", "a.ldb")
    assert [(row["path"], row["rule"]) for row in rows] == [("0", "s0"), ("1", "s1"), ("2", "s2")]
