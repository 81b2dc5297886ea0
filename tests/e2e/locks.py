"""locks.py KIND ROLE [RANGE]: takes a lock on the file `locked`, for locks.bats.

KIND is flock, posix, ofd or sqlite; in capitals the lock is shared, or the database is read.
ROLE is one of:
  hold   takes it, lets go once `let-go` exists, and ends once `end` does
  block  waits for it in the kernel
  poll   tries for it again and again, with the file open all along
  try    tries once, and ends once `end` exists
Each writes `got.ID` when it has the lock, and `try` writes `refused.ID` otherwise. RANGE is one byte's offset.
"""

import fcntl
import os
import sqlite3
import struct
import sys
import time

kind, role = sys.argv[1].lower(), sys.argv[2]
shared = sys.argv[1].isupper()
start, length = (int(sys.argv[3]), 1) if len(sys.argv) > 3 else (0, 0)


def note(what):
    open(f"{what}.{os.environ['NIGH_JOB_ID']}", "w").close()


def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.05)


def lock(file, blocks):
    if kind == "flock":
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if blocks else fcntl.LOCK_NB))
        return
    commands = {"posix": (fcntl.F_SETLK, fcntl.F_SETLKW), "ofd": (fcntl.F_OFD_SETLK, fcntl.F_OFD_SETLKW)}
    terms = struct.pack("hhqqi4x", fcntl.F_RDLCK if shared else fcntl.F_WRLCK, os.SEEK_SET, start, length, 0)
    fcntl.fcntl(file, commands[kind][blocks], terms)


def take():
    if kind == "sqlite":
        database = sqlite3.connect("locked", timeout=600, isolation_level=None)
        database.execute("BEGIN")
        database.execute("SELECT * FROM marks" if shared else "INSERT INTO marks VALUES (1)").fetchall()
        if role != "hold":
            database.execute("COMMIT")
        return database
    file = open("locked", "a+")
    while True:
        try:
            lock(file, role in ("hold", "block"))
            return file
        except BlockingIOError:
            if role == "try":
                note("refused")
                await_file("end")
                sys.exit()
            time.sleep(0.05)


held = take()
note("got")
if role == "hold":
    await_file("let-go")
    held.close()
    await_file("end")
