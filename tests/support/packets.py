"""Builds frames and captures for the tests that are written in Python."""

import struct
from ipaddress import ip_address

T0 = 1_500_570_000  # 2017-07-20 17:00 UTC


def frame(source, destination, protocol, body):
    addresses = ip_address(source).packed + ip_address(destination).packed
    if len(addresses) == 8:
        header = struct.pack("!HBxH4xBB2x", 0x0800, 0x45, 20 + len(body), 64, protocol)
    else:
        header = struct.pack("!HB3xHBB", 0x86DD, 0x60, len(body), protocol, 64)
    return bytes.fromhex("020000000002 020000000001") + header + addresses + body


def udp(payload=b"", source="10.0.0.1", destination="10.0.0.2", ports=(40000, 5000)):
    return frame(source, destination, 17, struct.pack("!HHH2x", *ports, 8 + len(payload)) + payload)


def tcp(payload=b"", source="10.0.0.1", destination="10.0.0.2", ports=(40000, 80), sequence=0):
    return frame(
        source, destination, 6, struct.pack("!HHI4xBBH4x", *ports, sequence, 0x50, 0x10, 1000) + payload
    )


def capture(frames):
    """A pcap file. Each item is a frame, or nanoseconds since 1970 and a frame."""
    data = struct.pack("<IHH8xII", 0xA1B23C4D, 2, 4, 262144, 1)
    for number, item in enumerate(frames):
        time, packet = item if isinstance(item, tuple) else (T0 * 10**9 + number * 1000, item)
        data += struct.pack("<IIII", *divmod(time, 10**9), len(packet), len(packet)) + packet
    return data


def frames_of(data):
    """Of a little-endian pcap file."""
    at = 24
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 8)
        yield data[at + 16 : at + 16 + size]
        at += 16 + size
