"""Lightning, with its layout from Slurm's variables."""
import os

import lightning
import torch

fabric = lightning.Fabric(accelerator="cpu", strategy="ddp",
                          num_nodes=int(os.environ["SLURM_NNODES"]),
                          devices=int(os.environ["SLURM_NTASKS_PER_NODE"]))
fabric.launch()
total = fabric.all_reduce(torch.tensor(fabric.global_rank + 1), reduce_op="sum")
os.write(1, f"result: rank {fabric.global_rank} sum {total.item()}\n".encode())
fabric.barrier()
