"""Under TORCH_COLL=1, what would be Gloo's runs on coll, and keeps the name that it was given."""

import os
from datetime import timedelta

import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import known
from harness import IS_BACKEND, IS_TORCH_1, raises, run, runs_on_coll, total


def named_gloo(rank, size):
    assert dist.get_backend() == "gloo"
    for group in dist.group.WORLD, dist.new_group(), dist.new_group(backend=dist.Backend.GLOO):
        assert runs_on_coll(group) and dist.get_backend(group) == "gloo" and total(1, group) == size
    dist.monitored_barrier(timeout=timedelta(seconds=30))
    known.check_weights(known.train(DistributedDataParallel(known.network())).parameters(), size)


def not_named(rank, size):
    dist.init_process_group(init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=size)
    assert runs_on_coll(dist.group.WORLD) and total(1, dist.new_group()) == size
    assert runs_on_coll(dist.new_group(backend="cpu:gloo"))


def no_half_is_dropped(rank, size):
    with raises(ValueError, "needs PyTorch 2.14"):
        dist.new_group(backend="cpu:coll,cuda:nccl")


run(named_gloo, backend="gloo")
if not IS_TORCH_1:
    run(not_named, backend=None)
    if not IS_BACKEND:
        run(no_half_is_dropped)
