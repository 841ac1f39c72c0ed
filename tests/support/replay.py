"""Sends a capture's frames into one end of a veth pair, and prints the capture that the other end sees.

usage: replay.py FROM TO < in.pcap > out.pcap
"""

import socket
import struct
import sys

from packets import capture, frames_of

SO_TIMESTAMPNS = 35

with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sender:
    sender.bind((sys.argv[1], 0))
    receiver = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    # The kernel then stamps each packet once, for every listener. That takes it a moment to switch on.
    receiver.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    receiver.bind((sys.argv[2], 3))
    receiver.settimeout(0.1)
    try:
        receiver.recv(1)
    except TimeoutError:
        receiver.settimeout(30)
    seen = []
    for frame in frames_of(sys.stdin.buffer.read()):
        sender.send(frame)
        packet, [(_, _, stamp)], _, _ = receiver.recvmsg(65536, 64)
        seconds, nanoseconds = struct.unpack("qq", stamp)
        seen.append((seconds * 10**9 + nanoseconds, packet))
sys.stdout.buffer.write(capture(seen))
