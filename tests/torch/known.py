"""A model whose training on many ranks must end where it does in one process on all the data."""

import torch
import torch.distributed as dist
from torch import nn

STEPS, BATCH = 4, 4

torch.optim.SGD([torch.zeros(1)], lr=1)  # imports the compiler, once and not in each forked rank


def network(width=16):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(),
                         nn.Linear(width, 3))


def batch(step, parts):
    seeded = [torch.Generator().manual_seed(9 * step + part) for part in parts]
    return torch.cat([torch.randn(BATCH, 8, generator=generator) for generator in seeded])


def loss_of(output, _=None):
    return (output - 1).square().mean()


def train(model, parts=None, steps=STEPS):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    device = next(model.parameters()).device
    for step in range(steps):
        optimizer.zero_grad()
        loss_of(model(batch(step, parts or [dist.get_rank()]).to(device))).backward()
        optimizer.step()
    return model


def check_weights(parameters, parts, width=16, which=slice(None)):
    """Compares the change, since weights that have hardly moved would pass for any gradients."""
    starts = list(network(width).parameters())[which]
    ends = list(train(network(width), range(parts)).parameters())[which]
    parameters = [each.full_tensor() if hasattr(each, "full_tensor") else each
                  for each in parameters]
    assert len(parameters) == len(ends)
    for got, start, end in zip(parameters, starts, ends):
        torch.testing.assert_close(got.cpu() - start, end - start, rtol=1e-3, atol=2e-7)
