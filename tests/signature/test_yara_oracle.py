"""Made-up rules on made-up files, beside yara."""

import base64
import random
import shutil
import subprocess

import pytest
from programs import elf, pe

pytestmark = pytest.mark.skipif(not shutil.which("yara"), reason="yara is not installed")

WORDS = ["amberlight", "BasilLeaf", "CEDARWOOD", "dune", "elm", "fjord7ways", "ox", "glyph_stone"]


def spelled(chance, word):
    plain, key = word.encode(), chance.randrange(1, 256)
    wide = word.encode("utf-16-le")
    return chance.choice(
        [plain] * 6
        + [
            plain.upper(),
            wide,
            wide.lower(),
            bytes(byte ^ key for byte in plain),
            bytes(byte ^ key for byte in wide),
        ]
        + [
            base64.b64encode(b"-" * chance.randrange(3) + chance.choice([plain, wide])),
            base64.b64encode(plain).decode().encode("utf-16-le"),
        ]
    )


def content(chance):
    """The long gaps put each word in a stretch of its own."""
    gaps = [b"", b"", b" ", b"\n", b"12", b"x", b"\0\0", b"~" * 230, b"~" * 700, b"\x01" * 20_000]
    body = b"".join(
        spelled(chance, word) + chance.choice(gaps) for word in chance.choices(WORDS, k=chance.randrange(9))
    )
    return chance.choice(
        [body] * 4 + [pe([body + b"!"], 0, 0), elf([body], 0, 0), b"~" * 5000 + pe([body], 0, 0)]
    )


def hex_string(chance):
    def bytes_of(word):
        pairs = [f"{byte:02x}" for byte in word.encode()]
        for at in range(1, len(pairs) - 1):
            pair = pairs[at]
            pairs[at] = chance.choice(
                [pair] * 14 + ["??", f"{pair[0]}?", f"?{pair[1]}", f"({pair}|7e 7e)", "[0-2]"]
            )
        return " ".join(pairs)

    first, second = (bytes_of(word) for word in chance.sample(WORDS, 2))
    shapes = ["{} /* }} */", "{}", "({}|{})", "{} [0-9] {}", "{} [225-240] {}", "{} [-] {}", "{} [230] {}"]
    return "{ " + chance.choice(shapes).format(first, second) + " }"


def regex(chance):
    first, second = chance.sample(WORDS, 2)
    shapes = [
        "{0}",
        "^{0}",
        "{0}$",
        r"\b{0}\b",
        r"{0}\B",
        "{0}|{1}",
        r"{0}\d*{1}",
        "{0}.{{0,3}}{1}",
        "{0}~+{1}",
        "({0})+[^~]",
    ]
    shapes += [
        "({0})?{1}",
        "{0}.{{220,240}}?{1}",
        r"[a-f]{{5}}",
        r"[Aa]mber[k-m]ight",
        r"{0}(\/|12|x){{1,2}}",
        r"~{{3}}{0}",
        "[c-d]une",
    ]
    return (
        f"/{chance.choice(shapes).format(first, second)}/{chance.choice(['', '', 'i', 's'])} "
        + chance.choice(["", "", "", "nocase", "wide", "ascii wide", "fullword"])
    )


def literal(chance):
    modifiers = [
        "",
        "",
        "",
        "nocase",
        "wide",
        "wide ascii nocase",
        "fullword",
        "wide fullword",
        "private",
        "xor",
        "xor(1-99)",
    ]
    modifiers += [
        "xor wide",
        "xor wide ascii",
        "base64",
        "base64 wide",
        "base64wide",
        "base64 base64wide ascii wide",
    ]
    word = chance.choice(WORDS)
    return f'"{word}" {chance.choice(modifiers if len(word) > 3 else modifiers[:9])}'


