"""Times libraries in short alternating rounds, so that ratios hold when the machine drifts."""

import contextlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Iterator

import libraries
from jobs import Case, Job
from libraries import Library
from places import Failure, Place, cluster

Entry = tuple[Job, Case]
Times = dict[Entry, list[float]]

FEWEST_ROUNDS = 7
MOST_STOLEN = 0.05
CONTENDS = 1.6  # a setting within this factor of the best may still win, and runs in every round
HUGE = 1 << 26  # bytes from which the buffers of all settings might not fit in memory together
FLAG = Case(0, "barrier")

notes: list[str] = []
versions: dict[str, str] = {}


def note(text: str) -> None:
    print(f"compare: {text}", file=sys.stderr)
    notes.append(text)


def start(library: Library, place: Place) -> Job | None:
    """A peer's failure is noted, and libcoll's is raised."""
    try:
        job = Job(library, place)
    except Failure as failure:
        if library.name in ("libcoll", "limit"):
            raise
        note(f"left out: {failure}")
        return None
    if job.version:
        versions[library.name] = job.version
    return job


@contextlib.contextmanager
def running(place: Place, wanted: list[Library]) -> Iterator[list[Job]]:
    jobs: list[Job] = []

    def add(library: Library) -> None:
        if job := start(library, place):
            jobs.append(job)

    with cluster(place):
        try:
            with ThreadPoolExecutor(2 if place.crowded else 6) as pool:
                list(pool.map(add, wanted))
            yield sorted(jobs, key=lambda job: wanted.index(job.library))
        finally:
            with ThreadPoolExecutor(len(wanted)) as pool:
                list(pool.map(Job.stop, jobs))


def run_round(times: Times, entries: list[Entry]) -> None:
    for job, case in entries:
        try:
            if job.alive:
                times.setdefault((job, case), []).append(job.round(case))
        except Failure as failure:
            if job.library.name in ("libcoll", "limit"):
                raise
            note(f"left out from here on: {failure}")
            job.stop(patience=0)


def stolen_seconds() -> float:
    return int(Path("/proc/stat").read_text().split(maxsplit=9)[8]) / os.sysconf("SC_CLK_TCK")


def alternate(entries: list[Entry], seconds: float, laggards: list[Entry] | None = None) -> Times:
    """Laggards take part only in the first rounds. The times of one round have the same index."""
    for _ in range(3):
        times: Times = {}
        began, stolen, done = time.monotonic(), stolen_seconds(), 0
        while done < FEWEST_ROUNDS or time.monotonic() < began + seconds:
            order = entries + (laggards or []) * (done < 3)
            run_round(times, order[::-1] if done % 2 else order)
            done += 1
        if stolen_seconds() - stolen < 0.02 + MOST_STOLEN * (time.monotonic() - began):
            break
    else:
        note(f"over {MOST_STOLEN:.0%} of a core was stolen in three tries of {entries[0][1]}")
    return {entry: found for entry, found in times.items() if entry[0].alive}


def ratio(theirs: list[float], ours: list[float]) -> float:
    return median(a / b for a, b in zip(theirs, ours))


def screen(peers: list[Job], case: Case) -> tuple[list[Job], list[Job]]:
    """Tries every setting. Returns those that may be fastest, and the best of each other peer."""
    entries = [(job, case) for job in peers
               if case.collective == "allreduce" or not job.library.allreduce_only]
    times: Times = {}
    for entry in entries:
        run_round(times, [entry])
        if case.bytes * entry[0].size >= HUGE and entry[0].alive:
            entry[0].release()
    for _ in range(2):
        run_round(times, [entry for entry, found in times.items() if min(found) < 0.02])
    scores = {job: median(found) for (job, _), found in times.items() if job.alive}
    ranked = sorted(scores, key=lambda job: scores[job])
    front = [job for job in ranked[:4] if scores[job] < CONTENDS * scores[ranked[0]]]
    best = {job.library.name: job for job in reversed(ranked)}
    return front, [job for job in best.values() if job not in front]


@dataclass
class Rival:
    library: Library
    seconds: float
    ratio: float  # its time over libcoll's


@dataclass
class Point:
    seconds: float
    rivals: dict[str, Rival]  # each peer under its best settings
    others: list[Rival]  # libcoll under other settings
    ordinary: float | None  # with coll_mem_alloc: libcoll's time without it, over this one
    share: float | None  # the limit's time over libcoll's
    flag: float | None  # seconds for a flag exchange, which shows the machine's state

    @property
    def fastest(self) -> Rival:
        if not self.rivals:
            raise Failure("no peer ran")
        return min(self.rivals.values(), key=lambda rival: rival.ratio)


class Arena:
    """libcoll first, then any of: libcoll under other settings, the limit, and peers."""

    def __init__(self, jobs: list[Job]) -> None:
        self.ours, *self.others = (job for job in jobs if job.library.name == "libcoll")
        self.limits = [job for job in jobs if job.library.name == "limit"]
        self.peers = [job for job in jobs if job.library.name not in ("libcoll", "limit")]
        self.jobs = jobs

    def bounds(self, case: Case) -> list[list[Entry]]:
        """What a call cannot do without, each in all the ways that might be fastest."""
        if not self.limits:
            return []
        if self.ours.place.shaped:
            return [[(self.limits[0], Case(case.count, "broadcast"))]]
        copies = [(job, Case(case.count, shared=True)) for job in self.limits]
        return [[(self.limits[0], FLAG)], *[copies] * (case.collective == "allreduce")]

    def measure(self, case: Case, seconds: float) -> Point:
        front, rest = screen(self.peers, case)
        bounds = self.bounds(case)
        twin = [(self.ours, replace(case, shared=False))] * case.shared
        times = alternate([(job, case) for job in (self.ours, *self.others, *front)] + twin
                          + sum(bounds, []), seconds, [(job, case) for job in rest])
        ours = times[self.ours, case]
        found = {job: Rival(job.library, median(theirs), ratio(theirs, ours))
                 for (job, each), theirs in times.items() if each == case}
        peers = sorted((found[job] for job in self.peers if job in found), key=lambda r: -r.ratio)
        shares = [min(ratio(times[way], ours) for way in ways) for ways in bounds
                  if case.collective == "allreduce"]
        flags = [median(times[ways[0]]) for ways in bounds if ways[0][1] == FLAG]
        if case.bytes * self.ours.size >= HUGE // 4:
            self.release()
        return Point(median(ours), {rival.library.name: rival for rival in peers},
                     [found[job] for job in self.others],
                     ratio(times[twin[0]], ours) if twin else None, max(shares, default=None),
                     max(flags, default=None))

    def release(self) -> None:
        for job in self.jobs:
            if job.alive:
                job.release()


def contenders(place: Place, peers: list[str], also: list[str], baseline: Path | None,
               usual: bool) -> list[Library]:
    """With `usual`, only settings that leave the choice of algorithm to the peer."""
    ours = libraries.libcoll(place)
    has_limit = place.shaped or (place.ranks == 2 and not place.crowded)
    return [ours, *(ours.having(text, libraries.words(text)) for text in also),
            *libraries.baseline(place, baseline), *libraries.limits(place) * has_limit,
            *(library for key in peers for library in libraries.peer(key, place)
              if not (usual and library.allreduce_only))]
