"""What needs PyTorch 2.14, where coll is one device's backend in an ordinary process group."""

import gc
import os
import resource
import threading

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import known
from harness import raises, run, runs_on_coll, total

WIDTH = 600


def both_halves_are_kept(rank, size):
    """Gloo stands in for NCCL, and takes CPU tensors when it is called directly."""
    for group in dist.group.WORLD, dist.new_group():
        other = group._get_backend(torch.device("cuda"))
        assert isinstance(other, dist.ProcessGroupGloo) and runs_on_coll(group)
        tensor = torch.ones(1)
        other.allreduce([tensor]).wait()
        assert tensor.item() == total(1, group) == size
    known.check_weights(known.train(DistributedDataParallel(known.network())).parameters(), size)


def splits(rank, size):
    group = dist.group.WORLD.split_group([0, 2] if rank != 1 else [1], group_name="split")
    tensor = torch.tensor([rank + 1])
    group.allreduce([tensor]).wait()
    assert tensor.item() == (2 if rank == 1 else 4)


def nan_check(rank, size):
    os.environ["TORCH_DIST_NAN_CHECK"] = "1"
    group = dist.new_group()
    with raises(RuntimeError, "NaN"):
        total(float("nan"), group)
    assert total(1.0, group) == size


def detailed_debugging(rank, size):
    dist.set_debug_level(dist.DebugLevel.DETAIL)
    dist.init_process_group("coll", f"file://{os.getcwd()}/store", rank=rank, world_size=size)
    assert runs_on_coll(dist.group.WORLD) and total(1, dist.new_group()) == size
    known.check_weights(known.train(DistributedDataParallel(known.network())).parameters(), size)
    with raises(RuntimeError, "mismatch between collectives"):
        dist.all_reduce(torch.ones(1 + rank))


def mapping_of(tensor):
    """Its kind, as /proc shows it: "s" for shared and "p" for private."""
    for line in open("/proc/self/maps"):
        start, end = (int(word, 16) for word in line.split()[0].split("-"))
        if start <= tensor.data_ptr() < end:
            return line.split()[1][-1]


def shared_kib():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if "RssShmem" in line)


def trained(**options):
    model = known.train(DistributedDataParallel(known.network(WIDTH), **options))
    known.check_weights(model.parameters(), dist.get_world_size(), WIDTH)
    return model


def buckets_are_shared(rank, size):
    for options in {}, {"static_graph": True}, {"find_unused_parameters": True}:
        trained(**options)
        model = known.train(trained(gradient_as_bucket_view=True, **options), steps=1)
        assert mapping_of(model.module[2].weight.grad) == "s", options


def a_joined_rank_keeps_step(rank, size):
    model = DistributedDataParallel(known.network(WIDTH))
    with model.join():
        known.train(model, steps=1 + 4 * rank)
    weights = [None] * size
    dist.all_gather_object(weights, model.module[2].weight)
    assert torch.equal(*weights)


def buckets_outlive_their_group(rank, size):
    model = trained(gradient_as_bucket_view=True)
    gradient = model.module[2].weight.grad
    view, expected = gradient.numpy(), gradient.clone()
    assert mapping_of(gradient) == "s"
    del model
    dist.destroy_process_group()
    for thread in threading.enumerate():
        if thread.name == "torch_coll":
            thread.join()
    gc.collect()
    assert mapping_of(gradient) == "p" and torch.equal(torch.from_numpy(view), expected)


def dropped_models_give_their_memory_back(rank, size):
    usage = []
    for _ in range(24):
        known.train(DistributedDataParallel(known.network(WIDTH)))
        gc.collect()
        dist.barrier()
        usage.append(shared_kib())
    assert usage[-1] < usage[2] + WIDTH * WIDTH * 4 / 1024, usage


def a_child_leaves_the_buckets_alone(rank, size):
    model = trained(gradient_as_bucket_view=True)
    expected = model.module[2].weight.grad.clone()
    if (child := os.fork()) == 0:
        del model
        dist.destroy_process_group()
        gc.collect()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0 and torch.equal(model.module[2].weight.grad, expected)


def no_room_for_buckets(rank, size):
    total(1)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
    assert mapping_of(trained(gradient_as_bucket_view=True).module[2].weight.grad) == "p"


def other_tensors_stay(rank, size):
    model, flat = DistributedDataParallel(known.network(WIDTH)), torch.zeros(WIDTH * WIDTH)
    address = flat.data_ptr()
    model.module[4].weight.register_hook(lambda _: dist.all_reduce(flat))
    known.train(model)
    assert flat.data_ptr() == address


run(both_halves_are_kept, backend="cpu:coll,cuda:gloo")
run(splits)
run(nan_check)
run(detailed_debugging, backend=None)
for scenario in (buckets_are_shared, a_joined_rank_keeps_step, buckets_outlive_their_group,
                 dropped_models_give_their_memory_back, a_child_leaves_the_buckets_alone,
                 no_room_for_buckets, other_tensors_stay):
    run(scenario, nodes=(0, 0))
