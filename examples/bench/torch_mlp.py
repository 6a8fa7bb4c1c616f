"""The trainer's benchmark in PyTorch DDP over Gloo. It prints samples per second, plain and tuned.

The peer is spared what it can be: the data lies ready as floats and bypasses DataLoader, and the
steps that warm it up are not timed.
"""

# Parts of PyTorch have no annotations.
# mypy: allow-untyped-calls

import argparse
import ctypes
import gzip
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn

BATCH = 64
WARM_UP_STEPS = 20


def read_idx(path: Path, header_size: int) -> torch.Tensor:
    values = bytearray(gzip.decompress(path.read_bytes()))
    return torch.frombuffer(values, dtype=torch.uint8, offset=header_size)


def blas_kernel() -> str:
    if torch.backends.mkl.is_available():
        return "MKL"
    maps = Path("/proc/self/maps").read_text().split()
    paths = [word for word in maps if "libopenblas" in word]
    if not paths:
        return "unknown"
    corename = ctypes.CDLL(paths[0]).openblas_get_corename
    corename.restype = ctypes.c_char_p
    return str(corename().decode())


def train(images: torch.Tensor, labels: torch.Tensor, steps: int, tuned: bool) -> float:
    """Samples per second. Tuned is fused Adam, gradients as bucket views and a static graph."""
    network = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(),
                            nn.Linear(128, 100), nn.ReLU(), nn.Linear(100, 10))
    ddp: dict[str, Any] = {}
    adam: dict[str, Any] = {}
    if tuned:
        ddp = {"gradient_as_bucket_view": True, "static_graph": True}
        adam = {"fused" if torch.__version__ >= "2.4" else "foreach": True}  # on CPUs since 2.4
    model = nn.parallel.DistributedDataParallel(network, **ddp)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.001, **adam)

    rank, size = dist.get_rank(), dist.get_world_size()
    batches = torch.randint(len(labels), (WARM_UP_STEPS + steps, size, BATCH))[:, rank]
    for step, batch in enumerate(batches):
        if step == WARM_UP_STEPS:
            start = time.perf_counter()
        loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
        optimizer.zero_grad(set_to_none=True)
        loss.backward()
        optimizer.step()
    return steps * size * BATCH / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--steps", type=int, required=True)
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    images = read_idx(arguments.data / "train-images-idx3-ubyte.gz", 16).view(-1, 784) / 255
    labels = read_idx(arguments.data / "train-labels-idx1-ubyte.gz", 8).long()
    dist.init_process_group("gloo")
    plain, tuned = (train(images, labels, arguments.steps, tuned) for tuned in (False, True))
    if dist.get_rank() == 0:
        print(f"done plain={plain:.1f} tuned={tuned:.1f} blas={blas_kernel()} "
              f"version={torch.__version__.split('+')[0]}")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
