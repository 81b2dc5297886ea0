#!/usr/bin/env python3
"""Usage: crowd.py URL <PATHS
Sends a GET for each path, all open at once and with $TOKEN. Prints each path with its status and body."""
import os
import resource
import socket
import sys
from urllib.parse import urlsplit

most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
url = urlsplit(sys.argv[1])
requests = []
for path in sys.stdin.read().split():
    connection = socket.create_connection((url.hostname, url.port))
    head = f"GET {path} HTTP/1.0\r\nHost: {url.netloc}\r\nAuthorization: Bearer {os.environ.get('TOKEN')}\r\n\r\n"
    connection.sendall(head.encode())
    requests.append((path, connection))
for path, connection in requests:
    with connection, connection.makefile(newline="") as answer:
        head, body = answer.read().split("\r\n\r\n", 1)
        print(path, head.split()[1], body.strip())
