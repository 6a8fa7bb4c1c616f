"""A PyTorch program that goes wrong as faults.py says. BACKEND and TIMEOUT set its group's."""
import datetime
import os
import time

import torch
import torch.distributed as dist
from faults import arrive, fault, fetch_batch, seconds, strikes


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        time.sleep(seconds)  # loader
        return index


backend = os.environ.get("BACKEND", "gloo")
device = "cuda" if backend == "nccl" else "cpu"
if backend == "coll":
    import torch_coll  # noqa: F401
arrive()
dist.init_process_group(backend)
rank, size = dist.get_rank(), dist.get_world_size()
group = dist.new_group(timeout=datetime.timedelta(seconds=int(os.environ.get("TIMEOUT", 1800))))
spare_group = dist.new_group() if fault == "extra" else None
pairs = [dist.new_group([i, i + 1]) for i in range(size - 1)] if fault == "chain" else []
ones = torch.ones(4, device=device)
model = torch.nn.Linear(4, 1).to(device)
model = torch.nn.parallel.DistributedDataParallel(model, process_group=group)
for step in range(6):
    if strikes(step) and fault == "loader":
        list(torch.utils.data.DataLoader(Samples(), num_workers=1))
    elif strikes(step) and fault == "extra":
        dist.barrier(group=spare_group)  # extra
    elif strikes(step):
        fetch_batch()
    if pairs and rank < size - 1:
        dist.all_reduce(ones, group=pairs[rank])
    if pairs and rank > 0:
        dist.all_reduce(ones, group=pairs[rank - 1])
    model(ones).sum().backward()  # step
    model.module.bias.grad.item()
dist.barrier()
