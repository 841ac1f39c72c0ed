import csv
import hashlib
import hmac
import json
import random
import struct

import pytest
from packets import capture, tcp, udp

import wiremill

# Number, salt, prefix of the labels, and the type of an Initial packet.
VERSIONS = {
    "1": (1, "38762cf7f55934b34d179ae6a4c80cadccbb7f0a", b"quic ", 0),
    "2": (0x6B3343CF, "0dede3def700a6db819381be6e269dcbf9bd2ed9", b"quicv2 ", 1),
    "draft 29": (0xFF00001D, "afbfec289993d24c9e9786f19c6111e04390a899", b"quic ", 0),
    "draft 27": (0xFF00001B, "c3eef712c72ebb5a11a7d2432bb46365bef9f502", b"quic ", 0),
}
FIRST_ID = bytes(range(8))


def counted(body, size=2):
    return len(body).to_bytes(size) + body


def client_hello(name, filler=0):
    extensions = b"\0\x15" + counted(bytes(filler)) + b"\0\0" + counted(counted(b"\0" + counted(name)))
    extensions += b"\0\x10" + counted(counted(b"\2h3")) + b"\0\x2b" + counted(b"\2\3\4")
    return b"\1" + counted(b"\3\3" + bytes(33) + counted(b"\x13\1") + b"\1\0" + counted(extensions), 3)


def crypto_frame(offset, data):
    return b"\6" + struct.pack("!HH", 0x4000 | offset, 0x4000 | len(data)) + data


def initial(version, number, frames, destination=FIRST_ID):
    ciphers = pytest.importorskip("cryptography.hazmat.primitives.ciphers")
    aead = pytest.importorskip("cryptography.hazmat.primitives.ciphers.aead")

    def expand(secret, label, size):
        return hmac.digest(secret, size.to_bytes(2) + counted(b"tls13 " + label, 1) + b"\0\1", "sha256")[
            :size
        ]

    code, salt, prefix, kind = VERSIONS[version]
    secret = expand(hmac.digest(bytes.fromhex(salt), FIRST_ID, "sha256"), b"client in", 32)
    header = struct.pack("!BI", 0xC1 | kind << 4, code) + counted(destination, 1) + b"\0\3tok"
    header += struct.pack("!HH", 0x4000 | len(frames) + 18, number)
    nonce = (int.from_bytes(expand(secret, prefix + b"iv", 12)) ^ number).to_bytes(12)
    body = aead.AESGCM(expand(secret, prefix + b"key", 16)).encrypt(nonce, frames, header)
    key = ciphers.algorithms.AES(expand(secret, prefix + b"hp", 16))
    mask = ciphers.Cipher(key, ciphers.modes.ECB()).encryptor().update(body[2:18])
    return bytes([header[0] ^ mask[0] & 15, *header[1:-2], header[-2] ^ mask[1], header[-1] ^ mask[2]]) + body


def names_in(datagrams, device="cpu"):
    data = capture([udp(datagram, ports=(40000, 443)) for datagram in datagrams])
    [row] = wiremill.flows(data, columns="server_name,alpn,ja4", device=device).to_pylist()
    return tuple(row.values())


def short_hash(text):
    return hashlib.sha256(text).hexdigest()[:12]


QUIC_NAMES = ("example.org", "h3", f"q13d0104h3_{short_hash(b'1301')}_{short_hash(b'0015,002b')}")


@pytest.mark.parametrize("version", VERSIONS)
def test_quic_in_one_packet(version, device):
    frames = crypto_frame(0, client_hello(b"example.org")) + bytes(1000)
    assert names_in([initial(version, 0, frames)], device) == QUIC_NAMES


@pytest.mark.parametrize("seed", range(6))
def test_quic_in_shuffled_frames_and_packets(seed, device):
    chance = random.Random(seed)
    hello = client_hello(b"example.org", 2500)
    frames = [b"\1\0\0" + crypto_frame(at, hello[at : at + 300]) for at in range(0, len(hello), 300)]
    chance.shuffle(frames)
    packets = [initial("1", at, b"".join(frames[at : at + 2])) for at in range(0, len(frames), 2)]
    assert names_in([packets[0] + packets[1], *packets[2:]], device) == QUIC_NAMES


def test_quic_goes_on_under_the_servers_connection_id():
    hello = client_hello(b"example.org", 1500)
    ack = bytes.fromhex("03 05 00 01 00 01 01 000000")
    rest = initial("2", 1, ack + crypto_frame(1000, hello[1000:]), destination=b"server")
    assert names_in([initial("2", 0, crypto_frame(0, hello[:1000])), rest]) == QUIC_NAMES


def test_quic_that_is_spoiled_or_cut_gives_no_name():
    packet = initial("1", 0, crypto_frame(0, client_hello(b"example.org")))
    flipped = [packet[:at] + bytes([packet[at] ^ 4]) + packet[at + 1 :] for at in range(len(packet))]
    assert names_in(flipped + [packet[:at] for at in range(len(packet))]) == (None, None, None)


@pytest.mark.parametrize("layout", ["native", "cicflowmeter", "nfstream"])
def test_community_id_is_the_published_example_from_either_side(layout):
    ends = [("128.232.110.120", 34855), ("66.35.250.204", 80)]
    for (source, source_port), (destination, port) in (ends, ends[::-1]):
        table = wiremill.flows(
            capture([tcp(b"", source, destination, (source_port, port))]), names=True, layout=layout
        )
        assert table["community_id"].to_pylist() == ["1:LQU9qZlK+B5F3KDmev6m5PMibrg="]


def test_names_stay_text_in_every_output(flows):
    hosts = [b"=cmd|'/c calc'!A1", b"@a;=1", b'-"x",+1', b"\x1b[2J\xc2\x9b\xff", b"plain"]
    data = capture(
        [tcp(b"GET / HTTP/1.1\r\nHost: %s\r\n" % host, ports=(2000 + n, 80)) for n, host in enumerate(hosts)]
    )
    texts = [host.decode() for host in hosts[:3]] + [r"\x1b[2J\xc2\x9b\xff", "plain"]
    assert wiremill.flows(data, names=True)["http_host"].to_pylist() == texts
    lines = flows.run("-", "--names", "--format=jsonl", input=data).stdout.splitlines()
    assert [json.loads(line)["http_host"] for line in lines] == texts
    lines = flows.run("-", "--columns=http_host", input=data).stdout.decode().splitlines()
    for separator in ",;":
        cells = [cell for row in csv.reader(lines[1:], delimiter=separator) for cell in row]
        assert cells == [f"'{text}" for text in texts[:3]] + texts[3:]


def test_the_corpus_has_its_published_names(corpus, device):
    with (corpus / "names.expected.csv").open() as file:
        expected = list(csv.DictReader(file))
    tables = {
        name: wiremill.flows(corpus / name, names=True, device=device).to_pylist()
        for name in {e["file"] for e in expected}
    }
    for wanted in expected:
        ports = {int(wanted["client_port"]), int(wanted["server_port"])}
        rows = [
            row
            for row in tables[wanted["file"]]
            if row["icmp_type"] is not None or {row["src_port"], row["dst_port"]} == ports
        ]
        for column in ("server_name", "ja4", "community_id"):
            assert not wanted[column] or wanted[column].lower() in [
                (row[column] or "").lower() for row in rows
            ], wanted
