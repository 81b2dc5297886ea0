"""A server for sleep.bats, and its client.

sleep.py serve KIND FILE [DELAY]   listens after DELAY seconds, and writes its address to FILE
sleep.py ask FILE PATH...          prints each answer
sleep.py repeat FILE PATH          asks on new connections until it is killed
sleep.py connect FILE              connects, and hangs up
sleep.py hold FILE                 asks once, and keeps the connection open

KIND is tcp4, tcp6, udp4, udp6, unix or unixgram. An answer is the path, after what the path asks for.
"""
import _thread
import fcntl
import os
import socket
import struct
import sys
import time

# Several times the tests' idle time.
LONG = 1.2
# Seldom enough not to count as work.
POLL = 0.05 * int(os.environ.get("NIGH_TEST_SLOWNESS", 1))
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
KINDS = {
    "tcp4": (socket.AF_INET, socket.SOCK_STREAM, "127.0.0.1"),
    "tcp6": (socket.AF_INET6, socket.SOCK_STREAM, "::1"),
    "udp4": (socket.AF_INET, socket.SOCK_DGRAM, "127.0.0.1"),
    "udp6": (socket.AF_INET6, socket.SOCK_DGRAM, "::1"),
    "unix": (socket.AF_UNIX, socket.SOCK_STREAM, None),
    "unixgram": (socket.AF_UNIX, socket.SOCK_DGRAM, None),
}


def connect(file):
    kind, port = open(file).read().split()
    family, style, host = KINDS[kind]
    client = socket.socket(family, style)
    client.settimeout(float(os.environ.get("NIGH_TEST_PATIENCE", 60)))
    if kind == "unixgram":
        client.bind("")
    if "SOURCE" in os.environ:
        client.bind((os.environ["SOURCE"], 0))
    client.connect((host, int(port)) if host else file + ".sock")
    return client


def ask(client, path):
    client.send(f"GET {path} HTTP/1.1\r\n\r\n".encode())
    answer = b""
    while not answer.endswith(b"\n"):
        answer += client.recv(99) or sys.exit("the server hung up")
    return answer.decode().strip()


def until_released(step):
    while not os.path.exists("release.work"):
        step()


def compute():
    end = time.process_time() + 0.002
    while time.process_time() < end:
        pass
    time.sleep(0.03)


def poll(client):
    until_released(lambda: (ask(client, "/"), time.sleep(0.3)))


WORK = {
    "/compute": lambda: until_released(compute),
    "/call": lambda: print("called", ask(connect("upstream"), "/held"), flush=True),
    "/poll": lambda: poll(connect("upstream")),
}


def answer(request, send):
    path = request.split()[1].decode()
    if path == "/stream":
        send(b"/")
    if path in ("/slow", "/stream"):
        time.sleep(LONG)
    if path == "/held":
        until_released(lambda: time.sleep(POLL))
    send(path.encode() + b"\n")
    if path in WORK:
        _thread.start_new_thread(WORK[path], ())


def converse(connection):
    with connection:
        while request := connection.recv(999):
            answer(request, connection.send)


def serve(kind, file, delay="0"):
    if "METRICS" in os.environ:
        metrics = socket.socket(type=socket.SOCK_DGRAM)
        until_released(lambda: time.sleep(0.05))
        metrics.sendto(b"", ("127.0.0.1", int(os.environ["METRICS"])))
    time.sleep(float(delay))
    family, style, host = KINDS[kind]
    server = socket.socket(family, style)
    if "OWN_NETWORK" in os.environ:
        fcntl.ioctl(server, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    server.bind((host, 0) if host else file + ".sock")
    if style == socket.SOCK_STREAM:
        server.listen()
    with open(file + ".new", "w") as address:
        print(kind, server.getsockname()[1] if host else 0, file=address)
    os.rename(file + ".new", file)
    while style == socket.SOCK_STREAM:
        _thread.start_new_thread(converse, (server.accept()[0],))
    while True:
        request, peer = server.recvfrom(999)
        answer(request, lambda part: server.sendto(part, peer))


def main(command, *arguments):
    if command == "serve":
        serve(*arguments)
    while command == "repeat":
        with connect(arguments[0]) as client:
            ask(client, arguments[1])
        time.sleep(0.2)
    client = connect(arguments[0])
    for path in arguments[1:]:
        print(ask(client, path), flush=True)
    if command == "hold":
        ask(client, "/")
        client.settimeout(None)
        client.recv(1)


main(*sys.argv[1:])
