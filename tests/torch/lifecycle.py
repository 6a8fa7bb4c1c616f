"""Groups come and go, and failures arrive as exceptions."""

import gc
import os
import resource
import signal
import sys
import threading
import time
import weakref
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed import ReduceOp
from torch.nn.parallel import DistributedDataParallel

from harness import IS_BACKEND, IS_TORCH_1, await_file, make_file, raises, run, total
from torch_coll import CollError, failed_ranks


def subgroups(rank, size):
    memberships = [[1, 2], [0, 2], [1], [0, 1, 2]]
    groups = [(dist.new_group(members), members) for members in memberships]
    groups = [(group, members) for group, members in groups if rank in members]
    for group, members in groups:
        assert dist.get_backend(group) == "coll" and dist.get_world_size(group) == len(members)
        assert total(rank, group) == sum(members)
        tensor = torch.tensor([rank])
        dist.broadcast(tensor, members[-1], group)
        assert tensor.item() == members[-1]
    for group, _ in groups[::-1 if rank else 1]:
        dist.destroy_process_group(group)
    assert total(1) == size


def many_groups(rank, size):
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    descriptors = []
    for i in range(160 if IS_TORCH_1 else 500):  # its own barrier takes 10 ms or more for each
        members = [[0, 1, 2], [0, 1], [1, 2], [0, 2]][i % 4]
        group = dist.new_group(members)
        if rank in members:
            assert total(rank + i, group) == sum(members) + i * len(members)
        descriptors.append(len(os.listdir("/proc/self/fd")))
    assert descriptors[-1] < descriptors[20] + 5, descriptors


def beside_another_default(rank, size):
    group = dist.new_group([0, 2], backend="coll")
    assert rank == 1 or total(rank, group) == 2


def destroy_and_init_again(rank, size):
    for i in range(3):
        # PyTorch 1.13's own barrier cannot use a store twice.
        store = dist.FileStore(f"store-{i if IS_TORCH_1 else 0}", -1)
        dist.destroy_process_group()
        dist.init_process_group("coll", store=store, rank=rank, world_size=size)
        assert total(1) == size
    dist.destroy_process_group()
    for thread in threading.enumerate():
        if thread.name == "torch_coll":
            thread.join()


def tensors_are_released(rank, size):
    references = []
    for i in range(60):
        tensor = torch.ones(10)
        references.append(weakref.ref(tensor))
        work = dist.all_reduce(tensor, async_op=True)
        if i % 2:
            work.get_future().then(lambda _: None).wait()
        total(1)
    del tensor, work
    gc.collect()
    assert all(reference() is None for reference in references[:50])


def refusals(rank, size):
    tensor = torch.ones(size, dtype=torch.int32)
    # From 2.14, PyTorch answers for the meta device itself.
    if not IS_BACKEND:
        with raises(NotImplementedError, "meta device"):
            dist.all_reduce(tensor.to("meta"))
    with raises(RuntimeError, "BAND with non-integral torch.float32"):
        dist.all_reduce(tensor.float(), ReduceOp.BAND)
    with raises(NotImplementedError, "torch.int16"):
        dist.all_reduce(tensor.short())
    with raises(NotImplementedError, "(?i)sparse"):
        dist.broadcast(tensor.to_sparse(), 0)
    with raises(ValueError, f"expected {size * size} elements, not {size}"):
        dist.all_gather_into_tensor(tensor.clone(), tensor)
    with raises(ValueError, f"each of {size} ranks, not 1"):
        dist.all_gather([tensor.clone()], tensor)
    with raises(ValueError, "cannot cut"):
        dist.all_to_all_single(tensor.clone(), tensor, [2] * size, [1] * size)
    with raises(ValueError, "tag"):
        dist.isend(tensor, (rank + 1) % size, tag=-1)
    assert total(1) == size


def mismatch(rank, size):
    with raises(CollError, r"(?s)(?=.*\b111\b)(?=.*\b222\b)"):
        dist.all_reduce(torch.ones(222 if rank == 1 else 111))
    with raises(CollError, "222"):
        dist.barrier()


def killed_rank(rank, size):
    model = DistributedDataParallel(torch.nn.Linear(2, 2))
    loss = model(torch.ones(2)).sum()
    if rank == 2:
        await_file("0"), await_file("1")
        os.kill(os.getpid(), signal.SIGKILL)
    future = dist.all_reduce(torch.ones(1), async_op=True).get_future()
    make_file(str(rank))
    with raises(RuntimeError, "rank 2"):
        future.wait()
    with raises(RuntimeError, "rank 2"):
        loss.backward()
    assert failed_ranks() == [2]
    with raises(CollError, "rank 2") as caught:
        total(1)
    assert caught[0].failed_ranks == [2]


