"""An ordinary program on Hugging Face's Trainer, which takes its flags: prints its world."""
import os

import torch
from transformers import HfArgumentParser, Trainer, TrainingArguments


class Line(torch.nn.Linear):
    def forward(self, x):
        return {"loss": (super().forward(x) - 1).square().mean()}


(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
data = [{"x": torch.tensor([i / 8])} for i in range(8)]
torch.manual_seed(int(os.environ["RANK"]))
model = Line(1, 1)
Trainer(model, arguments, train_dataset=data).train()
os.write(1, f"\nworld {arguments.world_size} weight {model.weight.item():.6f}\n".encode())
