#!/usr/bin/env python3
"""Usage: slow_close.py linger|fuse WAY...
Sends the agent at NIGH_SOCKET descriptors that are slow to close, in those ways. Once the agent has seen to
all, it prints `sent`, and keeps them slow until it is ended. For fuse it mounts ./mount, so run it in a
mount namespace of its own."""
import contextlib
import ctypes
import os
import signal
import socket
import struct
import sys
import threading

sys.dont_write_bytecode = True
from rude import Bus, Frames, aligned, bus_string

AGENT, KEEPER = int(os.environ["AGENT"]), int(os.environ["KEEPER"])
KEPT = []


def lingering_socket():
    """Its last close waits for a peer that reads nothing."""
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    KEPT.append(listener)
    sender = socket.create_connection(listener.getsockname())
    sender.setblocking(False)
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
    with contextlib.suppress(BlockingIOError):
        while True:
            sender.send(bytes(4096))
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
    return sender.detach()


def serve_fuse(device):
    """A file system that is one empty file, and answers nobody's close but this program's."""
    init, getattr_, open_, flush, interrupt, not_implemented = 26, 3, 14, 25, 36, -38
    replies = {
        init: struct.pack("=IIIIHHI", 7, 22, 0, 0, 0, 0, 4096),
        getattr_: struct.pack("=QII6Q10I", 3600, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0o100666, 1, 0, 0, 0, 0, 0),
        open_: bytes(16),
        flush: b"",
    }
    while True:
        _, operation, unique, _, _, _, pid = struct.unpack_from("=IIQQIII", os.read(device, 1 << 17))
        is_nighs = pid == KEEPER or os.path.exists(f"/proc/{AGENT}/task/{pid}")
        if operation == interrupt or (operation == flush and is_nighs):
            continue
        body = replies.get(operation, b"")
        os.write(device, struct.pack("=IiQ", 16 + len(body), 0 if operation in replies else not_implemented, unique) + body)


def fuse_file():
    if not os.path.exists("mount"):
        open("mount", "w").close()
    if "fuse" not in KEPT:
        KEPT.append("fuse")
        device = os.open("/dev/fuse", os.O_RDWR)
        options = f"fd={device},rootmode=100000,user_id=0,group_id=0".encode()
        if ctypes.CDLL(None).mount(b"slow", b"mount", b"fuse", 0, options) != 0:
            sys.exit("cannot mount")
        threading.Thread(target=serve_fuse, args=[device], daemon=True).start()
    return os.open("mount", os.O_RDONLY)


@contextlib.contextmanager
def agent_stopped():
    """So that the agent's copy is the last."""
    os.kill(AGENT, signal.SIGSTOP)
    yield
    os.kill(AGENT, signal.SIGCONT)


def send(connection, data, count, flags=0):
    fds = [MAKE() for _ in range(count)]
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack(f"{count}i", *fds))]
    connection.socket.sendmsg([data], rights, flags)
    for fd in fds:
        os.close(fd)


def status(protocol, fd_count):
    return b"".join(protocol.message(b"Status", [b"{}"], 0, fd_count))


def broker():
    os.environ["NIGH_SOCKET"] = os.environ["DBUS_SYSTEM_BUS_ADDRESS"].removeprefix("unix:path=").split(",")[0]
    connection = Bus()
    name = bus_string(b"org.freedesktop.DBus")
    fields = [b"\1\1o\0" + bus_string(b"/org/freedesktop/DBus"), b"\2\1s\0" + name, b"\6\1s\0" + name]
    header = b"".join(aligned(field, 8) for field in fields) + b"\3\1s\0" + bus_string(b"Hello")
    connection.socket.sendall(aligned(b"l\1\0\1" + struct.pack("<III", 0, 1, len(header)) + header, 8))
    # Its reply, and the signal of the name.
    connection.read_refusal()
    connection.read_refusal()
    return connection


# Each way is what to connect, and then pieces to send: their bytes, their number of descriptors, and flags.
WAYS = {
    "frame": (Frames, [(status(Frames, 0), 3)]),
    "run": (Frames, [(b"".join(Frames.message(b"Run", [b'{"argv": ["true"]}', b"{}"], 0, 3)), 3)]),
    "extra": (Frames, [(status(Frames, 0), 20)]),
    "late-head": (Frames, [(status(Frames, 0)[:4], 1), (status(Frames, 0)[4:], 1)]),
    "body": (Frames, [(status(Frames, 0)[:12], 1), (status(Frames, 0)[12:], 1)]),
    "urgent": (Frames, [(b"n", 1, socket.MSG_OOB), (status(Frames, 0), 1)]),
    "unread": (Frames, [(b"this is no frame", 1), (b"nor this", 1)]),
    "handshake": (Frames, [(b"\0AUTH", 1)]),
    "bus": (Bus, [(status(Bus, 2), 2)]),
    "bus-undeclared": (Bus, [(status(Bus, 0), 2)]),
    "bus-garbage": (Bus, [(b"this is no message", 1), (b"nor this", 1)]),
    "system-bus": (broker, [(status(Bus, 2), 2)]),
}


def flood():
    """Far past the bound, on connections that the agent has then to close unread."""
    for count in [250] * 10 + [1] * 300:
        connection = Frames()
        send(connection, status(Frames, 0), count)
        refusal = connection.read_refusal()
        connection.input.close()
        connection.socket.close()
    print(refusal.decode())


MAKE = {"linger": lingering_socket, "fuse": fuse_file}[sys.argv[1]]
for way in sys.argv[2:]:
    if way == "flood":
        flood()
        continue
    connect, pieces = WAYS[way]
    client = connect()
    with agent_stopped():
        for piece in pieces:
            send(client, *piece)
    if connect is broker:
        client.read_refusal()
        continue
    client.socket.shutdown(socket.SHUT_WR)
    with contextlib.suppress(ConnectionResetError):
        client.input.read()
print("sent", flush=True)
signal.pause()
