"""Where ranks run: on this machine, or on the nodes of a minicluster."""

import contextlib
import functools
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("BUILD", HERE / "../../build")).resolve()
MINICLUSTER = str(HERE.parent / "minicluster/minicluster")
SHAPE_LINK = "tc qdisc add dev eth0 root tbf rate 1gbit burst 256k latency 20ms"


class Failure(Exception):
    """A library or a cluster did not start, did not answer, or gave a result that cannot count."""


@functools.cache
def cores() -> list[int]:
    """One usable CPU of each physical core."""
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    usable = sorted(os.sched_getaffinity(0), reverse=True)
    return sorted({Path(siblings.format(cpu)).read_text(): cpu for cpu in usable}.values())


@dataclass(frozen=True)
class Place:
    ranks: int
    nodes: int = 1
    shaped: bool = False
    most_cores: int | None = None

    @property
    def cpus(self) -> list[int]:
        usable = cores()[:self.most_cores]
        return [usable[rank % len(usable)] for rank in range(self.ranks)]

    @property
    def crowded(self) -> bool:
        return len(set(self.cpus)) < self.ranks

    @property
    def master(self) -> str:
        return "10.77.0.1" if self.nodes > 1 else "127.0.0.1"

    @property
    def hosts(self) -> str:
        """As mpirun takes them."""
        return ",".join(f"n{node + 1}:{self.ranks // self.nodes}" for node in range(self.nodes))

    def enter(self, rank: int) -> list[str]:
        """What goes before a command that is to run on this rank's node."""
        node = rank * self.nodes // self.ranks
        return [MINICLUSTER, "exec", f"n{node + 1}"] if self.nodes > 1 else []

    def __str__(self) -> str:
        where = "in a node" if self.nodes == 1 else f"on {self.nodes} nodes"
        return f"{self.ranks} ranks {where}" + self.crowded * f" on {len(set(self.cpus))} cores"


@contextlib.contextmanager
def busy_loops(place: Place) -> Iterator[None]:
    """A process that only computes on each of the place's cores, as a data loader does."""
    with contextlib.ExitStack() as stack:
        for cpu in set(place.cpus):
            loop = stack.enter_context(subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", "taskset", "-c", str(cpu), "sh", "-c",
                 "while :; do :; done"]))
            stack.callback(loop.kill)
        yield


@contextlib.contextmanager
def cluster(place: Place) -> Iterator[None]:
    """Provides the place's nodes, if it has several."""
    if place.nodes == 1:
        yield
        return
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        command = ["setpriv", "--pdeathsig", "TERM", MINICLUSTER, f"-N{place.nodes}", "--dir",
                   folder, "--plugin", "none", *place.shaped * ["--hook", SHAPE_LINK],
                   "sleep", "infinity"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process:
            try:
                while not Path(folder, "pid").exists():
                    if process.poll() is not None:
                        log.seek(0)
                        raise Failure(log.read().strip())
                    time.sleep(0.05)
                os.environ["MINICLUSTER_DIR"] = folder
                yield
            finally:
                process.terminate()
