"""agent.py KIND SECONDS: a Gloo group that sums until the file `stop` exists.

With `save`, rank 0 alone handles SIGTERM, and needs so long to save.
"""
import os
import signal
import sys
import time

import torch
import torch.distributed as dist


def say(text):
    os.write(1, f"{text}\n".encode())


def save(*_):
    time.sleep(float(sys.argv[2]))
    with open("saved", "w") as file:
        file.write("whole\n")
    os._exit(0)


dist.init_process_group("gloo")
if sys.argv[1] == "save" and dist.get_rank() == 0:
    signal.signal(signal.SIGTERM, save)
say(f"ready in a world of {dist.get_world_size()}")
while sys.argv[1] == "save":
    time.sleep(1)
stop = torch.zeros(1)
while not stop.item():
    time.sleep(0.2)
    stop = torch.tensor([float(os.path.exists("stop"))])
    dist.all_reduce(stop)
say(f"finished in a world of {dist.get_world_size()}")