def death_during_backward(rank, size):
    model = DistributedDataParallel(torch.nn.Linear(2, 2))
    loss = model(torch.ones(2)).sum()
    if rank == 1:
        await_file("ready")
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGKILL)
    make_file("ready")
    with raises(RuntimeError, "rank 1"):
        loss.backward()


def uncaught_exception(rank, size):
    if rank == 1:
        await_file("ready")
        raise OSError("this is meant to end rank 1")
    make_file("ready")
    # From 3.13, multiprocessing has disposed of a child's exception before any exit handler runs.
    cause = "this is meant to end" if sys.version_info < (3, 13) else "called coll_finalize"
    with raises(CollError, f"rank 1.*{cause}"):
        total(1)


def others_go_on_after_an_exit(rank, size):
    """Rank 2 ends at once. The pause is long enough for a roll call."""
    tensor = torch.tensor([rank])
    if rank == 0:
        dist.recv(tensor, 1)
        assert tensor.item() == 1
    elif rank == 1:
        time.sleep(1.5)
        dist.send(tensor, 0)


def timeouts(rank, size):
    group, shortened = dist.new_group(timeout=timedelta(seconds=3)), dist.new_group()
    shortened.set_timeout(timedelta(seconds=0.5))
    if rank == 1:
        await_file("gave up")
    work = dist.barrier(async_op=True)
    if rank == 0:
        with raises(CollError, "timed out"):
            work.wait(timedelta(milliseconds=20))
        with raises(CollError, "rank 1.*raise the timeout .*new_group.* is 3 s") as caught:
            total(1, group)
        assert caught[0].failed_ranks == [1] and "COLL_TIMEOUT" not in str(caught[0])
        with raises(CollError, "rank 1.*which is 0.5 s"):
            total(1, shortened)
        make_file("gave up")
    assert work.wait(timedelta(seconds=30))


def a_call_has_its_own_timeout(rank, size):
    """Rank 1 comes late for the group's timeout, and then never, until rank 0 has exited."""
    pid, options = total(os.getpid() if rank == 0 else 0, dist.new_group()), dist.BarrierOptions()
    group = dist.new_group()
    group.set_timeout(timedelta(seconds=0.1))
    options.timeout = timedelta(seconds=30)
    time.sleep(rank * 0.7)
    group.barrier(options).wait()
    if rank == 0:
        options.timeout = timedelta(seconds=0.3)
        with raises(CollError, "rank 1.*which is 0.3 s"):
            dist.group.WORLD.barrier(options).wait()
    while rank == 1 and os.path.exists(f"/proc/{pid}"):
        time.sleep(0.01)


def absent_ranks_are_named(rank, size):
    dist.monitored_barrier(timeout=timedelta(seconds=30))
    if rank in (1, 3):
        await_file("gave up")
    with raises(CollError, "Ranks 1, 3 failed to pass monitoredBarrier in 2000 ms") as caught:
        dist.monitored_barrier(timeout=timedelta(seconds=2), wait_all_ranks=True)
    assert caught[0].failed_ranks == [1, 3]
    if rank == 0:
        make_file("gave up")
    dist.monitored_barrier()
    assert total(1) == size


def new_group_after_a_mismatch(rank, size):
    with raises(CollError, "disagree"):
        dist.all_reduce(torch.ones(1 + rank))
    assert total(1, dist.new_group()) == size


def forked_child(rank, size):
    if (child := os.fork()) == 0:
        with raises(CollError, "fork"):
            total(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert total(1) == size


run(forked_child, nodes=[0])
run(subgroups)
run(many_groups)
run(beside_another_default, backend="gloo")
run(destroy_and_init_again)
run(tensors_are_released, nodes=(0, 0))
run(refusals)
run(mismatch)
run(killed_rank, statuses=[0, 0, -signal.SIGKILL])
run(death_during_backward, nodes=(0, 0), statuses=[0, -signal.SIGKILL])
run(uncaught_exception, nodes=(0, 0), statuses=[0, 1])
run(others_go_on_after_an_exit)
run(timeouts, nodes=(0, 0))
run(a_call_has_its_own_timeout, nodes=(0, 0))
run(absent_ranks_are_named, nodes=(0, 1, 0, 1))
run(new_group_after_a_mismatch)
run(forked_child, nodes=(0, 1))
