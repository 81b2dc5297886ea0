"""For listen.bats: a server that takes its sockets as systemd passes them, and its clients."""
import contextlib
import fcntl
import os
import random
import select
import signal
import socket
import struct
import sys
import time


def answer(listener):
    text = f"{os.getpid()} {listener.fileno()}\n".encode()
    if listener.type == socket.SOCK_DGRAM:
        listener.sendto(text, listener.recvfrom(99)[1])
        return
    with listener.accept()[0] as connection:
        connection.sendall(text)


def serve(manner="plain"):
    """Answers each client with its own pid and the socket's number. The manner is what it does at SIGTERM."""
    assert os.environ["LISTEN_PID"] == str(os.getpid())
    listeners = [socket.socket(fileno=3 + i) for i in range(int(os.environ["LISTEN_FDS"]))]

    def drop_what_comes(*_):
        open("stopping", "w").close()
        while not os.path.exists("release"):
            for listener in select.select(listeners, [], [], 0.01)[0]:
                listener.accept()[0].close()
        sys.exit()

    def shut_down(*_):
        for listener in listeners:
            listener.shutdown(socket.SHUT_RDWR)
        sys.exit()

    signal.signal(signal.SIGTERM, {"plain": signal.SIG_DFL, "careless": drop_what_comes, "shuts": shut_down}[manner])
    while True:
        for listener in select.select(listeners, [], [])[0]:
            answer(listener)


def request(address):
    kind = socket.SOCK_DGRAM if address.startswith("udp:") else socket.SOCK_STREAM
    if address[0] in "./@":
        family, place = socket.AF_UNIX, address.replace("@", "\0")
    else:
        host, port = address.removeprefix("udp:").rsplit(":", 1)
        family, place = socket.AF_INET6 if ":" in host else socket.AF_INET, (host.strip("[]"), int(port))
    with socket.socket(family, kind) as client:
        client.settimeout(60)
        client.connect(place)
        if kind == socket.SOCK_DGRAM:
            client.send(b"?")
        text = client.recv(99).decode()
    assert text, "the connection was closed without an answer"
    return text


def ask(*addresses):
    for address in addresses:
        print(request(address), end="", flush=True)


def insist(address, least, most):
    """Asks, with pauses of that many seconds, until there is a file `enough`."""
    chance = random.Random(os.environ.get("NIGH_TEST_SEED", "1"))
    while not os.path.exists("enough"):
        ask(address)
        time.sleep(chance.uniform(float(least), float(most)))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        print(server.getsockname()[1])


def raise_loopback():
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def bind(port):
    with socket.create_server(("127.0.0.1", int(port))):
        open("bound", "w").close()
        signal.pause()


def linger(path, port):
    """Leaves in the queue of that listener a connection to the port, whose last close would take an hour."""
    with socket.create_connection(("127.0.0.1", int(port))) as slow, socket.socket(socket.AF_UNIX) as carrier:
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
        slow.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                slow.send(bytes(65536))
        carrier.connect(path)
        socket.send_fds(carrier, [b"?"], [slow.fileno()])


globals()[sys.argv[1]](*sys.argv[2:])
