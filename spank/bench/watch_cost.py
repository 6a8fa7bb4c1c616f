"""What watching costs a training job. Each rank trains, and then measures its own watcher.

Step times vary by more than the target, so this counts the processor time of the watcher and its
stack readers, as if the rank had lost all of it.
"""

# Parts of PyTorch have no annotations.
# mypy: allow-untyped-calls

import os
import pathlib
import sys
import time

import torch
import torch.distributed as dist

SECONDS, TARGET_PERCENT, TARGET_MIB = 30, 0.5, 10


def processor_seconds(process: int) -> float:
    """Its own and that of the children that it has reaped."""
    fields = pathlib.Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def resident_mib(process: int) -> float:
    pages = int(pathlib.Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def train() -> int:
    layers = torch.nn.Sequential(torch.nn.Linear(784, 1024), torch.nn.Linear(1024, 10))
    model = torch.nn.parallel.DistributedDataParallel(layers)
    end, steps = time.monotonic() + SECONDS, 0
    going = torch.ones(1)
    while going.item():
        model(torch.ones(256, 784)).sum().backward()
        steps += 1
        going.fill_(time.monotonic() < end)
        dist.broadcast(going, 0)
    return steps


def main() -> bool:
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    watcher = os.getppid()
    start, before = time.monotonic(), processor_seconds(watcher)
    steps = train()
    percent = 100 * (processor_seconds(watcher) - before) / (time.monotonic() - start)
    children = pathlib.Path(f"/proc/{watcher}/task/{watcher}/children").read_text().split()
    mib = sum(resident_mib(int(process)) for process in [watcher, *map(int, children)]
              if process != os.getpid())
    print(f"rank {dist.get_rank()}, {steps} steps: the watcher takes {percent:.2f}% of their time "
          f"(target: under {TARGET_PERCENT}) and {mib:.1f} MiB (under {TARGET_MIB})")
    return percent >= TARGET_PERCENT or mib >= TARGET_MIB


sys.exit(main())
