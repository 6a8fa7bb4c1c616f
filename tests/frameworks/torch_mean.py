"""An ordinary PyTorch program: the mean of 1 to the number of ranks."""
import os

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1.0)
dist.all_reduce(total)
os.write(1, f"rank {dist.get_rank()} mean {total.item() / dist.get_world_size():g}\n".encode())
dist.destroy_process_group()
