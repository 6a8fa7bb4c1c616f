"""Times torch_coll against Gloo in one process, in alternating rounds. Run it on two ranks under
srun --ddp. It exits with 1 if a target is missed."""

# PyTorch 1.13's torch.distributed has no annotations.
# mypy: allow-untyped-calls

from __future__ import annotations

import argparse
import os
import statistics
import sys
import time
from typing import Any, Callable

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import torch_coll  # noqa: F401 (registers the backend)

SIZES_KIB = [1, 8, 64, 1024, 16 * 1024, 128 * 1024]
ROUND_SECONDS = 0.05
BATCH = 64

Trial = Callable[[], float]  # runs once, and returns the seconds that count


def allreduce_trial(group: Any, tensor: torch.Tensor) -> Trial:
    size = dist.get_world_size()

    def trial() -> float:
        tensor.fill_(dist.get_rank() + 1)  # an input that stays in the peer's cache would flatter
        start = time.perf_counter()
        dist.all_reduce(tensor, group=group)
        seconds = time.perf_counter() - start
        if tensor[0] != size * (size + 1) / 2 or tensor[-1] != tensor[0]:
            sys.exit("the sum is wrong")
        return seconds

    return trial


def training_trial(group: Any) -> Trial:
    """One Adam step of the reference network."""
    layers = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(),
                           nn.Linear(128, 100), nn.ReLU(), nn.Linear(100, 10))
    model = DistributedDataParallel(layers, process_group=group)
    optimizer = torch.optim.Adam(model.parameters())
    images = torch.randn(4096, 784)

    def trial() -> float:
        # Fresh labels keep the gradients from dwindling into slow subnormals.
        batch, labels = images[torch.randint(len(images), (BATCH,))], torch.randint(10, (BATCH,))
        start = time.perf_counter()
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch), labels).backward()
        optimizer.step()
        return time.perf_counter() - start

    return trial


def mean_seconds(trial: Trial, repeats: int) -> float:
    """Of the slowest rank."""
    dist.barrier()
    seconds = torch.tensor(sum(trial() for _ in range(repeats)) / repeats)
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return float(seconds)


def report(line: str) -> None:
    if dist.get_rank() == 0:
        print(line, flush=True)


def compare(name: str, trials: list[Trial], rounds: int) -> float:
    """The median of Gloo's time over ours."""
    for trial in trials:
        mean_seconds(trial, 2)
    repeats = [int(ROUND_SECONDS / mean_seconds(trial, 2)) + 2 for trial in trials]
    pairs = [list(map(mean_seconds, trials, repeats)) for _ in range(rounds)]
    ours, gloo = (statistics.median(times) * 1e6 for times in zip(*pairs))
    ratio = statistics.median(gloo / ours for ours, gloo in pairs)
    report(f"{name:<26}{ours:>10.1f}{gloo:>10.1f}{ratio:>8.2f}")
    return ratio


def meets(name: str, ratio: float, target: float) -> bool:
    report(f"{name}: {ratio:.2f} times Gloo's speed, target {target}: "
           + ("met" if ratio >= target else "MISSED"))
    return ratio >= target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)
    dist.init_process_group("coll")
    groups = [dist.group.WORLD, dist.new_group(backend="gloo")]
    in_node = os.environ["NNODES"] == "1"
    report(f"\nPyTorch {torch.__version__}, {dist.get_world_size()} ranks "
           f"{'in a node' if in_node else 'across nodes'}\n"
           f"{'microseconds':<26}{'coll':>10}{'gloo':>10}{'ratio':>8}")

    ratios = []
    for kib in SIZES_KIB:
        tensor = torch.empty(kib * 256)
        trials = [allreduce_trial(group, tensor) for group in groups]
        ratios.append(compare(f"allreduce {kib} KiB", trials, rounds))
    training = compare("DDP step", [training_trial(group) for group in groups], 3 * rounds)

    met = meets("allreduce", statistics.geometric_mean(ratios), 4 if in_node else 1.5)
    if in_node:
        met &= meets("DDP", training, 1.3)
    return 0 if met or dist.get_rank() > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
