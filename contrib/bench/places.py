"""Where ranks run: on this machine, or on the nodes of a minicluster."""

import contextlib
import functools
import os
import shlex
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("BUILD", HERE / "../../build")).resolve()
MINICLUSTER = str(HERE.parent / "minicluster/minicluster")
SHAPE_LINK = "tc qdisc add dev {} root tbf rate 1gbit burst 256k latency 20ms"
LINK_BYTES_PER_SECOND = 1e9 / 8
DELAY_MS = 2  # each way
SECOND_LINK = "minicluster link second eth1 10.88.0.$((MINICLUSTER_INDEX + 1))/24"
# The login host makes both ends, and leaves them with the cluster's init for the nodes to take.
DELAYED_LINK = f"""if ((MINICLUSTER_INDEX == 0)); then
    nsenter -t 1 -n {shlex.quote(str(BUILD))}/bench/worker-relay far1 far2 {DELAY_MS}
else
    nsenter -t 1 -n ip link set far$MINICLUSTER_INDEX netns $BASHPID
    ip link set far$MINICLUSTER_INDEX name far mtu 32000 up
    ip address add 10.66.0.$MINICLUSTER_INDEX/24 dev far
fi"""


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
    links: str = "eth0"  # or "eth0,eth1", or the delayed "far"

    @property
    def hooks(self) -> list[str]:
        made = {"eth1": SECOND_LINK, "far": DELAYED_LINK}
        names = self.links.split(",")
        shapes = [f"((MINICLUSTER_INDEX == 0)) || {SHAPE_LINK.format(name)}" for name in names]
        return [made[name] for name in names if name in made] + shapes * self.shaped

    @property
    def cpus(self) -> list[int]:
        usable = cores()[:self.most_cores]
        return [usable[rank % len(usable)] for rank in range(self.ranks)]

    @property
    def crowded(self) -> bool:
        return len(set(self.cpus)) < self.ranks

    @property
    def master(self) -> str:
        if self.links == "far":
            return "10.66.0.1"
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
                   folder, "--plugin", "none", *(f"--hook={hook}" for hook in place.hooks),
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
