"""Times torch_coll against Gloo in one process, in alternating rounds. Run it on two ranks under
srun --ddp. It exits with 1 if a target is missed."""

# PyTorch 1.13's torch.distributed has no annotations.
# mypy: allow-untyped-calls

from __future__ import annotations

import argparse
import gc
import importlib
import os
import re
import statistics
import sys
import time
from typing import Any, Callable, Iterable, Iterator

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.nn.parallel import DistributedDataParallel

import torch_coll  # noqa: F401 (registers the backend)

SIZES_KIB = [1, 8, 64, 1024, 16 * 1024, 128 * 1024]
ROUND_SECONDS = 0.05
BATCH = 64
PARTS, PART_PARAMETERS = 24, 1024 * 1024  # 25.2 million in all
# Times Gloo's speed, in a node and across nodes.
TARGETS = {"allreduce": (4, 1.5), "small DDP": (1.3, 0)}
TARGETS_FROM_2_14 = {"tables, DDP": (3, 1.8), "tables, FSDP2": (2, 1.5)}
RELEASE = tuple(map(int, torch.__version__.split(".")[:2]))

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


class Tables(nn.Module):
    """Embeddings with dense gradients, whose step on Gloo is mostly communication."""

    def __init__(self) -> None:
        super().__init__()
        self.parts = nn.ModuleList(nn.Embedding(PART_PARAMETERS // 64, 64) for _ in range(PARTS))

    def forward(self) -> Any:
        rows = torch.randint(PART_PARAMETERS // 64, (BATCH,))
        return sum(part(rows).square().mean() for part in self.parts)


class Perceptron(nn.Module):
    """Even with one sample, it computes for about as long as Gloo communicates."""

    def __init__(self) -> None:
        super().__init__()
        self.parts = nn.ModuleList(nn.Linear(1024, PART_PARAMETERS // 1024) for _ in range(PARTS))

    def forward(self) -> Any:
        values = wanted = torch.randn(1, 1024)
        for part in self.parts:
            values = part(values).tanh()
        return (values - wanted).square().sum()


def sgd_trial(model: nn.Module) -> Trial:
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def trial() -> float:
        start = time.perf_counter()
        optimizer.zero_grad(set_to_none=True)
        model().backward()
        optimizer.step()
        return time.perf_counter() - start

    return trial


def with_ddp(model: Any, group: Any) -> Any:
    return DistributedDataParallel(model, process_group=group)


def with_bucket_views(model: Any, group: Any) -> Any:
    options: Any = {"gradient_as_bucket_view": True}
    return DistributedDataParallel(model, process_group=group, **options)


def unsummed(model: Any) -> Any:
    """DDP's step with no communication at all, which no backend can beat."""
    model.register_comm_hook(None, noop_hook)
    return model


def with_fsdp(model: Any, group: Any) -> Any:
    fsdp, tensor = (importlib.import_module(f"torch.distributed.{n}") for n in ("fsdp", "tensor"))
    mesh = tensor.DeviceMesh.from_group(group, "cpu")
    for part in *model.parts, model:
        fsdp.fully_shard(part, mesh=mesh)
    return model


def large_trials(model: Callable[[], nn.Module], wrap: Callable[[Any, Any], Any],
                 groups: list[Any]) -> Iterator[Trial]:
    for group in groups:
        yield sgd_trial(wrap(model(), group))
    if wrap is not with_fsdp:
        yield sgd_trial(unsummed(wrap(model(), groups[0])))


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
    """The median of Gloo's time, which is the second, over ours."""
    for trial in trials:
        mean_seconds(trial, 3)
    repeats = [int(ROUND_SECONDS / mean_seconds(trial, 1)) + 2 for trial in trials]
    times = [list(map(mean_seconds, trials, repeats)) for _ in range(rounds)]
    medians = [statistics.median(column) * 1e6 for column in zip(*times)]
    ratio = statistics.median(gloo / ours for ours, gloo, *_ in times)
    report(f"{name:<30}{ratio:>8.2f}" + "".join(f"{median:>11.1f}" for median in medians))
    return ratio


def meets(name: str, ratio: float, target: float) -> bool:
    report(f"{name}: {ratio:.2f} times Gloo's speed, target {target}: "
           + ("met" if ratio >= target else "MISSED"))
    return ratio >= target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", metavar="REGEX", help="the lines to measure")
    options = parser.parse_args()
    torch.set_num_threads(1)
    dist.init_process_group("coll")
    groups = [dist.group.WORLD, dist.new_group(backend="gloo")]
    in_node = os.environ["NNODES"] == "1"
    report(f"\nPyTorch {torch.__version__}, {dist.get_world_size()} ranks "
           f"{'in a node' if in_node else 'across nodes'}\n"
           f"{'microseconds':<30}{'ratio':>8}{'coll':>11}{'gloo':>11}{'unsummed':>11}")

    ratios: dict[str, float] = {}

    def measure(name: str, trials: Iterable[Trial], rounds: int = options.rounds) -> None:
        if re.search(options.only, name):
            ratios[name] = compare(name, list(trials), rounds)
            gc.collect()

    for kib in SIZES_KIB:
        tensor = torch.empty(kib * 256)
        measure(f"allreduce {kib} KiB", (allreduce_trial(group, tensor) for group in groups))
    if len(ratios) == len(SIZES_KIB):
        ratios["allreduce"] = statistics.geometric_mean(ratios.values())
    measure("small DDP", map(training_trial, groups), 3 * options.rounds)
    forms = {"DDP": with_ddp, "DDP with views": with_bucket_views}
    if RELEASE >= (2, 6):
        forms["FSDP2"] = with_fsdp
    for model in Tables, Perceptron:
        for form, wrap in forms.items():
            measure(f"{model.__name__.lower()}, {form}", large_trials(model, wrap, groups))

    targets = {**TARGETS, **(TARGETS_FROM_2_14 if RELEASE >= (2, 14) else {})}
    met = [meets(name, ratios[name], target) for name, (inside, across) in targets.items()
           if name in ratios and (target := inside if in_node else across)]
    return 0 if all(met) or dist.get_rank() > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
