"""Each library, how it starts, and the settings among which its best is found at each size."""

import os
import socket
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Callable

from places import BUILD, HERE, Place

CONDA = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "slurm-ddp")
WORKER = str(BUILD / "bench/worker")
REMOTE_SHELL = str(HERE / "remote-shell")

Command = list[str]
Settings = dict[str, str]


@dataclass(frozen=True)
class Library:
    name: str
    commands: Callable[[], list[Command]]
    label: str = "default"
    settings: Settings = field(default_factory=dict)
    allreduce_only: bool = False  # the settings choose its algorithm
    must_load: str = ""  # part of a file name that shows that the settings took effect

    def having(self, label: str, settings: Settings, allreduce_only: bool = False) -> "Library":
        label = label if self.label == "default" else f"{self.label}, {label}"
        return replace(self, label=label, settings=self.settings | settings,
                       allreduce_only=allreduce_only)


def words(text: str) -> Settings:
    return dict(word.split("=", 1) for word in text.split())


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


def each_rank(place: Place, program: Command) -> list[Command]:
    meeting = [f"WORLD_SIZE={place.ranks}", f"MASTER_ADDR={place.master}",
               f"MASTER_PORT={(port := free_port())}", f"COLL_PORT={port}"]
    return [[*place.enter(rank), "env", f"RANK={rank}", *meeting, *program]
            for rank in range(place.ranks)]


def open_mpirun(place: Place, mpirun: str, worker: str) -> list[Command]:
    hosts = ["--host", place.hosts] if place.nodes > 1 else []
    binding = "none" if place.crowded or place.nodes > 1 else "core"
    return [[*place.enter(0), mpirun, "--allow-run-as-root", "--oversubscribe", "--bind-to",
             binding, "-n", str(place.ranks), *hosts, f"{WORKER}-{worker}"]]


