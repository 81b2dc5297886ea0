#!/usr/bin/env python3
"""Usage: hung_folder.py FOLDER
Mounts a file system there that answers nothing until this program is ended. It prints `mounted`, and then `asked`
for each request. Run it in a mount namespace that the agent shares."""
import ctypes
import os
import struct
import sys

INIT, INTERRUPT, PARALLEL_DIROPS = 26, 36, 1 << 18

device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
if ctypes.CDLL(None).mount(b"hung", sys.argv[1].encode(), b"fuse", 0, options) != 0:
    sys.exit("cannot mount")
while True:
    _, operation, unique = struct.unpack_from("=IIQ", os.read(device, 1 << 17))
    if operation == INIT:
        body = struct.pack("=IIIIHHI", 7, 25, 0, PARALLEL_DIROPS, 0, 0, 4096)
        os.write(device, struct.pack("=IiQ", 16 + len(body), 0, unique) + body)
    if operation != INTERRUPT:
        print("mounted" if operation == INIT else "asked", flush=True)
