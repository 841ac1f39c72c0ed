"""Made-up signatures on made-up files, beside clamscan."""

import hashlib
import random
import shutil
import subprocess

import pytest
from programs import elf, pe

pytestmark = pytest.mark.skipif(not shutil.which("clamscan"), reason="clamscan is not installed")

WORDS = [b"amber", b"Basil", b"CEDAR", b"dune", b"elm", b"fjord7", b"\x90\x91\xf2\xf3", b"glyph\xfe"]


def text(chance, words=40):
    pieces = [b"\x01\x02\xff"]
    for word in chance.choices(WORDS, k=chance.randrange(3, words)):
        spelled = chance.choice([word] * 5 + [word.upper(), wide(word)])
        pieces += [spelled, chance.choice([b"", b"", b" ", b"\n", b"-", b"x", b"\0\0", b"." * 70, b"\r\n"])]
    return b"".join(pieces)


def wide(word):
    return bytes(half for byte in word for half in (byte, 0))


def part(chance, choices=True):
    word = chance.choice(WORDS)
    digits = [f"{byte:02x}" for byte in word]
    fixed = chance.randrange(len(word) - 1)
    for at, pair in enumerate(digits):
        if at not in (fixed, fixed + 1) and chance.random() < 0.25:
            options = ["??", pair[0] + "?", "?" + pair[1]]
            if choices and fixed < at < len(word) - 1:
                options += [f"({pair}|7e)", "!(41|61)", f"({pair}|7e7e|{pair}{pair})"]
            digits[at] = chance.choice(options)
    return "".join(digits)


def pattern(chance):
    gaps = ["*", "{-8}", "{1-3}", "{4-}", "{0-80}", "{60-90}", "{2}", "", "??", "(20|0a|2d)"]
    first = part(chance)
    if chance.random() < 0.15:
        plain = chance.choice(WORDS).hex()
        return chance.choice(
            ["(B){}", "{}(B)", "(L){}", "{}(L)", "(W){}(W)", "20[1-4]{}", "{}[0-6]2d"]
        ).format(plain)
    return first + "".join(chance.choice(gaps) + part(chance) for _ in range(chance.randrange(3)))


def formula(chance, members, may_count):
    test = chance.choice(["", "", "", ">1", "=0", "=1", "<2", ">2"]) if may_count else ""
    if len(members) == 1:
        return f"{members[0]}{test}"
    cuts = sorted(chance.sample(range(1, len(members)), chance.randint(1, min(3, len(members) - 1))))
    groups = [members[begin:end] for begin, end in zip([0, *cuts], [*cuts, len(members)], strict=True)]
    joined = "".join(chance.choice("&|") + formula(chance, group, may_count) for group in groups)[1:]
    return f"({joined}){test}{',2' if test.startswith('>') and chance.random() < 0.4 else ''}"


def logical(chance):
    may_count = chance.random() < 0.6
    subsignatures = []
    for _ in range(chance.randint(1, 5)):
        if chance.random() < 0.4:
            subsignatures.append(
                part(chance, False) + "::" + chance.choice(["i", "w", "wa", "f", "if", "wf", "iwa"])
            )
        else:
            subsignatures.append(part(chance) if may_count else pattern(chance))
    condition = formula(chance, list(range(len(subsignatures))), may_count)
    if condition.endswith(")") and chance.random() < 0.5:
        condition = condition[1:-1]
    size = chance.choice(["", "", ",FileSize:200-700"])
    return f"Engine:81-255,Target:0{size};{condition};" + ";".join(subsignatures)


def with_regex(chance):
    expression = chance.choice(["a.b", "^.{3}amber", "basil", r"d\w+\s", "elm$", "[A-Z]{5}", "r.*e", r"\.+"])
    flags = "".join(flag for flag in "ismgreU" if chance.random() < 0.3)
    offset = chance.choice(["", "", "", "3:", "3,40:", "EOF-12,6:", "20,5:"])
    condition = chance.choice(["0&1", "1>1", "1=1", "0&1=0"])
    trigger = chance.choice(["0", "0>1"])
    return f"Engine:81-255,Target:0;{condition};{part(chance)};{offset}{trigger}/{expression}/{flags}"


def with_number(chance):
    width = chance.choice("124")
    place, bound = chance.choice([">>5", ">>7", "<<2"]), 40 * 256 ** (int(width) - 1)
    test = f"0({place}#i{chance.choice('lb')}{width}#{chance.choice('<>')}{bound})"
    return f"Engine:81-255,Target:0;0&1;{chance.choice(WORDS).hex()};{test}"


def program(chance):
    sections = [text(chance, 12)[3:] for _ in range(chance.randint(1, 3))]
    entry = (sections, chance.randrange(len(sections)), chance.choice([0, 0, 5]))
    return pe(*entry) if chance.random() < 0.5 else elf(*entry, chance.choice([32, 64]), chance.choice("<>"))


def placed(chance):
    offsets = ["EP+0", "EP-5", "EP+4", "S0+0", "S1+0", "S2+5", "SL+0", "3", "EOF-30"]
    offset = chance.choice(offsets) + chance.choice(["", "", ",3", ",40"])
    offset = chance.choice([offset] * 4 + ["SE0", "SE1", "*"])
    return f"{chance.choice('16')}:{offset}:{chance.choice([part, part, pattern])(chance)}"