def fact(chance, names, earlier):
    name, count = chance.choice(names), chance.randint(1, len(names))
    on_strings = [
        f"${name}",
        f"${name} at 0",
        f"${name} at 1024",
        f"${name} in (0..500)",
        f"${name} at filesize - 4",
        f"#{name} == 0",
        f"#{name} > 1",
        f"#{name} + 1 < 2",
        f"#{name} in (0..900) == 1",
        f"@{name} > 300",
        f"@{name}[2] - @{name}[1] < 900",
        f"!{name} > 4",
        f"uint8(@{name} + 1) & 0x20 == 0x20",
        f"defined @{name}",
        "any of them",
        "all of them",
        "none of them",
        f"{count} of them",
        f"{count} of ($s*)",
        "50% of them",
        "any of them in (0..300)",
        f"2 of (${name}, ${name})",
        "for any of them : ($ at 0)",
        "for all of them : (# < 2)",
        f"for {count} of ($s*) : (@ > 10 and ! > 3)",
        f"for any i in (1..#{name}) : (@{name}[i] > 700)",
        "for 2 of them : (#)",
        "for all of them : (! or false)",
        f"for all i in (1..#{name}) : (@{name}[i] > 700)",
    ]
    on_file = [
        "filesize < 1KB",
        "filesize \\ 2 % 3 == 1",
        "uint16(0) == 0x5A4D",
        "uint32be(0) == 0x7f454c46",
        "int8(3) - 1 < 0",
        "uint32(uint32(0x3c)) == 0x4550",
        "uint8(filesize - 1) == 1",
        "uint16(4095) != 0x101",
        "~uint8(30000) >> 1 < 0",
        "-filesize * 2 + 900 > 0",
        "pe.number_of_sections == 1",
        "elf.type == elf.ET_EXEC",
        "entrypoint == 1024",
        "math.entropy(0, filesize) < 2.5",
        'hash.md5(0, 4) != "x"',
        "level > 2",
        "flag",
        'place contains "or"',
        "ratio < 1.5",
        "for any level in (0, 1) : (level == 1)",
        "true",
        "false",
    ]
    on_rules = [*earlier[-4:], f"any of ({', '.join(earlier[-3:])})", "2 of (base*)"] if earlier else on_file
    return chance.choice(chance.choice([on_strings] * 4 + [on_file, on_rules]))


def condition(chance, names, earlier, depth=0):
    if depth == 2 or chance.random() < 0.3:
        return chance.choice(["", "", "", "", "not "]) + fact(chance, names, earlier)
    first, *rest = (condition(chance, names, earlier, depth + 1) for _ in range(chance.randint(2, 3)))
    joined = first + "".join(chance.choice([" and ", " and ", " or "]) + other for other in rest)
    return chance.choice(["{}", "({})", "({})", "not ({})"]).format(joined)


def rules(chance, count, space):
    lines = [f'import "{module}"' for module in ("pe", "elf", "math", "hash")]
    lines += [
        f'rule base{number} {{ strings: $ = "{word}" condition: all of them }}'
        for number, word in enumerate(WORDS[:3])
    ]
    earlier = []
    while len(earlier) < count:
        names = [f"s{number}" for number in range(chance.randint(1, 3))]
        strings = " ".join(
            f"${name} = {chance.choice([literal, literal, hex_string, regex])(chance)}" for name in names
        )
        test = condition(chance, names, earlier)
        if not all(name in test for name in names) and "them" not in test:
            continue
        earlier.append(f"r{len(earlier)}")
        kind = chance.choice([""] * 9 + ["private "])
        lines.append(f"{kind}rule {earlier[-1]} {{ strings: {strings} condition: {test} }}")
    return [line.replace("(base*", f"({space}*").replace("rule base", f"rule {space}") for line in lines]


@pytest.mark.parametrize("seed", range(4))
def test_verdicts_equal_yaras(scan, device, seed):
    chance = random.Random(seed)
    spaces = {"one": rules(chance, 150, "one"), "two": rules(chance, 20, "two")}
    spaces["two"].insert(
        9, 'global private rule gate { strings: $a = "dune" condition: $a or filesize < 900 }'
    )
    for name, lines in spaces.items():
        (scan.folder / f"{name}.yar").write_text("\n".join(lines))
    (scan.folder / "files").mkdir()
    for number in range(80):
        (scan.folder / f"files/{number}").write_bytes(content(chance))
    sources = [f"{name}:{name}.yar" for name in spaces]
    defined = [
        f"--define={value}"
        for value in ("level=3", f"flag={str(seed % 2 == 0).lower()}", "place=north", "ratio=0.5")
    ]

    # One file at a time: yara's scanners keep the entry point of the first program that they see.
    theirs = set()
    subprocess.run(["yarac", "-w", *defined, *sources, "compiled"], cwd=scan.folder, check=True)
    for number in range(80):
        found = subprocess.check_output(
            ["yara", "-we", "-C", "compiled", f"files/{number}"], cwd=scan.folder, text=True
        )
        theirs |= {tuple(line.split()) for line in found.splitlines()}
    rows, _ = scan.rows_and_stats(
        "files", *(f"--yara={source}" for source in sources), *defined, "--device", device
    )
    ours = {(f"{row['namespace']}:{row['rule']}", row["path"]) for row in rows}

    def describe(found):
        space, rule = found[0].split(":")
        return (
            "ours" if found in ours else "theirs",
            next(line for line in spaces[space] if f" {rule} " in line),
            found[1],
        )

    assert not [describe(found) for found in sorted(ours ^ theirs)[:8]]
    assert 500 < len(ours) == len(rows) < 9000
