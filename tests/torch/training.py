"""DistributedDataParallel ends with the weights that it reaches over Gloo."""

import contextlib
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

import known
from harness import await_file, make_file, run


class Network(nn.Module):
    def __init__(self, unused=False, sparse=False):
        super().__init__()
        self.embedding = nn.EmbeddingBag(50, 32, sparse=sparse)
        self.layers = nn.Sequential(nn.Linear(32, 64), nn.BatchNorm1d(64), nn.Tanh(),
                                    nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 1))
        self.unused = nn.Linear(3, 3) if unused else None

    def forward(self, words):
        return self.layers(self.embedding(words))


def train(group, network=(), hook=None, workers=0, join=None, builtin=None, **options):
    rank = dist.get_rank()
    torch.manual_seed(rank)
    model = DistributedDataParallel(Network(*network), process_group=group, bucket_cap_mb=0.005,
                                    **options)
    if hook:
        model.register_comm_hook(*hook(group))
    if builtin:
        model._register_builtin_comm_hook(builtin)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    samples = 8 * (4 + rank if join else 4)
    data = TensorDataset(torch.randint(50, (samples, 3)), torch.randn(samples, 1))
    with model.join(**join) if join else contextlib.nullcontext():
        for words, wanted in DataLoader(data, 8, num_workers=workers):
            optimizer.zero_grad()
            nn.functional.mse_loss(model(words), wanted).backward()
            optimizer.step()
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


def same_weights(rank, size):
    """With two ranks a sum has one order, so the bits must agree."""
    gloo = dist.new_group(backend="gloo")
    for settings in ({}, {"gradient_as_bucket_view": True}, {"static_graph": True},
                     {"network": [True], "find_unused_parameters": True},
                     {"network": [False, True]}, {"workers": 2},
                     {"join": {"divide_by_initial_world_size": True}},
                     {"join": {"divide_by_initial_world_size": False}},
                     {"builtin": dist.BuiltinCommHookType.FP16_COMPRESS},
                     {"hook": lambda group: (group, default_hooks.fp16_compress_hook)}):
        ours, theirs = train(dist.group.WORLD, **settings), train(gloo, **settings)
        assert torch.equal(ours, theirs), f"{settings}: off by {(ours - theirs).abs().max()}"


def three_ranks(rank, size):
    ours = train(dist.group.WORLD)
    torch.testing.assert_close(ours, train(dist.new_group(backend="gloo")))
    everyone = [None] * size
    dist.all_gather_object(everyone, ours)
    assert all(torch.equal(ours, other) for other in everyone)


def known_weights(rank, size):
    known.check_weights(known.train(DistributedDataParallel(known.network())).parameters(), size)


def buckets_overlap_backward(rank, size):
    """Backward stands still in the first layer until the last layer's sum has arrived."""
    model = DistributedDataParallel(nn.Sequential(*(nn.Linear(600, 600) for _ in range(2))))
    futures = []

    def hook(_, bucket):
        futures.append(default_hooks.allreduce_hook(None, bucket))
        return futures[-1]

    def stand_still(_):
        while not futures[0].done():
            time.sleep(0.001)

    model.register_comm_hook(None, hook)
    for step in range(3):
        if step == 2:  # DDP has rebuilt its buckets
            model.module[0].weight.register_hook(stand_still)
        futures.clear()
        model(torch.ones(1, 600)).sum().backward()
    assert len(futures) > 1


def futures_and_works(rank, size):
    tensor = torch.ones(4, 2).t()
    if rank > 0:
        await_file("started")
    work = dist.all_reduce(tensor, async_op=True)
    if rank == 0:
        assert not work.is_completed() and not work.get_future().done()
        make_file("started")

    def sum_again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0].sum()

    assert work.get_future().then(sum_again).wait() == 8 * size * size
    assert work.wait() and work.is_completed() and work.result()[0] is tensor

    tensors = [torch.full((3, 2), float(i)).t() for i in range(100)]
    works = [dist.all_reduce(each, async_op=True) for each in tensors]
    for work in works[50:][::-1 if rank else 1]:
        work.wait()
    del works
    dist.barrier()  # as with Gloo, it also completes what nobody waited for
    assert all(torch.all(each == i * size) for i, each in enumerate(tensors))

    received = torch.zeros(1)
    message = dist.irecv(received, (rank - 1) % size).get_future()
    dist.all_reduce(tensor, async_op=True).get_future().wait()
    dist.send(torch.ones(1), (rank + 1) % size)
    assert message.wait()[0].item() == 1


run(same_weights, nodes=(0, 0))
run(three_ranks)
run(known_weights)
run(buckets_overlap_backward, nodes=(0, 1))
run(futures_and_works)
