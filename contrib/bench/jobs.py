"""The running ranks of one library, which sleep until they are asked for a round."""

import contextlib
import json
import os
import select
import signal
import socket
import struct
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from libraries import Library
from places import Failure, Place

PATIENCE = 90  # seconds
FLOAT32, BFLOAT16 = 6, 5
FOREIGN = ("SLURM_", "PMI", "OMPI_", "PRTE_", "I_MPI_", "MPIR_", "FI_", "UCX_", "UCC_", "COLL_",
           "TORCHELASTIC_")


@dataclass(frozen=True)
class Case:
    count: int  # for each block
    collective: str = "allreduce"
    dtype: int = FLOAT32
    in_place: bool = False
    shared: bool = False

    @property
    def bytes(self) -> int:
        return self.count * (2 if self.dtype == BFLOAT16 else 4)


class Job:
    def __init__(self, library: Library, place: Place) -> None:
        self.library, self.place = library, place
        self.size = 2 if library.name == "limit" else place.ranks
        self.folder = tempfile.TemporaryDirectory()
        self.log = Path(self.folder.name, "log")
        self.processes: list[subprocess.Popen[bytes]] = []
        self.ranks: list[socket.socket] = []
        self.pids: list[int] = []
        self.calls: dict[Case, int] = {}  # in a round
        self.allocations = 0  # in the last round
        self.alive = True
        with contextlib.ExitStack() as undo:
            undo.callback(self.stop, patience=0)
            try:
                self.start()
            except OSError as error:
                raise self.failure(str(error)) from error
            undo.pop_all()

    def __str__(self) -> str:
        return f"{self.library.name} ({self.library.label})"

    def failure(self, what: str) -> Failure:
        output = " ".join(self.log.read_text(errors="replace").split())[-600:]
        return Failure(f"{self}, {self.place}: {what}. {output}")

    def start(self) -> None:
        env = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
        env |= self.library.settings | {"BENCH_SOCKET": f"{self.folder.name}/socket",
                                        "BENCH_CPUS": ",".join(map(str, self.place.cpus))}
        with self.log.open("w") as log, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(env["BENCH_SOCKET"])
            listener.listen(self.size)
            for command in self.library.commands():
                # No new session: the scheduler would share the cores between sessions first.
                self.processes.append(subprocess.Popen(
                    command, env=env, cwd=self.folder.name, stdin=subprocess.DEVNULL, stdout=log,
                    stderr=log, process_group=0))
            deadline = time.monotonic() + PATIENCE
            while len(self.ranks) < self.size:
                if select.select([listener], [], [], 0.2)[0]:
                    self.ranks.append(rank := listener.accept()[0])
                    rank.settimeout(PATIENCE)
                    credentials = rank.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                    self.pids.append(struct.unpack("3i", credentials)[0])
                elif time.monotonic() > deadline or any(p.poll() for p in self.processes):
                    raise self.failure("did not start")
        self.greet()

    def greet(self) -> None:
        hellos = [self.read_line(rank).split(" ", 3) for rank in self.ranks]
        if sorted(int(hello[0]) for hello in hellos) != list(range(self.size)):
            raise self.failure("the ranks did not form one world")
        if self.library.must_load not in Path(f"/proc/{self.pids[0]}/maps").read_text():
            raise self.failure(f"{self.library.must_load} is not in use")
        networks = {os.readlink(f"/proc/{pid}/ns/net") for pid in self.pids}
        if len(networks) != min(self.size, self.place.nodes):
            raise self.failure(f"the ranks are on {len(networks)} nodes")
        self.cpus = [self.place.cpus[int(hello[0])] for hello in hellos]
        self.version = " ".join(hellos[0][3].split())
        # From the last rank's start, so that the launcher's own pace does not count.
        self.init_time = max(float(h[2]) for h in hellos) - max(float(h[1]) for h in hellos)

    def read_line(self, rank: socket.socket) -> str:
        line = b""
        while not line.endswith(b"\n"):
            if not (more := rank.recv(1 << 16)):
                raise self.failure("a rank ended")
            line += more
        return line.decode()

    def ask(self, command: str) -> list[Any]:
        try:
            for rank in self.ranks:
                rank.sendall(f"{command}\n".encode())
            return [json.loads(self.read_line(rank)) for rank in self.ranks]
        except OSError as error:
            raise self.failure(f"{command}: {error}") from error

    def verify(self, case: Case, calls: int, replies: list[Any]) -> None:
        if [reply["cpu"] for reply in replies] != self.cpus:
            raise self.failure("a rank left its core")
        if self.library.name == "limit":
            return
        if wrong := sum(reply["wrong"] for reply in replies):
            raise self.failure(f"{wrong} wrong elements in {case}")
        payload, over_tcp = case.bytes * calls, sum(reply["tcp_bytes"] for reply in replies)
        if self.place.nodes > 1 and over_tcp < payload * 0.9:
            raise self.failure(f"TCP carried only {over_tcp} of {payload} bytes")
        if self.place.nodes == 1 and self.library.name != "Gloo" and over_tcp > payload / 2 + 4096:
            raise self.failure(f"TCP carried {over_tcp} bytes inside a node")

    def run(self, case: Case, warmups: int, calls: int) -> float:
        """Seconds for each call, from the first rank's start to the last rank's end."""
        if self.library.name == "Gloo":
            case = replace(case, in_place=case.collective == "allreduce")
        replies = self.ask(f"run {case.collective} {case.dtype} {case.count} {case.in_place:d} "
                           f"{case.shared:d} {warmups} {calls}")
        self.verify(case, warmups + calls, replies)
        self.allocations = max(reply["allocations"] for reply in replies)
        spans = [max(end for _, end in ranks) - min(start for start, _ in ranks)
                 for ranks in zip(*(reply["timed"] for reply in replies))]
        return float(sum(spans) / calls)

    def round(self, case: Case) -> float:
        """Runs for a few milliseconds, or for one call if that takes longer."""
        length = 0.012 if self.place.crowded else 0.003
        if case not in self.calls:
            each = self.run(case, 1, 1)
            if each > 0.02:
                self.calls[case] = 1
                return each
            if each < length / 30:
                each = self.run(case, 30, 30)
            self.calls[case] = max(1, min(20000, int(length / each)))
        calls = self.calls[case]
        # The others have emptied the caches, which matters if the buffers fit there.
        return self.run(case, (calls + 3) // 4 if calls > 1 or case.bytes < 1 << 24 else 0, calls)

    def release(self) -> int:
        """Frees the buffers, and returns the mean bytes gained by a rank since before init."""
        self.calls.clear()
        return int(sum(reply["memory"] for reply in self.ask("release")) / self.size)

    def hang_up(self) -> None:
        for rank in self.ranks:
            rank.close()

    def stop(self, patience: float = 5) -> None:
        if not self.alive:
            return
        self.alive = False
        self.hang_up()
        for process in self.processes:
            # A launcher ends its ranks on SIGTERM.
            for ending in signal.SIGTERM, signal.SIGKILL:
                try:
                    process.wait(patience)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, ending)
                    patience = 3
            process.wait()
        self.folder.cleanup()
