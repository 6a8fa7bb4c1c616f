"""Each setting of the comparison, with its targets."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import libraries
import pairing
from jobs import BFLOAT16, Case, Job
from pairing import Arena, Point, alternate, contenders, ratio, running
from places import DELAY_MS, LINK_BYTES_PER_SECOND, Place, busy_loops
from report import KIB, MIB, at_least, judge, number, points_table, size_text, table, verdict

SIZES = [8, KIB, 64 * KIB, MIB, 16 * MIB, 128 * MIB]
NODE, TCP = Place(2), Place(2, nodes=2)
CLIFF = 1.5  # how much slower than its neighbour a call may be
PEER_WINS = 0.85  # ratios closer to 1 are noise


@dataclass
class Comparison:
    peers: list[str]
    sizes: list[int] | None
    seconds: float
    also: list[str]
    baseline: Path | None
    panels: dict[str, dict[int, Point]] = field(default_factory=dict)  # for the plot

    def jobs(self, place: Place, usual: bool = False) -> AbstractContextManager[list[Job]]:
        return running(place, contenders(place, self.peers, self.also, self.baseline, usual))

    def jobs_alone(self, place: Place) -> AbstractContextManager[list[Job]]:
        return running(place, contenders(place, [], self.also, self.baseline, True))

    def series(self, title: str, jobs: list[Job], sizes: list[int],
               case: Case = Case(0)) -> dict[int, Point]:
        blocks = 1 if case.collective in ("allreduce", "broadcast") else jobs[0].size
        cases = {s: replace(case, count=max(1, s // 4 // blocks)) for s in self.sizes or sizes}
        points = {size: Arena(jobs).measure(each, self.seconds) for size, each in cases.items()}
        points_table(title, points)
        if ratios := [other.ratio for point in points.values() for other in point.others
                      if other.library.label == "baseline"]:
            at_least(title, "the baseline's time over ours", min(ratios), PEER_WINS)
        return points

    def node(self) -> None:
        with self.jobs(NODE) as jobs:
            points = self.panels[str(NODE)] = self.series(str(NODE), jobs, SIZES)
        judge(str(NODE), points, SIZES, 2.2, 1.7)

    def shared(self) -> None:
        title = f"{NODE}, coll_mem_alloc"
        with self.jobs(NODE) as jobs:
            points = self.series(title, jobs, SIZES[2:], Case(0, shared=True))
        judge(title, points, SIZES[2:], 3.0, 2.0)
        at_least(title, "ordinary buffers' time over it",
                 min(point.ordinary or 0 for point in points.values()), 1.0)

    def tcp(self) -> None:
        title = "2 nodes, TCP"
        with self.jobs(TCP) as jobs:
            points = self.panels[title] = self.series(title, jobs, SIZES)
        judge(title, points, SIZES, 1.25, 1.0)

    def shaped(self) -> None:
        title = "3 nodes, 1 Gbit/s"
        with self.jobs(Place(3, nodes=3, shaped=True), usual=True) as jobs:
            points = {size: Arena(jobs).measure(Case(size // 4), self.seconds)
                      for size in self.sizes or [16 * MIB]}
        for point in points.values():  # each link carries 2(p - 1)/p of the buffer
            point.share = (point.share or 0) * 4 / 3
        points_table(f"{title} (the limit: bus bandwidth of one TCP stream)", points)
        if 16 * MIB in points:
            at_least(title, "bus bandwidth over one stream's", points[16 * MIB].share or 0, 0.95)

    def rails(self) -> None:
        for ranks in 2, 4:
            place = Place(ranks, nodes=2, shaped=True, links="eth0,eth1")
            title = f"{place}, two links of 1 Gbit/s"
            with self.jobs(place, usual=True) as jobs:
                points = self.series(title, jobs, [16 * MIB])
                if point := points.get(16 * MIB):
                    at_least(title, "rate over one link's stream", point.share or 0, 1.85)
                judge(title, points, [16 * MIB], lowest=1.0)

    def gathered(self) -> None:
        place, size = Place(8, nodes=2, shaped=True, links="eth0,eth1"), 16 * MIB
        rows = []
        with self.jobs_alone(place) as jobs:
            for name in "allgather", "reduce_scatter":
                seconds = Arena(jobs).measure(Case(size // 4 // 8, name), self.seconds).seconds
                rows.append([name, number(seconds * 1e3),
                             f"{size / 2 / seconds / LINK_BYTES_PER_SECOND:.2f}"])
        table(f"16 MiB, {place}, two links of 1 Gbit/s",
              ["", "ms", "Half the buffer, in links' rates"], rows)

    def delayed(self) -> None:
        place, size = Place(2, nodes=2, shaped=True, links="far"), 64 * MIB
        title = f"2 nodes, 1 Gbit/s, {DELAY_MS} ms each way"
        with self.jobs_alone(place) as jobs:
            points = self.series(title, jobs, [size])
        if size in points:
            at_least(title, "share of the link's rate",
                     size / points[size].seconds / LINK_BYTES_PER_SECOND, 0.9)

    def on_two_cores(self, ranks: int, sizes: list[int], lowest: float) -> None:
        place = Place(ranks, most_cores=2)
        with self.jobs(place) as jobs:
            judge(str(place), self.series(str(place), jobs, sizes), sizes, lowest=lowest)

    def crowded(self) -> None:
        self.on_two_cores(4, [8, MIB, 16 * MIB], 1.7)

    def three(self) -> None:
        self.on_two_cores(3, [4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB], 1.2)

    def busy(self) -> None:
        for place in Place(4, most_cores=2), NODE:
            title = f"{place}, beside busy loops"
            with self.jobs(place, usual=True) as jobs, busy_loops(place):
                racers = [job for job in jobs if job.library.name != "limit"]
                judge(title, self.series(title, racers, [8]), [8], lowest=1.0)

    def collectives(self) -> None:
        large = {"broadcast": (SIZES[4:], 1.1), "allgather": (SIZES[3:], 1.4),
                 "alltoall": (SIZES[3:], 1.4)}
        with self.jobs(NODE, usual=True) as jobs:
            for name in "broadcast", "allgather", "reduce_scatter", "alltoall":
                title = f"{name}, {NODE}"
                points = self.series(title, jobs, SIZES, Case(0, name))
                judge(title, points, SIZES, 1.2)
                if name in large:
                    judge(title, points, large[name][0], lowest=large[name][1])
            for name in "allgather", "alltoall":
                title = f"{name}, {NODE}, coll_mem_alloc"
                points = self.series(title, jobs, SIZES[3:], Case(0, name, shared=True))
                judge(title, points, SIZES[3:], lowest=2.0)

    def uneven(self) -> None:
        with running(NODE, contenders(NODE, [key for key in self.peers if key != "gloo"],
                                      self.also, None, True)) as jobs:
            for name in "allgatherv", "reduce_scatterv", "alltoallv":
                title = f"{name}, {NODE}"
                judge(title, self.series(title, jobs, SIZES, Case(0, name)), SIZES, 1.0, PEER_WINS)

    def split(self) -> None:
        rows = []
        for place in TCP, Place(4, nodes=2):
            with running(place, [libraries.libcoll(place)]) as (job,):
                entries = [(job, Case(0, "split")), (job, Case(2, "allgather"))]
                splits, gathers = alternate(entries, self.seconds).values()
            cost = ratio(splits, gathers)
            rows.append([str(place), number(median(splits) * 1e6), f"{cost:.2f}"])
            verdict(f"Split, {place}", "at most 3 small allgathers", f"{cost:.2f}", cost <= 3)
        table("A split", ["", "µs", "Over an allgather of 8 B"], rows)

    def bfloat16(self) -> None:
        sizes, rows = self.sizes or SIZES, []
        for place in NODE, TCP:
            with running(place, [libraries.libcoll(place)]) as (job,):
                pairs = [[(job, Case(size // 4)), (job, Case(size // 4, dtype=BFLOAT16))]
                         for size in sizes]
                ratios = [ratio(*alternate(pair, self.seconds / 3).values()) for pair in pairs]
            rows.append([str(place), *(f"{found:.2f}" for found in ratios)])
            at_least(f"bfloat16, {place}", "float32's time over it", min(ratios), 1.0)
        table("float32's time over bfloat16's",
              ["Elements", *(f"{size // 4:,}" for size in sizes)], rows)

    def reproducible(self) -> None:
        sizes, rows = self.sizes or SIZES[:5], []
        for place in NODE, Place(5), TCP, Place(3, nodes=3), Place(6, nodes=3):
            ours = libraries.libcoll(place)
            fixed = ours.having("reproducible", {"COLL_REPRODUCIBLE": "1"})
            with running(place, [ours, fixed]) as jobs:
                points = [Arena(jobs).measure(Case(size // 4), self.seconds / 4) for size in sizes]
            rows.append([str(place), *(f"{point.others[0].ratio:.2f}" for point in points)])
        table("Time with COLL_REPRODUCIBLE=1 over without", ["", *map(size_text, sizes)], rows)

    def init(self) -> None:
        wanted = [libraries.libcoll(NODE), libraries.libcoll_over_pmix(NODE),
                  *libraries.baseline(NODE, self.baseline)]
        wanted += [library for key in self.peers if key != "gloo"
                   for library in libraries.peer(key, NODE)[:1]]
        times: dict[str, list[float]] = {}
        for library in wanted * 5:
            if job := pairing.start(library, NODE):
                times.setdefault(str(job), []).append(job.init_time * 1e3)
                job.stop()
        found = {name: median(each) for name, each in times.items()}
        table(f"Init to first result, {NODE}", ["", "ms"],
              ([name, number(ms)] for name, ms in found.items()))
        ours = max(ms for name, ms in found.items() if name.startswith("libcoll"))
        if theirs := {name: ms for name, ms in found.items() if not name.startswith("libcoll")}:
            at_least("Init to first result", "fastest MPI over ours", min(theirs.values()) / ours,
                     1.0, theirs)

    def memory(self) -> None:
        sizes, rows = self.sizes or SIZES, []
        for place, library in [(place, library) for place in (NODE, TCP) for library in
                               (libraries.libcoll(place),
                                *libraries.baseline(place, self.baseline))]:
            with running(place, [library]) as (job,):
                kept, allocations = [], []
                for size in sizes:
                    for _ in range(2):  # the first is the warm-up
                        job.run(Case(size // 4), 0, max(3, min(1000, 64 * MIB // size)))
                    allocations.append(job.allocations)
                    kept.append(job.release() / MIB)
            pools = ", with UCX's" if place.nodes > 1 else ""
            if library.label == "baseline":
                rows.append([f"{place}: the baseline's MiB", *(f"{mib:.2f}" for mib in kept)])
                continue
            rows += [[f"{place}: MiB for each rank{pools}", *(f"{mib:.2f}" for mib in kept)],
                     [f"{place}: allocations once warm", *map(str, allocations)]]
            if place == NODE:
                verdict(f"Memory, {place}", "at most 8 MiB", f"{max(kept):.2f} MiB", max(kept) <= 8)
            verdict(f"Memory, {place}", "no allocation once warm", str(sum(allocations)),
                    not any(allocations))
        table("Memory of the library", ["", *map(size_text, sizes)], rows)

    def scaling(self) -> None:
        counts, rows = [4, 8, 16, 40], []
        for nodes, where in (1, "in a node"), (4, "on 4 nodes"):
            times, kept = [], []
            for place in (Place(ranks, nodes) for ranks in counts):
                with running(place, [libraries.libcoll(place)]) as (job,):
                    for size in SIZES[:4] + [4 * MIB]:
                        job.run(Case(size // 4), 1, 1)
                    times.append(job.init_time * 1e3)
                    kept.append(job.release() / MIB)
            rows += [[f"Init {where}, ms", *map(number, times)],
                     [f"MiB for each rank {where}", *(f"{mib:.2f}" for mib in kept)]]
            for what, found in ("init time", times), ("rank memory", kept):
                growth = found[-1] / found[0]
                verdict(f"4 to 40 ranks {where}", f"{what} grows no faster than the ranks",
                        f"{growth:.1f} times", growth <= counts[-1] / counts[0])
        table("Growth with the ranks", ["Ranks", *map(str, counts)], rows)

    def sweep(self) -> None:
        fine = [8 << 2 * step for step in range(4)] + \
               [size << step for step in range(11, 24, 2) for size in (1, 3)]
        for place in NODE, Place(3), Place(5), Place(8):
            sizes = self.sizes or (fine if place == NODE else [8 << 3 * step for step in range(8)])
            with self.jobs(place, usual=True) as jobs:
                self.sweep_place(Arena(jobs), sizes)

    def sweep_place(self, arena: Arena, sizes: list[int]) -> None:
        rows, cliffs, place = [], [], arena.ours.place
        for before, size in zip(sizes[:1] + sizes, sizes):
            case = Case(size // 4)
            forms = [case, Case(case.count - 1), replace(case, in_place=True), Case(before // 4)]
            front = pairing.screen(arena.peers, case)[0][:2]
            entries = [(arena.ours, form) for form in forms] + [(job, case) for job in front]
            times = alternate([*dict.fromkeys(entries)], self.seconds / 4)
            plain, odd, in_place, smaller = (times[arena.ours, form] for form in forms)
            # A cliff goes either way: more time for each byte, or less time in all.
            growth = ratio(plain, smaller)
            slower = [ratio(odd, plain), ratio(in_place, plain), growth * before / size, 1 / growth]
            peers = [ratio(times[job, case], plain) for job in front if job.alive]
            cliff = max(slower) > CLIFF or min(peers, default=1) < PEER_WINS
            cliffs += [size_text(size)] * cliff
            rows.append([size_text(size), number(median(plain) * 1e6),
                         f"{min(peers):.2f}" if peers else "",
                         *(f"{found:.2f}" for found in slower[:3]), "**cliff**" * cliff])
        table(f"Sweep, {place}", ["", "libcoll, µs", "Fastest peer over ours", "Odd count",
                                  "In place", "Time per byte over the row above", ""], rows)
        verdict(f"Sweep, {place}", "no cliff", ", ".join(cliffs) or "none", not cliffs,
                {job.library.name for job in arena.peers if job.alive})


SETTINGS = ["node", "shared", "tcp", "shaped", "rails", "gathered", "delayed", "crowded", "three",
            "busy", "collectives", "uneven", "split", "bfloat16", "reproducible", "init", "memory",
            "scaling", "sweep"]
