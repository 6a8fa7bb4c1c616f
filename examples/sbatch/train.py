"""Data-parallel PyTorch on GPUs or CPUs: srun --ddp python3 train.py, or under torchrun."""

# Parts of PyTorch have no annotations.
# mypy: allow-untyped-calls

import argparse
import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only test the backend")
    parser.add_argument("--backend", type=str.lower, help="default: nccl on GPUs, else gloo")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=32, help="for each rank")
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--save", default="model.pt", metavar="FILE")
    return parser.parse_args()


def choose_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # The remainder keeps this right where Slurm shows each task only its own GPU.
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.cuda.set_device(device)
    return device


def check(device: torch.device) -> None:
    """Sums 4 MiB from every rank, which is enough to use the transport that gradients will."""
    rank, size = dist.get_rank(), dist.get_world_size()
    values = torch.full((1 << 19,), rank + 1, dtype=torch.float64, device=device)
    dist.all_reduce(values)
    if not values.eq(size * (size + 1) // 2).all():
        sys.exit(f"rank {rank}: {dist.get_backend()} returned a wrong sum")
    dist.barrier()
    if rank == 0:
        print(f"{dist.get_backend()} works on {size} ranks ({device.type})")


def train(arguments: argparse.Namespace, device: torch.device) -> None:
    torch.manual_seed(0)  # every rank makes the same data; put your own data set here
    inputs = torch.randn(2048, 10)
    dataset = TensorDataset(inputs, inputs @ torch.randn(10, 1))
    sampler: DistributedSampler[int] = DistributedSampler(dataset)
    loader = DataLoader(dataset, batch_size=arguments.batch_size, sampler=sampler)

    network = nn.Sequential(nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 1)).to(device)
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=arguments.lr)

    for epoch in range(arguments.epochs):
        sampler.set_epoch(epoch)  # without this, every epoch has the same order
        total = torch.zeros(1, device=device)
        for features, targets in loader:
            loss = nn.functional.mse_loss(model(features.to(device)), targets.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        dist.all_reduce(total)
        if dist.get_rank() == 0:
            mean = total.item() / len(loader) / dist.get_world_size()
            print(f"epoch={epoch + 1} loss={mean:.6g} ranks={dist.get_world_size()}", flush=True)

    if dist.get_rank() == 0:
        torch.save(network.state_dict(), f"{arguments.save}.tmp")
        os.replace(f"{arguments.save}.tmp", arguments.save)  # a kill leaves the old file whole
        print(f"saved {arguments.save}")


def main() -> None:
    arguments = parse_arguments()
    if "RANK" not in os.environ:
        sys.exit("train.py: RANK is not set; start it with srun --ddp or with torchrun")
    device = choose_device()
    backend = arguments.backend or ("nccl" if device.type == "cuda" else "gloo")
    if backend == "nccl" and device.type != "cuda":
        sys.exit("train.py: nccl needs a GPU, and PyTorch sees none")
    dist.init_process_group(backend)
    if arguments.check:
        check(device)
    else:
        train(arguments, device)
    dist.barrier()  # rank 0 serves the store, so it must not leave first
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
