"""Small PE and ELF files whose sections hold given bytes. Nothing in them can run."""

import struct


def pe(sections, entry_section, entry_offset):
    table, body = b"", b""
    for number, data in enumerate(sections):
        stored = data.ljust(-(-len(data) // 512) * 512, b"\0")
        table += struct.pack(
            "<8s4I16x", b".s", len(data), 0x1000 * (number + 1), len(stored), 1024 + len(body)
        )
        body += stored
    entry = 0x1000 * (entry_section + 1) + entry_offset
    coff = struct.pack("<4s2H12x2H", b"PE", 0x14C, len(sections), 224, 0x102)
    optional = struct.pack(
        "<H14xI8x3I16x2I4xH22xI", 0x10B, entry, 0x400000, 0x1000, 512, 0x10000, 1024, 3, 16
    )
    return (b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + coff + optional.ljust(224, b"\0") + table).ljust(
        1024, b"\0"
    ) + body


def elf(sections, entry_section, entry_offset, bits=64, order="<"):
    word = "Q" if bits == 64 else "I"
    base, at, table, starts = 0x400000, 256, b"", []
    for data in sections:
        table += struct.pack(f"{order}2I4{word}2I2{word}", 0, 1, 6, base + at, at, len(data), 0, 0, 1, 0)
        starts.append(at)
        at += len(data)
    header_bytes, segment_bytes, section_bytes = (64, 56, 64) if bits == 64 else (52, 32, 40)
    entry = base + starts[entry_section] + entry_offset
    header = struct.pack("4s3B9x", b"\x7fELF", bits // 32, 1 if order == "<" else 2, 1) + struct.pack(
        f"{order}2HI3{word}I6H",
        2,
        3,
        1,
        entry,
        header_bytes,
        at,
        0,
        header_bytes,
        segment_bytes,
        1,
        section_bytes,
        len(sections),
        0,
    )
    flags = [5] if bits == 64 else []
    segment = struct.pack(f"{order}{1 + len(flags)}I5{word}", 1, *flags, 0, base, base, at, at)
    return (header + segment).ljust(256, b"\0") + b"".join(sections) + table
