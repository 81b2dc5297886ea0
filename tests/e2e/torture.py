"""Requests that come just as a server falls asleep.

torture.py network          makes its own network usable, and stays
torture.py serve PORT       is a server
torture.py ask SEED COUNT   sends that many requests to the servers on stdin, "KIND PORT CGROUP" a line

Each server has one client, so that no other request can make up for a lost wake-up.
"""

import collections
import fcntl
import http.client
import http.server
import itertools
import random
import select
import signal
import socket
import struct
import sys
import threading
import time

PATIENCE = 30
SIOCSIFFLAGS = 0x8914
STATES = ("running", "kept alive", "at the freeze", "asleep")


def network():
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", 1))
    print("up", flush=True)
    signal.pause()


class Echo(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", len(self.path))
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


def serve(port):
    http.server.ThreadingHTTPServer(("127.0.0.1", int(port)), Echo).serve_forever()


def read(file):
    file.seek(0)
    return file.read()


class Client(threading.Thread):
    def __init__(self, line, seed, numbers, count):
        super().__init__()
        self.kind, port, cgroup = line.split()
        self.port = int(port)
        self.freeze = open(f"{cgroup}/cgroup.freeze", "rb", buffering=0)
        self.events = open(f"{cgroup}/cgroup.events", "rb", buffering=0)
        self.random = random.Random(f"{seed} {port}")
        self.numbers = numbers
        self.count = count
        self.delay = 0.15
        self.met = collections.Counter()
        self.failures = []

    def state(self):
        if read(self.freeze) != b"1\n":
            return "running"
        return "asleep" if b"frozen 1" in read(self.events) else "at the freeze"

    def wait_about_the_idle_time(self):
        """The delay homes in on the moment of the freeze."""
        time.sleep(self.delay * self.random.uniform(0.9, 1.1))
        state = self.state()
        self.delay = min(self.delay * (1.04 if state == "running" else 0.96), 0.5)
        return state

    def wait_for_the_freeze(self):
        """The kernel tells this client when it tells the keeper, which has yet to look at the sockets again."""
        change = select.poll()
        change.register(self.events, select.POLLPRI)
        deadline = time.monotonic() + 0.5
        while b"frozen 1" not in read(self.events) and time.monotonic() < deadline:
            change.poll(100)
        return "running" if self.state() == "running" else "at the freeze"

    def request(self, connection, state):
        number = next(self.numbers)
        if number >= self.count:
            return False
        self.met[state] += 1
        try:
            connection.request("GET", f"/{number}")
            answer = connection.getresponse().read()
        except (OSError, http.client.HTTPException) as error:
            answer = error
        if answer != f"/{number}".encode():
            self.failures.append(f"{self.kind} on port {self.port}, {state}: {answer!r}")
        return not self.failures

    def visit(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)
        wait = self.random.choice([self.wait_about_the_idle_time, self.wait_for_the_freeze])
        goes_on = self.request(connection, wait())
        if goes_on and self.random.random() < 0.25:
            connection.auto_open = False
            time.sleep(self.delay * self.random.uniform(0.5, 1.5))
            if self.state() == "asleep":
                self.failures.append(f"{self.kind} on port {self.port} is frozen with a connection open")
            goes_on = self.request(connection, "kept alive")
        connection.close()
        return goes_on

    def run(self):
        while self.visit():
            pass


def ask(seed, count):
    numbers = itertools.count()
    clients = [Client(line, seed, numbers, int(count)) for line in sys.stdin]
    for client in clients:
        client.start()
    met = collections.defaultdict(collections.Counter)
    failures = []
    for client in clients:
        client.join()
        met[client.kind] += client.met
        failures += client.failures
    for kind, states in met.items():
        print(f"{kind}:", ", ".join(f"{states[state]} {state}" for state in STATES))
        if states["at the freeze"] + states["asleep"] == 0:
            failures.append(f"no request found {kind} frozen")
    sent = sum(sum(states.values()) for states in met.values())
    print(f"{sent} requests, {len(failures)} failures", *failures, sep="\n")
    sys.exit(bool(failures) or sent != int(count))


{"network": network, "serve": serve, "ask": ask}[sys.argv[1]](*sys.argv[2:])
