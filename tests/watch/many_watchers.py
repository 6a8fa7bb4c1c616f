"""many_watchers.py DDP_WATCH TASKS GUILTY: plays that many watchers to a real hub, on loopback."""
import os
import resource
import selectors
import socket
import subprocess
import sys
import time

TOKEN = "0" * 32
SAMPLE, LOOKED, PONG = 0, 1, 2
names = open(os.path.dirname(__file__) + "/../../spank/step/bulletin.h").read().split()
KINDS = [name.rstrip(",") for name in names if name.startswith("BULLETIN_") and name[-1] == ","]
PING, GLANCE, LOOK, END = (KINDS.index(f"BULLETIN_{x}") for x in ("PING", "GLANCE", "LOOK", "END"))
tasks, guilty = int(sys.argv[2]), int(sys.argv[3])


def record(*fields):
    return "".join(f"{field}\t" for field in fields)


def send(connection, *fields):
    connection.sendall(record(*fields).encode() + b"\n")


def send_sample(connection, rank):
    age, waits = int((time.time() - start) * 1000), int(rank != guilty)
    place = "main (train.py:9)" if waits else "nap (train.py:3)"
    send(connection, SAMPLE, 0, "", rank, 1, 2, waits, 1, age * waits, 2**32 - 1, age, age, 0, 0,
         "", 5 * waits, place, "recv" * waits, place, *[""] * 6)


resource.setrlimit(resource.RLIMIT_NOFILE, (tasks + 100, tasks + 100))
listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
listener.setblocking(False)
orders = record(TOKEN, 0, 0, 5, 0, 0, "", "", listener.fileno(), 0, 0,
                "", 0, 0, 0, 0, "", "1.0", 0, 0)
hub = subprocess.Popen([sys.argv[1], "hub"], env={"DDP_WATCH_ORDERS": orders},
                       pass_fds=[listener.fileno()])
start, selector = time.time(), selectors.DefaultSelector()
for rank in range(tasks):
    connection = socket.create_connection(listener.getsockname())
    send(connection, TOKEN, 0, rank, tasks, f"n{rank // 8}")
    send_sample(connection, rank)
    selector.register(connection, selectors.EVENT_READ, rank)
kind = None
while kind != END and time.time() < start + 60:
    for key, _ in selector.select(1):
        for line in key.fileobj.recv(9999).splitlines():
            kind, number = map(int, line.split()[:2])
            if kind == PING:
                send(key.fileobj, PONG, 0, "")
            if kind in (GLANCE, LOOK):
                send_sample(key.fileobj, key.data)
                send(key.fileobj, LOOKED, number, "")
hub.kill()
