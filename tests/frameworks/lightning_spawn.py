"""Lightning as people run it in a shell: it starts its second process itself."""
import os

import lightning

fabric = lightning.Fabric(accelerator="cpu", devices=2, strategy="ddp")
fabric.launch()
mean = fabric.all_reduce(fabric.global_rank + 1.0)
os.write(1, f"rank {fabric.global_rank} mean {mean.item():g}\n".encode())
