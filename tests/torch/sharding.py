"""What PyTorch 2 builds on a process group: functional collectives, FSDP and checkpoints."""

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch import nn
from torch.distributed import checkpoint
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DeviceMesh

from harness import run


def functional_results_are_arguments(rank, size):
    """They are wrappers, whose data_ptr() is no address."""
    values = torch.arange(2.0 * size)

    def total():
        return functional.all_reduce(values, "sum", dist.group.WORLD)

    whole, tail, gathered = total(), total()[1:], torch.empty(size, size)
    dist.all_reduce(whole)
    dist.all_reduce(tail)
    dist.all_gather_into_tensor(gathered, total()[size:])
    assert torch.equal(whole, values * size * size) and torch.equal(tail, whole[1:])
    assert torch.equal(gathered, (values[size:] * size).expand(size, size))


def sharded_training(group):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 15), nn.Tanh(), nn.Linear(15, 3))
    for part in model[0], model:
        fully_shard(part, mesh=DeviceMesh.from_group(group, "cpu"))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    torch.manual_seed(dist.get_rank())
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.randn(4, 8)).square().mean().backward()
        optimizer.step()
    return model.state_dict()


def fsdp_and_its_checkpoint(rank, size):
    ours = sharded_training(dist.group.WORLD)
    checkpoint.async_save(ours, checkpoint_id="saved").result()
    loaded = {name: torch.zeros_like(shard) for name, shard in ours.items()}
    checkpoint.load(loaded, checkpoint_id="saved")
    for name, theirs in sharded_training(dist.new_group(backend="gloo")).items():
        assert torch.equal(loaded[name].full_tensor(), theirs.full_tensor()), name


run(functional_results_are_arguments)
run(fsdp_and_its_checkpoint, nodes=(0, 1))
