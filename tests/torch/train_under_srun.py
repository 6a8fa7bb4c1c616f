"""What a user's script does: joins through the environment, trains, and just ends."""

import torch
import torch.distributed as dist

import torch_coll

dist.init_process_group("coll")
torch.manual_seed(dist.get_rank())
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1, bias=False))
optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
for _ in range(60):
    points = torch.randn(16, 2)
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(points), points @ torch.tensor([[2.0], [-3.0]])).backward()
    optimizer.step()

with open("/proc/self/maps") as maps:
    library = next(line.split()[-1] for line in maps if "libcoll.so" in line)
weights = " ".join(f"{weight:.3f}" for weight in model.module.weight[0].tolist())
print(f"rank {dist.get_rank()}: {weights} with {torch_coll.__file__} and {library}\n", end="")
