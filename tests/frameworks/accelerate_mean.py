"""An ordinary Accelerate program: the mean of 1 to the number of ranks."""
import os

import torch
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
mean = accelerator.reduce(torch.tensor(accelerator.process_index + 1.0), "mean")
os.write(1, f"rank {accelerator.process_index} mean {mean.item():g}\n".encode())
accelerator.end_training()
