"""busy_server.py PORT_FILE itself|nobody: a server on loopback that spends CPU time on each answer.

One that calls itself begins to after its first connection.
"""
import socket
import sys
import time

listener = socket.create_server(("127.0.0.1", 0))
with open(sys.argv[1], "w") as file:
    file.write(str(listener.getsockname()[1]))
calls_itself = sys.argv[2] == "itself"
if calls_itself:
    listener.accept()[0].close()
while True:
    if calls_itself:
        client = socket.create_connection(listener.getsockname())
        client.send(b"?")
    with listener.accept()[0] as connection:
        connection.recv(4096)
        until = time.process_time() + (0.02 if calls_itself else 0.001)
        while time.process_time() < until:
            pass
        connection.send(b"!")
    if calls_itself:
        client.recv(1)
        client.close()
