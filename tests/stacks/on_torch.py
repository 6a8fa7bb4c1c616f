"""on_torch.py BACKEND PORT: two ranks, of which one waits in each scene."""
import os
import sys
import time

import torch
import torch.distributed as dist
from scenes import announce, held, meet


class Stuck(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        while index == 1 and held("loader"): time.sleep(0.5)  # noqa: E701 @worker
        return index


def hook(gradient):
    announce("hook")
    while held("hook"): time.sleep(0.05)  # noqa: E701 @hook


def join(backend, port, rank, scene, waiter):
    meet(scene, rank == waiter)
    place = dict(init_method=f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)
    dist.init_process_group(backend, **place)  # @init_server @init_client


def collectives(rank):
    tensor = torch.ones(4)
    for scene, waiter in ("group_server", 0), ("group_client", 1):
        meet(scene, rank == waiter)
        group = dist.new_group([0, 1])  # @group_server @group_client
        dist.all_reduce(tensor, group=group)
    meet("all_reduce", rank == 0)
    dist.all_reduce(tensor)  # @all_reduce
    meet("barrier", rank == 0)
    dist.barrier()  # @barrier
    meet("recv", rank == 0)
    dist.send(tensor, 0) if rank else dist.recv(tensor, 1)  # @recv
    meet("handle", rank == 0)
    dist.all_reduce(tensor, async_op=True).wait()  # @handle


def train(rank):
    layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))
    model = torch.nn.parallel.DistributedDataParallel(layers)
    for step in range(3):
        if step == 2:
            meet("forward", rank == 0)
        loss = model(torch.rand(4, 4)).sum()  # @forward
        if step == 2:
            meet("backward", rank == 0)
        loss.backward()  # @backward


def alone():
    loss = torch.ones(1, requires_grad=True).sum()
    loss.register_hook(hook)
    loss.backward()
    announce("loader")
    for _ in torch.utils.data.DataLoader(Stuck(), num_workers=2):  # @loader
        pass
    matrix = torch.rand(500, 500)
    announce("compute")
    while held("compute"): matrix @ matrix  # noqa: E701 @compute
    announce("save")
    while held("save"): torch.save(matrix, os.environ["SCENES"] + "/saved")  # noqa: E701 @save


def main(backend, *ports):
    if backend == "coll":
        import torch_coll  # noqa: F401
    torch.set_num_threads(1)
    rank = int(os.fork() == 0)
    join(backend, ports[0], rank, "init_server", 0)
    dist.barrier()
    dist.destroy_process_group()
    join(backend, ports[1], rank, "init_client", 1)
    collectives(rank)
    train(rank)
    if rank == 0:
        alone()
    meet("exit", rank == 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
