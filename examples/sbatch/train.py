"""Data-parallel PyTorch on GPUs or CPUs: srun --ddp python3 train.py, or under torchrun."""

# Parts of PyTorch have no annotations.
# mypy: allow-untyped-calls

import argparse
import itertools
import os
import signal
import sys
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

JOB = os.environ.get("SLURM_JOB_ID", "local")  # a requeued job keeps its id


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only test the backend")
    parser.add_argument("--backend", type=str.lower, help="default: nccl on GPUs, else gloo")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=32, help="for each rank")
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--save", default="model.pt", metavar="FILE")
    parser.add_argument("--checkpoint", metavar="FILE",
                        help="saved after each epoch and on SIGTERM, and resumed from if it exists "
                        "(default: one for this job, which is removed at the end)")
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


def save(content: object, path: str) -> None:
    """A kill at any moment leaves the old file whole."""
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(f"{path}.{JOB}.tmp", "wb") as file:
        torch.save(content, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


def keep_earlier(path: str) -> None:
    if os.path.exists(path):
        name = next(f"{path}.{n}" for n in itertools.count(1) if not os.path.exists(f"{path}.{n}"))
        os.rename(path, name)
        print(f"the earlier {path} is now {name}")


class Checkpoint:
    """Model, optimiser and position. Only rank 0 touches the file."""

    def __init__(self, path: str, network: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self.path, self.network, self.optimizer = path, network, optimizer

    def save(self, epoch: int, samples: int) -> None:
        if dist.get_rank() == 0:
            save({"network": self.network.state_dict(), "optimizer": self.optimizer.state_dict(),
                  "epoch": epoch, "samples": samples}, self.path)

    def resume(self) -> tuple[int, int]:
        """Returns the epochs completed, and the samples used of the next."""
        found: list[Any] = [None]
        if dist.get_rank() == 0 and os.path.exists(self.path):
            found[0] = torch.load(self.path, map_location="cpu")
            print(f"resumed from {self.path} in epoch {found[0]['epoch'] + 1}", flush=True)
        dist.broadcast_object_list(found)
        if found[0] is None:
            return 0, 0
        self.network.load_state_dict(found[0]["network"])
        # The rate stays this run's.
        groups = self.optimizer.state_dict()["param_groups"]
        self.optimizer.load_state_dict(found[0]["optimizer"] | {"param_groups": groups})
        return found[0]["epoch"], found[0]["samples"]


class Stop:
    """SIGTERM reaches each rank at another moment. A vote makes all stop after the same step."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.asked = device, False
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "asked", True))

    def agreed(self) -> bool:
        votes = torch.tensor([int(self.asked)], device=self.device)
        dist.all_reduce(votes)
        return bool(votes.item())


def train(arguments: argparse.Namespace, device: torch.device) -> bool:
    """Returns whether it finished."""
    torch.manual_seed(0)  # every rank makes the same data; put your own data set here
    inputs = torch.randn(2048, 10)
    dataset = TensorDataset(inputs, inputs @ torch.randn(10, 1))
    sampler: DistributedSampler[int] = DistributedSampler(dataset)
    loader = DataLoader(dataset, batch_size=arguments.batch_size, sampler=sampler)

    network = nn.Sequential(nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 1)).to(device)
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=arguments.lr)
    checkpoint = Checkpoint(arguments.checkpoint or f"{arguments.save}.{JOB}.checkpoint",
                            network, optimizer)
    first_epoch, samples = checkpoint.resume()
    stop = Stop(device)
    global_batch = arguments.batch_size * dist.get_world_size()

    for epoch in range(first_epoch, arguments.epochs):
        sampler.set_epoch(epoch)  # without this, every epoch has the same order
        total, steps = torch.zeros(1, device=device), 0
        for features, targets in itertools.islice(loader, samples // global_batch, None):
            if stop.agreed():
                checkpoint.save(epoch, samples)
                if dist.get_rank() == 0:
                    print(f"stopped in epoch {epoch + 1}; saved {checkpoint.path}", flush=True)
                return False
            loss = nn.functional.mse_loss(model(features.to(device)), targets.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
            steps += 1
            samples += global_batch
        samples = 0
        checkpoint.save(epoch + 1, samples)
        dist.all_reduce(total)
        if dist.get_rank() == 0:
            mean = total.item() / steps / dist.get_world_size()
            print(f"epoch={epoch + 1} loss={mean:.6g} ranks={dist.get_world_size()}", flush=True)

    if dist.get_rank() == 0:
        keep_earlier(arguments.save)
        save(network.state_dict(), arguments.save)
        print(f"saved {arguments.save}")
        if not arguments.checkpoint and os.path.exists(checkpoint.path):
            os.remove(checkpoint.path)
    return True


def main() -> None:
    arguments = parse_arguments()
    if "RANK" not in os.environ:
        sys.exit("train.py: RANK is not set; start it with srun --ddp or with torchrun")
    device = choose_device()
    backend = arguments.backend or ("nccl" if device.type == "cuda" else "gloo")
    if backend == "nccl" and device.type != "cuda":
        sys.exit("train.py: nccl needs a GPU, and PyTorch sees none")
    dist.init_process_group(backend)
    finished = True
    if arguments.check:
        check(device)
    else:
        finished = train(arguments, device)
    dist.barrier()  # rank 0 serves the store and saves, so nobody leaves before it is done
    dist.destroy_process_group()
    if not finished:
        sys.exit(128 + signal.SIGTERM)


if __name__ == "__main__":
    main()
