"""on_python.py LIBRARY [thread]: scenes that need only the standard library."""
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from scenes import announce, held


def données(scene):
    announce(scene)
    while held(scene): time.sleep(0.05)  # noqa: E701 @latin @forked


def 读取(scene):
    announce(scene)
    while held(scene): time.sleep(0.05)  # noqa: E701 @wide


def 𠮷(scene):
    announce(scene)
    while held(scene): time.sleep(0.05)  # noqa: E701 @astral


class Batches:
    def __init__(self, last):
        if last:
            list(self.generate())  # @constructor

    def generate(self):
        announce("generator")
        yield list(
            iter(lambda: held("generator"), False),  # @inner
        )


def synchronize(scene):
    announce(scene)
    ctypes.CDLL(sys.argv[1]).synchronize(scene.encode())  # @gpu @thread @pool


def join_thread():
    thread = threading.Thread(target=synchronize, args=["thread"])
    thread.start()
    thread.join()


def far_down():
    """A line table with long jumps, forwards and back."""
    source = "def jump():\n for _ in 0, 1:\n  if _: données('far')" + "\n" * 3000 + "  _ = 0\n"
    exec(compile(source, "far.py", "exec"), globals())
    globals()["jump"]()


def hold_gil():
    announce("gil")
    ctypes.PyDLL(None).pause()  # @gil


def lock_twice():
    lock = threading.Lock()
    lock.acquire()
    announce("lock")
    lock.acquire()  # @lock


def main():
    données("latin")
    读取("wide")
    𠮷("astral")
    for count in range(100, -1, -1):  # often enough for the interpreter to specialise the call
        Batches(count == 0)
    far_down()
    synchronize("gpu")
    join_thread()
    ThreadPoolExecutor().submit(synchronize, "pool").result()
    if os.fork() == 0:
        données("forked")
        os._exit(0)
    announce("subprocess")
    script = "until [ -e $SCENES/subprocess.go ]; do sleep 0.1; done"
    subprocess.run(["sh", "-c", script], timeout=1000)  # @subprocess
    sys.path.append(os.environ["SCENES"])
    with open(os.environ["SCENES"] + "/slow_é.py", "w") as module:
        module.write("import __main__\n__main__.读取('import')\n")
    __import__("slow_é")
    signal.signal(signal.SIGUSR1, lambda *_: None)
    hold_gil()
    lock_twice()


join_thread() if sys.argv[2:] else main()
