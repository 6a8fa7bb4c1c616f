"""An ordinary Lightning program. Each rank sees other data, and all must end with one weight."""
import os

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def training_step(self, batch):
        return -(self.weight * batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1.0)


nodes, devices = int(os.environ["NNODES"]), int(os.environ["LOCAL_WORLD_SIZE"])
trainer = lightning.Trainer(
    accelerator="cpu", strategy="ddp", num_nodes=nodes, devices=devices, max_epochs=1,
    logger=False, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False,
)
model = Model()
trainer.fit(model, torch.utils.data.DataLoader(torch.arange(1.0, nodes * devices + 1)))
os.write(1, f"rank {trainer.global_rank} mean {model.weight.item():g}\n".encode())