def compare(scan, files, databases, device):
    (scan.folder / "files").mkdir()
    (scan.folder / "db").mkdir()
    for number, content in enumerate(files):
        (scan.folder / f"files/{number}").write_bytes(content)
    lines = {}
    for name, own in databases.items():
        (scan.folder / "db" / name).write_text("\n".join(own) + "\n")
        lines |= {line.replace(";", ":").split(":")[0]: line for line in own}
    options = ["--normalize=no", "--allmatch", "--no-summary", "--infected", "--recursive"]
    done = subprocess.run(
        ["clamscan", *options, "-d", "db", "files"], cwd=scan.folder, capture_output=True, text=True
    )
    assert done.returncode == 1, done.stderr
    theirs = {
        (path.rsplit("/", 1)[1], rule.removesuffix(".UNOFFICIAL FOUND"))
        for path, rule in (line.split(": ") for line in done.stdout.splitlines())
    }
    rows, _ = scan.rows_and_stats("files", "--clamav", "db", "--device", device)
    ours = {(row["path"].rsplit("/", 1)[1], row["rule"]) for row in rows}
    differences = sorted(ours ^ theirs, key=lambda found: (len(files[int(found[0])]), found))
    assert not [
        ("ours" if (number, rule) in ours else "theirs", lines.get(rule, rule), files[int(number)])
        for number, rule in differences[:8]
    ]
    return ours


@pytest.mark.parametrize("seed", range(3))
def test_patterns(scan, device, seed):
    chance = random.Random(seed)
    offsets = ["*"] * 6 + ["3", "3,20", "EOF-40,30", "10,200"]
    lines = [f"n{number}:0:{chance.choice(offsets)}:{pattern(chance)}" for number in range(400)]
    assert len(compare(scan, [text(chance) for _ in range(60)], {"a.ndb": lines}, device)) > 1000


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [logical, with_regex, with_number])
def test_logical_signatures(scan, device, make, seed):
    chance = random.Random(seed)
    lines = [f"l{number};{make(chance)}" for number in range(300)]
    assert len(compare(scan, [text(chance) for _ in range(40)], {"a.ldb": lines}, device)) > 500


@pytest.mark.parametrize("seed", range(3))
def test_offsets_in_programs(scan, device, seed):
    chance = random.Random(seed)
    plain = [f"n{number}:{placed(chance)}" for number in range(500)]
    attributes = [
        "Target:1,NumberOfSections:2-2",
        "Target:6,NumberOfSections:1-2",
        "Target:1,EntryPoint:1024-1030",
    ]
    logicals = [f"l{number};Engine:81-255,{own};0;{WORDS[0].hex()}" for number, own in enumerate(attributes)]
    files = [program(chance) for _ in range(80)]
    assert len(compare(scan, files, {"a.ndb": plain, "a.ldb": logicals}, device)) > 500


def test_file_types(scan, device):
    magics = [
        b"MZ",
        b"\x7fELF",
        b"GIF89a",
        b"BM",
        b"\xff\xd8\xff\xe0",
        b"\x89PNG\r\n\x1a\n",
        b"II*\0",
        b"MM\0*",
        b"%PDF-1.4",
    ]
    magics += [
        b"\xcf\xfa\xed\xfe",
        b"\xfe\xed\xfa\xce",
        b"\xca\xfe\xba\xbe\0\0\0\x34",
        b"FWS",
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        b"other",
    ]
    lines = [f"t{target}:{target}:*:{b'amber'.hex()}" for target in (0, 1, 2, 5, 6, 9, 10, 11, 12)]
    files = [magic + b"\x01" * 600 + b"amber" for magic in magics]
    assert len(compare(scan, files, {"a.ndb": lines}, device)) == 2 * len(magics) - 1


def test_digests_and_lists(scan, device):
    chance = random.Random(1)
    sections = [text(chance)[:512].ljust(512, b"!") for _ in range(2)]
    files = [text(chance) + b"amber" for _ in range(6)] + [pe(sections, 0, 0)]

    def digest(algorithm, number, size=None):
        return f"{hashlib.new(algorithm, files[number]).hexdigest()}:{size or len(files[number])}"

    by_digest = f"by_line:0:*:{b'ambe'.hex()}"
    databases = {
        "a.hdb": [
            digest("md5", 0).upper() + ":md5",
            digest("md5", 1, 9) + ":wrong_size",
            digest("md5", 5) + ":off",
        ],
        "a.hsb": [digest("sha1", 1) + ":sha1", digest("sha256", 2, "*") + ":any_size:73"],
        "a.mdb": [f"512:{hashlib.md5(sections[1]).hexdigest()}:section"],
        "a.ndb": [
            f"word:0:*:{b'amber'.hex()}",
            by_digest,
            f"changed:0:*:{b'mber'.hex()}",
            f"old:0:*:{b'amb'.hex()}:1:90",
        ],
        "a.fp": [digest("md5", 3) + ":allowed"],
        "a.sfp": [digest("sha256", 4) + ":allowed"],
        "a.ign2": ["off", "by_line:" + hashlib.md5(by_digest.encode()).hexdigest(), "changed:" + "0" * 32],
    }
    found = compare(scan, files, databases, device)
    assert {rule for _, rule in found} == {"md5", "sha1", "any_size", "section", "word", "changed"}
    assert not {"3", "4"} & {number for number, _ in found}


def test_a_container_that_sigtool_builds(scan):
    for name, text in {
        "COPYING": "none",
        "own.ndb": f"Word:0:*:{b'amber'.hex()}\n",
        "file": "an amber",
    }.items():
        (scan.folder / name).write_text(text)
    build = ["sigtool", "--unsigned", "--datadir=.", "--build=own.cud", "--cvd-version=1", "--max-bad-sigs=0"]
    subprocess.run(
        ["env", "SIGNDUSER=test", *build], cwd=scan.folder, check=True, capture_output=True, input=b""
    )
    assert [row["rule"] for row in scan.rows_and_stats("file", "--clamav", "own.cud")[0]] == ["Word"]
