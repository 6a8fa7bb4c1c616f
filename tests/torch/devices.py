"""Tensors on an accelerator pass through host memory. Without DEVICE=cuda a stand-in serves, which
has memory that libcoll cannot address, but no streams."""

import importlib
import os

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import known
from harness import IS_BACKEND, RELEASE, run


def define_device():
    """Each tensor keeps its values in an attribute. It must be made before the group."""
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("toy")

    def empty(size, *_, dtype=None, **__):
        tensor = torch._C._acc.create_empty_tensor(tuple(size), dtype or torch.float32)
        tensor.held = torch.empty(size, dtype=dtype)
        return tensor

    def copy(source, target, _=False):
        getattr(target, "held", target).copy_(getattr(source, "held", source))
        return target

    define_device.library = library = torch.library.Library("aten", "IMPL", "PrivateUse1")
    for name, function in ("empty.memory_format", empty), ("empty_strided", empty), \
                          ("_copy_from", copy):
        library.impl(name, function)
    return "toy"


def join(rank, size, backend="coll"):
    device = os.environ.get("DEVICE")
    if not device and RELEASE < (2, 10):
        importlib.import_module("torch._lazy.ts_backend").init()
        device = "lazy"
    device = device or define_device()
    dist.init_process_group(backend, f"file://{os.getcwd()}/store", rank=rank, world_size=size)
    return device


def every_operation(rank, size):
    device = join(rank, size)
    peers = range(size)

    def new(*values):
        return torch.tensor(values, dtype=torch.float32).to(device)

    def holds(tensors, values):
        assert all(tensor.device.type == device for tensor in tensors)
        found = [value for tensor in tensors for value in tensor.cpu().tolist()]
        assert found == list(values), found

    tensor = new(rank, 1)
    dist.all_reduce(tensor)
    holds([tensor], [sum(peers), size])
    holds(dist.all_reduce(tensor, async_op=True).get_future().wait(),
          [size * sum(peers), size * size])
    dist.broadcast(tensor := new(rank), 1)
    holds([tensor], [1])
    dist.reduce(tensor := new(rank), 1)
    holds([tensor], [sum(peers) if rank == 1 else rank])
    dist.all_gather(blocks := [new(-1) for _ in peers], new(rank))
    holds(blocks, peers)
    dist.all_gather_into_tensor(whole := new(*[-1] * size), new(rank))
    holds([whole], peers)
    dist.reduce_scatter_tensor(tensor, whole)
    holds([tensor], [size * rank])
    dist.reduce_scatter(tensor, [new(peer + 1) for peer in peers])
    holds([tensor], [size * (rank + 1)])
    dist.gather(new(2 * rank), blocks if rank == 1 else None, 1)
    dist.scatter(tensor, blocks if rank == 1 else None, 1)
    holds([tensor], [2 * rank])
    dist.all_to_all_single(whole, new(*[10 * rank + peer for peer in peers]))
    holds([whole], [10 * peer + rank for peer in peers])
    dist.all_to_all(blocks, [new(10 * rank + peer) for peer in peers])
    holds(blocks, [10 * peer + rank for peer in peers])
    sent = dist.isend(new(rank), (rank + 1) % size)
    assert dist.recv(tensor) == (rank - 1) % size and sent.wait()
    holds([tensor], [(rank - 1) % size])


def a_busy_stream(rank, size):
    join(rank, size)
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.zeros(1 << 20, device="cuda")
        torch.cuda._sleep(500_000_000)
        future = dist.all_reduce(tensor.add_(rank + 1), async_op=True).get_future()
        assert torch.all(future.wait()[0] == size * (size + 1) / 2)


def ddp_on_cuda(rank, size):
    join(rank, size)
    model = known.train(DistributedDataParallel(known.network().cuda()))
    known.check_weights(model.parameters(), size)


def beside_nccl(rank, size):
    join(rank, size, "cpu:coll,cuda:nccl")
    assert isinstance(dist.group.WORLD._get_backend(torch.device("cuda")), dist.ProcessGroupNCCL)
    for device in "cpu", "cuda":
        dist.all_reduce(tensor := torch.ones(1, device=device))
        assert tensor.item() == size


run(every_operation, backend=None)
if os.environ.get("DEVICE") == "cuda":
    run(a_busy_stream, backend=None)
    run(ddp_on_cuda, backend=None)
    if IS_BACKEND:
        run(beside_nccl, nodes=[0], backend=None)  # NCCL takes one rank for each GPU
