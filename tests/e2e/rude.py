#!/usr/bin/env python3
"""A client of the agent at NIGH_SOCKET that has no manners. Once the agent has taken all that it will, this
prints one JSON object: how many connections are still open, and the refusals that it has read."""
import argparse
import collections
import contextlib
import fcntl
import json
import os
import select
import signal
import socket
import struct
import termios
import time

FRAME_MAGIC = 0x6E31316E
BLANKS = b" " * (1 << 20)


def aligned(data, alignment):
    return data + bytes(-len(data) % alignment)


def bus_string(text):
    return struct.pack("<I", len(text)) + text + b"\0"


class Connection:
    """A message is a head, blanks that begin its first argument, and a tail."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(os.environ["NIGH_SOCKET"])
        self.input = self.socket.makefile("rb")

    def send(self, head, blanks, tail, fd_count):
        socket.send_fds(self.socket, [head], [0] * fd_count) if fd_count else self.socket.sendall(head)
        for sent in range(0, blanks, len(BLANKS)):
            self.socket.sendall(BLANKS[: blanks - sent])
        self.socket.sendall(tail)

    def read(self, size):
        data = self.input.read(size)
        if len(data) < size:
            raise ConnectionResetError
        return data

    def has(self, event):
        poll = select.poll()
        poll.register(self.socket, event)
        return bool(poll.poll(0))

    def is_heard(self):
        return fcntl.ioctl(self.socket, termios.TIOCOUTQ, bytes(4)) == bytes(4)


class Frames(Connection):
    @staticmethod
    def message(method, arguments, blanks, fd_count):
        tail = b"".join(argument + b"\0" for argument in arguments)
        return struct.pack("=III", FRAME_MAGIC, 1, len(method) + 1 + blanks + len(tail)) + method + b"\0", tail

    def read_refusal(self):
        name, text, _ = self.read(struct.unpack("=III", self.read(12))[2]).split(b"\0")
        return text if name else None


class Bus(Connection):
    def __init__(self):
        super().__init__()
        self.socket.sendall(b"\0AUTH EXTERNAL\r\nDATA\r\nNEGOTIATE_UNIX_FD\r\nBEGIN\r\n")
        while self.input.readline() not in (b"AGREE_UNIX_FD\r\n", b""):
            pass

    @staticmethod
    def message(method, arguments, blanks, fd_count):
        first = blanks + len(arguments[0])
        tail = arguments[0] + b"\0"
        signature = b"s" * len(arguments)
        for argument in arguments[1:]:
            tail += bytes(-(blanks + len(tail)) % 4) + bus_string(argument)
        if method == b"Run":
            tail += bytes(-(blanks + len(tail)) % 4) + struct.pack("<III", 0, 1, 2)
            signature += b"hhh"
        fields = [
            b"\1\1o\0" + bus_string(b"/org/nigh/Agent1"),
            b"\2\1s\0" + bus_string(b"org.nigh.Agent1"),
            b"\3\1s\0" + bus_string(method),
            b"\6\1s\0" + bus_string(b"org.nigh.Agent1"),
            b"\10\1g\0" + bytes([len(signature)]) + signature + b"\0",
            b"\11\1u\0" + struct.pack("<I", fd_count),
        ]
        header = b"".join(aligned(field, 8) for field in fields)
        fixed = b"l\1\0\1" + struct.pack("<III", 4 + blanks + len(tail), 1, len(header))
        return fixed + header + struct.pack("<I", first), tail

    def read_refusal(self):
        _, kind, _, _, body_size, _, header_size = struct.unpack("<BBBBIII", self.read(16))
        self.read(header_size + -header_size % 8)
        body = self.read(body_size)
        return body[4:-1] if kind == 3 else None


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=["bus", "frames"])
    parser.add_argument("method", type=str.encode)
    parser.add_argument("arguments", nargs="+", help="text, or @FILE; {n} is the call's number")
    parser.add_argument("--connections", type=int, default=1)
    parser.add_argument("--calls", type=int, default=1, help="on each connection")
    parser.add_argument("--size", type=int, default=0, help="pad each message to this many bytes")
    parser.add_argument("--fds", type=int, default=0, help="send this many descriptors with each")
    parser.add_argument("--half", action="store_true", help="leave out its last byte")
    parser.add_argument("--drip", type=int, default=0, help="send only so many bytes, each with the descriptors")
    parser.add_argument("--deaf", action="store_true", help="read no reply")
    parser.add_argument("--together", action="store_true", help="read a reply only once all connections have called")
    parser.add_argument("--flood", action="store_true", help="after the report, go on calling for ever")
    parser.add_argument("--stay", action="store_true", help="after the report, keep the connections")
    options = parser.parse_args()
    options.arguments = [open(a[1:], "rb").read() if a[0] == "@" else a.encode() for a in options.arguments]
    return options


def call(connection, options, number):
    arguments = [argument.replace(b"{n}", b"%d" % number) for argument in options.arguments]
    bare = connection.message(options.method, arguments, 0, options.fds)
    blanks = max(options.size - sum(map(len, bare)), 0)
    head, tail = connection.message(options.method, arguments, blanks, options.fds)
    if options.drip:
        for byte in head[: options.drip]:
            connection.send(bytes([byte]), 0, b"", options.fds)
    else:
        connection.send(head, blanks, tail[:-1] if options.half else tail, options.fds)


def pester(connection, options, refusals):
    reads = not (options.deaf or options.together or options.half or options.drip)
    try:
        for number in range(options.calls):
            try:
                call(connection, options, number)
            except BrokenPipeError:
                if not reads:
                    raise
            if reads and (refusal := connection.read_refusal()):
                refusals[refusal.decode()] += 1
        while not connection.is_heard() and not connection.has(select.POLLIN):
            time.sleep(0.001)
    except ConnectionError:
        pass


def flood(connections, options):
    burst = b"".join(connections[0].message(options.method, options.arguments, 0, 0)) * 8
    while True:
        for connection in connections:
            connection.socket.sendall(burst)
        for connection in connections * 8:
            connection.read_refusal()


def main():
    options = parse_options()
    connect = {"bus": Bus, "frames": Frames}[options.protocol]
    connections, refusals = [], collections.Counter()
    for _ in range(options.connections):
        connections.append(connect())
        pester(connections[-1], options, refusals)
    if options.together:
        refusals.update(text.decode() for connection in connections if (text := connection.read_refusal()))
    # The agent has one thread, so this is answered after whatever it has already read.
    last = Frames()
    with contextlib.suppress(ConnectionError):
        last.socket.sendall(b"".join(last.message(b"Status", [b"{}"], 0, 0)))
        last.read_refusal()
    last.input.close()
    last.socket.close()
    still_open = sum(not connection.has(select.POLLRDHUP) for connection in connections)
    print(json.dumps({"open": still_open, "refusals": refusals}), flush=True)
    if options.flood:
        flood(connections, options)
    if options.stay:
        signal.pause()


if __name__ == "__main__":
    main()
