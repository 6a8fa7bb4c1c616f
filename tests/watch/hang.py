"""hang.py FAULT RANK [SECONDS]: a PyTorch program in which one rank goes wrong at the third step.

Tests find the guilty line by the comment at its end. BACKEND and TIMEOUT set the group's.
"""
import datetime
import os
import signal
import sys
import threading
import time

import torch
import torch.distributed as dist

fault, guilty = sys.argv[1], int(sys.argv[2]) == int(os.environ["RANK"])
seconds = float(sys.argv[3]) if len(sys.argv) > 3 else 1000


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        time.sleep(seconds)  # loader
        return index


def save(length):
    with open("model.ckpt", "wb", buffering=0) as file:
        for _ in range(int(length * 5)):
            file.write(bytes(1000))
            time.sleep(0.2)


def fetch_batch():
    if fault in ("sleep", "chain", "straggle"):
        time.sleep(seconds)  # sleep
    elif fault == "lock":
        lock = threading.Lock()
        lock.acquire()
        lock.acquire()  # lock
    elif fault == "loop":
        while sum(range(1000)): pass  # noqa: E701  # loop
    elif fault == "stop":
        os.kill(os.getpid(), signal.SIGSTOP)  # stop
    elif fault == "loader":
        list(torch.utils.data.DataLoader(Samples(), num_workers=1))
    elif fault == "extra":
        dist.barrier(group=spare_group)  # extra
    elif fault == "save":
        save(seconds)
    elif fault == "log":
        with open("train.log", "w", buffering=1) as log:
            while log.write("retrying\n"): time.sleep(0.2)  # noqa: E701  # log
    elif fault == "crash":
        raise RuntimeError("bad batch")
    elif fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)


backend = os.environ.get("BACKEND", "gloo")
if backend == "coll":
    import torch_coll  # noqa: F401
if guilty and fault == "late":
    time.sleep(seconds)  # late
if guilty and fault == "leave":
    sys.exit(0)
dist.init_process_group(backend, timeout=datetime.timedelta(seconds=1800))
rank, size = dist.get_rank(), dist.get_world_size()
group = dist.new_group(timeout=datetime.timedelta(seconds=int(os.environ.get("TIMEOUT", 1800))))
spare_group = dist.new_group() if fault == "extra" else None
pairs = [dist.new_group([i, i + 1]) for i in range(size - 1)] if fault == "chain" else []
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1), process_group=group)
for step in range(6):
    if guilty and (step == 2 or fault == "straggle" or (step == 4 and fault == "sleep")):
        fetch_batch()
    if pairs and rank < size - 1:
        dist.all_reduce(torch.ones(1), group=pairs[rank])
    if pairs and rank > 0:
        dist.all_reduce(torch.ones(1), group=pairs[rank - 1])
    model(torch.ones(4)).sum().backward()  # step
dist.barrier()
