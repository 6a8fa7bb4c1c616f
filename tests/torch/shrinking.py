"""shrink_group, with a TCPStore on rank 0 as under srun."""

import os
import signal
import warnings
from datetime import timedelta

import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import known
from harness import await_file, make_file, raises, run, runs_on_coll, total
from torch_coll import CollError, failed_ranks

KILLED = -signal.SIGKILL


def join(rank, size):
    if rank == 0:
        store = dist.TCPStore("127.0.0.1", 0, size, True, wait_for_workers=False)
        os.symlink(str(store.port), "port")
        make_file("served")
    else:
        await_file("served")
        store = dist.TCPStore("127.0.0.1", int(os.readlink("port")), size)
    dist.init_process_group("coll", store=store, rank=rank, world_size=size,
                            timeout=timedelta(seconds=30))


def dies(victim):
    """Once all have left the call before, which a death would fail too."""
    rank, size = dist.get_rank(), dist.get_world_size()
    make_file(f"{rank} of {size}")
    if rank == victim:
        for other in range(size):
            await_file(f"{other} of {size}")
        os.kill(os.getpid(), signal.SIGKILL)


def ddp_goes_on_after_two_deaths(rank, size):
    join(rank, size)
    earlier = dist.new_group()
    for victim in 0, 1:
        network = known.network(width=512)
        model = known.train(DistributedDataParallel(network, gradient_as_bucket_view=True))
        dies(victim)
        with raises(RuntimeError, f"rank {victim}"):
            known.train(model)
        assert failed_ranks() == [victim]
        group = dist.shrink_group(failed_ranks())
        assert group is dist.group.WORLD and runs_on_coll(group)
        known.train(DistributedDataParallel(network))
    assert (dist.get_rank(), dist.get_world_size()) == ({1: 0, 3: 1}[rank], 2)
    assert dist.get_process_group_ranks(group) == [0, 1]
    known.check_weights(known.train(DistributedDataParallel(known.network())).parameters(), 2)
    assert total(rank, dist.new_group()) == total(rank, dist.new_group(backend="gloo")) == 4
    with raises(CollError, "destroyed"):
        earlier.barrier()


def a_subgroup_shrinks(rank, size):
    join(rank, size)
    group = dist.new_group([1, 2, 3])
    dies(2)
    if rank == 0:
        await_file("shrunk")
        return
    with raises(CollError, "world rank 2|rank 2") as caught:
        total(1, group)
    assert caught[0].failed_ranks == [1]
    group = dist.shrink_group(caught[0].failed_ranks, group, dist.distributed_c10d.SHRINK_ABORT)
    assert dist.get_process_group_ranks(group) == [1, 3] and total(rank, group) == 4
    make_file("shrunk")


def more_have_died_than_were_named(rank, size):
    join(rank, size)
    make_file(str(rank))
    if rank >= 2:
        for other in range(size):
            await_file(str(other))
        os.kill(os.getpid(), signal.SIGKILL)
    with raises(CollError, "rank [23]"):
        total(1)
    with warnings.catch_warnings(record=True) as warned:
        dist.shrink_group([2])
    assert any("[2, 3], rather than [2]" in str(each.message) for each in warned)
    assert dist.get_world_size() == total(1) == 2


def a_living_rank_leaves(rank, size):
    join(rank, size)
    total(1)
    if rank != 1:
        dist.monitored_barrier(dist.new_group([0, 2], use_local_synchronization=True))
        await_file("left")
        dist.shrink_group([1])
        assert total(rank) == 2
    else:
        make_file("left")


run(ddp_goes_on_after_two_deaths, (0, 0, 0, 0), [KILLED, 0, KILLED, 0], backend=None)
run(ddp_goes_on_after_two_deaths, (0, 1, 0, 1), [KILLED, 0, KILLED, 0], backend=None)
run(a_subgroup_shrinks, (0, 1, 0, 1), [0, 0, KILLED, 0], backend=None)
run(more_have_died_than_were_named, (0, 1, 0, 1), [0, 0, KILLED, KILLED], backend=None)
run(a_living_rank_leaves, backend=None)