def hydra(place: Place, mpiexec: str, worker: str) -> list[Command]:
    # Intel's ignores the counts in the list of hosts.
    remote = ["-hosts", place.hosts, "-ppn", str(place.ranks // place.nodes), "-launcher", "ssh",
              "-launcher-exec", REMOTE_SHELL]
    return [[*place.enter(0), mpiexec, *(remote if place.nodes > 1 else ["-launcher", "fork"]),
             "-n", str(place.ranks), f"{WORKER}-{worker}"]]


def libcoll(place: Place) -> Library:
    own = {name: value for name, value in os.environ.items() if name.startswith(("COLL_", "UCX_"))}
    if place.links != "eth0":
        own["COLL_NET"] = place.links
    return Library("libcoll", lambda: each_rank(place, [f"{WORKER}-coll"]), settings=own)


def baseline(place: Place, folder: Path | None) -> list[Library]:
    """Another build of libcoll, if one is given."""
    other = libcoll(place).having("baseline", {"LD_LIBRARY_PATH": str(folder)})
    return [replace(other, must_load=f"{folder}/libcoll.so")] if folder else []


def libcoll_over_pmix(place: Place) -> Library:
    return Library("libcoll", lambda: open_mpirun(place, "mpirun.openmpi", "coll"), "PMIx",
                   {"COLL_WIREUP": "pmix"})


def limits(place: Place) -> list[Library]:
    """In a node there is one for each way to copy."""
    def limit(*arguments: str) -> Library:
        two = replace(place, ranks=2, nodes=min(2, place.nodes))
        return Library("limit", lambda: each_rank(two, [f"{WORKER}-limit", *arguments]))

    if place.nodes > 1:
        return [limit(place.master, str(free_port()))]
    return [limit(way) for way in ("memcpy", "streaming", "halves", "streamed-halves")]


def over_ucx(library: Library, place: Place) -> list[Library]:
    """UCX's defaults suit shared memory; its TCP gains much from large segments."""
    if place.nodes == 1:
        return [library]
    only_tcp = words(f"UCX_TLS=tcp,self UCX_NET_DEVICES={place.links}")
    if place.ranks > place.nodes:
        only_tcp["UCX_TLS"] += ",sm"
    if "," in place.links:
        only_tcp |= words("UCX_MAX_EAGER_RAILS=2 UCX_MAX_RNDV_RAILS=2")
    tcp = replace(library, settings=library.settings | only_tcp)
    segments = "UCX_TCP_TX_SEG_SIZE=256k UCX_TCP_RX_SEG_SIZE=256k "
    return [tcp.having("put", words(segments + "UCX_RNDV_SCHEME=put_zcopy UCX_RNDV_THRESH=200k")),
            tcp.having("eager", words(segments + "UCX_RNDV_THRESH=inf")), tcp]


def without_cma(library: Library, place: Place) -> list[Library]:
    """Two copies through shared memory often beat the kernel's one, which UCX prefers."""
    return [library.having("no CMA", words("UCX_TLS=posix,self"))] * (place.nodes == 1)


def mca(text: str) -> Settings:
    return {f"OMPI_MCA_{name}": value for name, value in words(text).items()}


def open_mpi_layers(place: Place, name: str, worker: str, mpirun: str) -> tuple[Library, Library]:
    """Open MPI on its own transports, and on UCX."""
    base = Library(name, lambda: open_mpirun(place, mpirun, worker), settings={
        "PRTE_MCA_plm_ssh_agent": REMOTE_SHELL, "OMPI_MCA_plm_rsh_agent": REMOTE_SHELL,
        **mca(f"mpi_yield_when_idle={int(place.crowded)}")})
    btl = "vader" if place.nodes == 1 else \
        "vader," * (place.ranks > place.nodes) + f"tcp btl_tcp_if_include={place.links}"
    ucx = "pml=ucx btl=self pml_ucx_tls=any pml_ucx_devices=any opal_common_ucx_tls=any " \
          "opal_common_ucx_devices=any"
    return base.having("ob1", mca(f"pml=ob1 btl=self,{btl}")), base.having("UCX", mca(ucx))


def open_mpi(place: Place, name: str, worker: str, mpirun: str) -> list[Library]:
    own, ucx = open_mpi_layers(place, name, worker, mpirun)
    found = [own, *over_ucx(ucx, place), *without_cma(ucx, place)]
    forced = "coll_tuned_use_dynamic_rules=1 coll_tuned_allreduce_algorithm="
    found += [base.having("ring", mca(forced + "4"), True) for base in found[:2]]
    found.append(found[1].having("segmented ring", mca(
        forced + "5 coll_tuned_allreduce_algorithm_segmentsize=262144"), True))
    if place.nodes == 1:
        no_cma = "btl_vader_single_copy_mechanism=none" if worker == "openmpi4" else "smsc=^cma"
        found += [own.having("no CMA", mca(no_cma)),
                  own.having("coll/sm", mca("coll_sm_priority=100"))]
    return found


def ucc(place: Place, name: str, worker: str, mpirun: str) -> list[Library]:
    ucx = open_mpi_layers(place, name, worker, mpirun)[1]
    base = replace(ucx, label="default", must_load="libucc_tl_ucp",
                   settings=ucx.settings | mca("coll_ucc_enable=1 coll_ucc_priority=100"))
    found = over_ucx(base, place) + without_cma(base, place)
    pipeline = "thresh=256k:fragsize=512k:nfrags=2:pdepth=2"
    return [*found, found[0].having(
        "pipelined", {"UCC_TL_UCP_ALLREDUCE_SRA_KN_PIPELINE": pipeline}, True)]


def mpich(place: Place, name: str, worker: str, mpiexec: str) -> list[Library]:
    base = Library(name, lambda: hydra(place, mpiexec, worker))
    found = over_ucx(base, place)
    if place.nodes == 1:
        found.append(base.having("UCX", words("MPIR_CVAR_NOLOCAL=1")))
    if worker == "mpich5" and place.nodes == 1:
        found.append(base.having("CMA", words("MPIR_CVAR_CH4_CMA_ENABLE=1")))
        found.append(base.having("release-gather", words(
            "MPIR_CVAR_ALLREDUCE_COMPOSITION=3 "
            "MPIR_CVAR_ALLREDUCE_POSIX_INTRA_ALGORITHM=release_gather "
            "MPIR_CVAR_BCAST_POSIX_INTRA_ALGORITHM=release_gather")))
    elif worker == "mpich5":
        found.append(base.having("OFI", words("MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp")))
    return found


def intel_mpi(place: Place, name: str, worker: str, mpiexec: str) -> list[Library]:
    root = CONDA / "impi"
    settings = {"I_MPI_ROOT": str(root), "FI_PROVIDER_PATH": f"{root}/lib", "FI_PROVIDER": "tcp",
                "I_MPI_FABRICS": "shm" if place.nodes == 1 else "ofi"}
    if place.nodes == 1:
        settings["I_MPI_PIN_PROCESSOR_LIST"] = ",".join(map(str, place.cpus))
    else:
        settings |= words("I_MPI_SHM=off I_MPI_COLL_INTRANODE=pt2pt")
    if place.crowded:
        settings |= words("I_MPI_SPIN_COUNT=1 I_MPI_THREAD_YIELD=1")
    base = Library(name, lambda: hydra(place, mpiexec, worker), settings=settings)
    found = [base, base.having("ring", words("I_MPI_ADJUST_ALLREDUCE=8"), True),
             base.having("Rabenseifner", words("I_MPI_ADJUST_ALLREDUCE=2"), True)]
    if place.nodes == 1:
        found.append(base.having("shared heap", words("I_MPI_SHM_HEAP=1")))
        found.append(base.having("flat", words("I_MPI_ADJUST_ALLREDUCE=10"), True))
    if "," in place.links:
        found += [each.having("two rails", words("I_MPI_MULTIRAIL=1")) for each in found]
    if place.crowded:
        found.append(base.having("wait mode", words("I_MPI_WAIT_MODE=1 I_MPI_THREAD_YIELD=2")))
    return found


def gloo(place: Place) -> list[Library]:
    newest = (CONDA / "frameworks/specs.txt").exists()
    if not newest and not Path("/usr/lib/python3/dist-packages/torch").exists():
        return []
    python = str(CONDA / "frameworks/bin/python") if newest else "/usr/bin/python3"
    program = [python, str(HERE / "workers/gloo.py"), f"{WORKER}.so"]
    settings = {"GLOO_SOCKET_IFNAME": place.links if place.nodes > 1 else "lo",
                "OMP_NUM_THREADS": "1"}
    return [Library("Gloo", lambda: each_rank(place, program), settings=settings)]


MPIS = {
    "openmpi4": (open_mpi, "Open MPI 4", "openmpi4", "mpirun.openmpi"),
    "openmpi5": (open_mpi, "Open MPI 5", "openmpi5", f"{CONDA}/openmpi5/bin/mpirun"),
    "ucc": (ucc, "UCC", "openmpi5", f"{CONDA}/openmpi5/bin/mpirun"),
    "mpich4": (mpich, "MPICH 4", "mpich4", "mpiexec.mpich"),
    "mpich5": (mpich, "MPICH 5", "mpich5", f"{CONDA}/mpich5/bin/mpiexec.hydra"),
    "intel": (intel_mpi, "Intel MPI", "impi", f"{CONDA}/impi/bin/mpiexec.hydra"),
}
PEERS = [*MPIS, "gloo"]


def peer(key: str, place: Place) -> list[Library]:
    """The peer under each of its settings, the usual ones first. Empty if it is not installed."""
    if key == "gloo":
        return gloo(place)
    settings, name, worker, launcher = MPIS[key]
    return settings(place, name, worker, launcher) if Path(f"{WORKER}-{worker}").exists() else []
