"""Submits a function through submitit, which prepares PyTorch in the way that is named."""
import os
import sys

import submitit


def mean(way):
    import torch
    import torch.distributed as dist

    if way != "nothing":
        submitit.helpers.TorchDistributedEnvironment().export(overwrite=way == "overwrite")
    dist.init_process_group("gloo")
    total = torch.tensor(dist.get_rank() + 1.0)
    dist.all_reduce(total)
    result = f"rank {dist.get_rank()} mean {total.item() / dist.get_world_size():g}"
    dist.destroy_process_group()
    return f"{result} {os.environ['MASTER_ADDR']}"


executor = submitit.AutoExecutor("logs", cluster="slurm")
executor.update_parameters(nodes=2, tasks_per_node=1, slurm_srun_args=["--ddp"])
print(*executor.submit(mean, sys.argv[1]).results(), sep="\n")
