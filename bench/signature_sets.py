"""Signatures shaped like real ones, cut from this machine's programs. None describes anything harmful."""

import random
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

import wiremill

DONOR_FOLDERS = [Path("/usr/bin"), Path("/usr/sbin")]


@cache
def donors() -> dict[Path, bytes]:
    """Their code and constants: what follows the tables at a program's start."""
    paths = sorted(
        path
        for folder in DONOR_FOLDERS
        for path in folder.iterdir()
        if path.is_file() and not path.is_symlink()
    )
    contents = {path: path.read_bytes() for path in paths if 50_000 < path.stat().st_size < 10_000_000}
    return {
        path: content[len(content) // 8 :]
        for path, content in contents.items()
        if content.startswith(b"\x7fELF")
    }


class Cutter:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.programs = list(donors().values())
        self.texts: dict[int, list[bytes]] = {}
        self.program = 0

    def change_program(self) -> None:
        self.program = self.chance.randrange(len(self.programs))

    def code(self, size: int) -> list[str]:
        """Hex pairs, with wildcards for the addresses after calls and here and there."""
        program = self.programs[self.program]
        while True:
            at = self.chance.randrange(len(program) - size)
            piece = program[at : at + size]
            if len(set(piece)) > min(size // 2, 20):
                break
        pairs = piece.hex(" ").split()
        hidden = [call.end() for call in re.finditer(b"\xe8", piece)] + self.chance.choices(
            range(size), k=size // 24
        )
        for at in hidden if self.chance.random() < 0.6 else []:
            for place in range(max(at, 4), min(at + self.chance.choice([1, 2, 4, 4]), size - 4)):
                pairs[place] = "??"
        return pairs

    def text(self) -> str:
        if self.program not in self.texts:
            self.texts[self.program] = re.findall(
                rb"[a-zA-Z][\w %:.,/-]{7,60}", self.programs[self.program]
            ) or [b"no text here"]
        return self.chance.choice(self.texts[self.program]).decode()


def clamav_line(cutter: Cutter, name: str) -> str:
    chance = cutter.chance
    cutter.change_program()
    target = chance.choice("006")
    if chance.random() < 0.1:
        parts = [cutter.text().encode().hex() + chance.choice(["", "", "::i", "::wa"]) for _ in range(3)]
        formula = chance.choice(["0&1&2&3", "(0|1)&2&3", "(0|1|2)>1,2&3"])
        return f"{name};Engine:81-255,Target:{target};{formula};{';'.join(parts)};{''.join(cutter.code(16))}"
    if chance.random() < 0.25:
        gap = chance.choice(["*", "{-100}", "{4-40}", "{200}"])
        return f"{name}:{target}:*:" + gap.join(
            "".join(cutter.code(chance.randint(12, 32))) for _ in range(chance.randint(2, 3))
        )
    return f"{name}:{target}:*:{''.join(cutter.code(chance.randint(24, 96)))}"


def yara_rule(cutter: Cutter, name: str) -> str:
    chance = cutter.chance
    cutter.change_program()
    strings = [f"{{ {' '.join(cutter.code(chance.randint(12, 40)))} }}" for _ in range(chance.randint(1, 3))]
    strings += [
        f'"{cutter.text()}" {chance.choice(["", "", "fullword", "nocase", "wide ascii"])}'
        for _ in range(chance.randint(1, 5))
    ]
    if chance.random() < 0.05:
        strings.append("/" + re.sub(r"\W", ".", cutter.text()) + r"[0-9a-f]{2,8}\.\w+/")
    gate = chance.choice(
        ["", "uint32(0) == 0x464c457f and ", "uint32(0) == 0x464c457f and filesize < 20MB and "]
    )
    test = chance.choice(
        ["all of them", f"{len(strings) // 2 + 1} of them", "$s0 and 2 of them", "($s0 or all of them)"]
    )
    declared = " ".join(f"$s{number} = {string}" for number, string in enumerate(strings))
    return f"rule {name} {{ strings: {declared} condition: {gate}{test} }}"


def weak_rule(cutter: Cutter, name: str) -> str:
    """It has no two fixed bytes in a row. One in ten has no cheap condition either."""
    chance = cutter.chance
    first, second, third = (f"{byte:02x}" for byte in chance.sample(range(0x91, 0xFE), 3))
    string = chance.choice(
        [f"{{ {first} ?? {second} ?? {third} ?? {first} }}", rf"/\x{first}[a-f0-9]{{12}}\x{second}/"]
    )
    gates = ["uint16(0) == 0x5a4d and "] * 4 + ["uint32(0) == 0x464c457f and filesize < 300KB and "] * 3
    gates += ["filesize < 20KB and ", "uint32(0) == 0x46445025 and ", ""]
    return f"rule {name} {{ strings: $s = {string} condition: {chance.choice(gates)}#s > 2 }}"


def save_clamav(lines: list[str], folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    for ending, is_logical in (("ndb", False), ("ldb", True)):
        (folder / f"cut.{ending}").write_text(
            "".join(f"{line}\n" for line in lines if (";" in line) == is_logical)
        )
    return folder


def save_yara(rules: list[str], path: Path) -> Path:
    path.write_text("\n".join(rules))
    return path


def vetted(
    count: int, make: Callable[[Cutter, str], str], load: Callable[[list[str]], wiremill.Signatures]
) -> list[str]:
    """As a vendor would, drop what holds for other donors too. The scanned files play no part."""
    cutter = Cutter(count)
    kept: list[str] = []
    for turn in range(20):
        made = {name: make(cutter, name) for name in (f"cut{turn}_{number}" for number in range(count))}
        holds = Counter(
            wiremill.scan(list(donors()), load(list(made.values())), raw=True)["rule"].to_pylist()
        )
        kept += [signature for name, signature in made.items() if holds[name] <= 1]
        if len(kept) >= count:
            return kept[:count]
    raise SystemExit("this machine's programs are too much alike to cut signatures from")


@cache
def sets(folder: Path) -> dict[str, Path]:
    database, plain, weak = folder / "clamav", folder / "plain.yar", folder / "weak.yar"
    save_clamav(
        vetted(100_000, clamav_line, lambda lines: wiremill.Signatures(clamav=save_clamav(lines, database))),
        database,
    )
    rules = vetted(10_000, yara_rule, lambda rules: wiremill.Signatures(yara=save_yara(rules, plain)))
    cutter = Cutter(0)
    save_yara(rules, plain)
    save_yara(rules[200:] + [weak_rule(cutter, f"weak{number}") for number in range(200)], weak)
    return {"ClamAV": database, "YARA": plain, "YARA, 2% weak": weak}
