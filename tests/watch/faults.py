"""What the guilty rank of a program does, by its arguments: FAULT RANK [SECONDS].

Tests find the guilty line by the comment at its end.
"""
import os
import signal
import sys
import threading
import time

fault, guilty = sys.argv[1], int(sys.argv[2]) == int(os.environ["RANK"])
seconds = float(sys.argv[3]) if len(sys.argv) > 3 else 1000


def save(length):
    with open("model.ckpt", "wb", buffering=0) as file:
        for _ in range(int(length * 5)):
            file.write(bytes(1000))
            time.sleep(0.2)


def arrive():
    if guilty and fault == "late":
        time.sleep(seconds)  # late
    if guilty and fault == "leave":
        sys.exit(0)


def strikes(step):
    return guilty and (step == 2 or fault == "straggle" or (step == 4 and fault == "sleep"))


def fetch_batch():
    if fault in ("sleep", "chain", "straggle"):
        time.sleep(seconds)  # sleep
    elif fault == "lock":
        lock = threading.Lock()
        lock.acquire()
        lock.acquire()  # lock
    elif fault == "loop":
        while sum(range(1000)): pass  # noqa: E701  # loop
    elif fault == "stop":
        os.kill(os.getpid(), signal.SIGSTOP)  # stop
    elif fault == "disk":
        os.mkdir("frozen/folder")  # disk
    elif fault == "save":
        save(seconds)
    elif fault == "log":
        with open("train.log", "w", buffering=1) as log:
            while log.write("retrying\n"): time.sleep(0.2)  # noqa: E701  # log
    elif fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
