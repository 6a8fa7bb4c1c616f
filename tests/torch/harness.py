"""Runs scenarios on forked ranks, so that PyTorch is imported only once."""

import contextlib
import gc
import multiprocessing
import os
import re
import sys
import tempfile
import time
from datetime import timedelta

import torch
import torch.distributed as dist

import torch_coll

RELEASE = tuple(map(int, torch.__version__.split(".")[:2]))
IS_TORCH_1 = RELEASE < (2, 0)
IS_BACKEND = RELEASE >= (2, 14)  # and not a whole process group


def _rank_main(scenario, rank, nodes, folder, timeout, backend):
    os.environ.update(COLL_TEST_NODE=str(nodes[rank]), COLL_NET="lo", GLOO_SOCKET_IFNAME="lo")
    os.chdir(folder)
    torch.set_num_threads(1)
    if backend:
        dist.init_process_group(backend, f"file://{folder}/store", timedelta(seconds=timeout),
                                len(nodes), rank)
    scenario(rank, len(nodes))


def run(scenario, nodes=(0, 1, 0), statuses=None, timeout=60, backend="coll", limit=100):
    """Calls scenario(rank, size) on a rank for each entry of `nodes`, in a group of `backend`, or
    in none. Names on the command line pick scenarios."""
    if sys.argv[1:] and scenario.__name__ not in sys.argv[1:]:
        return
    gc.freeze()  # spares the ranks' collections all of PyTorch's objects
    with tempfile.TemporaryDirectory() as folder:
        ranks = [multiprocessing.get_context("fork").Process(
            target=_rank_main, args=(scenario, rank, nodes, folder, timeout, backend))
            for rank in range(len(nodes))]
        for process in ranks:
            process.start()
        deadline = time.monotonic() + limit
        for process in ranks:
            process.join(max(0, deadline - time.monotonic()))
        ended = [process.exitcode for process in ranks]
        for process in ranks:
            process.kill()
    if ended != (statuses or [0] * len(nodes)):
        sys.exit(f"{scenario.__name__} on nodes {nodes}: the ranks ended with {ended}")
    print("passed", scenario.__name__, flush=True)


@contextlib.contextmanager
def raises(kind, pattern):
    """Yields a list, which then holds the error."""
    caught = []
    try:
        yield caught
    except kind as error:
        caught.append(error)
        assert re.search(pattern, str(error)), f"/{pattern}/ is not in: {error}"
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


def total(value, group=None):
    tensor = torch.tensor([value])
    dist.all_reduce(tensor, group=group)
    return tensor.item()


def runs_on_coll(group):
    try:
        return torch_coll.failed_ranks(group) == []
    except ValueError:
        return False


def await_file(name):
    """With `make_file`, orders the ranks without a collective."""
    while not os.path.exists(name):
        time.sleep(0.005)


def make_file(name):
    open(name, "w").close()
