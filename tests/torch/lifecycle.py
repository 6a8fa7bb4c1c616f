"""Groups come and go, and failures arrive as exceptions."""

import gc
import os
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

from harness import IS_TORCH_1, await_file, make_file, raises, run
from torch_coll import CollError


def total(value, group=None):
    tensor = torch.tensor([value])
    dist.all_reduce(tensor, group=group)
    return tensor.item()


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
    with raises(NotImplementedError, "CPU tensors, not one on meta.*CUDA"):
        dist.all_reduce(tensor.to("meta"))
    with raises(NotImplementedError, "any source"):
        dist.recv(tensor)
    for op in ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR:
        with raises(NotImplementedError, "bitwise"):
            dist.all_reduce(tensor, op)
    with raises(NotImplementedError, "torch.int16"):
        dist.all_reduce(tensor.short())
    with raises(NotImplementedError, "sparse_coo"):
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
        with raises(CollError, "rank 1"):
            total(1, group)
        with raises(CollError, "rank 1"):
            total(1, shortened)
        make_file("gave up")
    assert work.wait(timedelta(seconds=30))


def forked_child(rank, size):
    if (child := os.fork()) == 0:
        with raises(CollError, "fork"):
            total(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert total(1) == size


run(forked_child, nodes=[0])
run(subgroups)
run(destroy_and_init_again)
run(tensors_are_released, nodes=(0, 0))
run(refusals)
run(mismatch)
run(killed_rank, statuses=[0, 0, -signal.SIGKILL])
run(death_during_backward, nodes=(0, 0), statuses=[0, -signal.SIGKILL])
run(uncaught_exception, nodes=(0, 0), statuses=[0, 1])
run(others_go_on_after_an_exit)
run(timeouts, nodes=(0, 0))
run(forked_child, nodes=(0, 1))
