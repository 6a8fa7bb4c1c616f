"""The worker for Gloo through PyTorch: worker.c, loaded from the given file, calls back here."""

import ctypes
import functools
import importlib
import sys
from typing import Any

# By name, so that type checks do not depend on which PyTorch is installed.
torch = importlib.import_module("torch")
dist = torch.distributed

ALLREDUCE, REDUCE_SCATTER, ALLGATHER, ALLTOALL, BROADCAST = 0, 2, 3, 4, 7


class Call(ctypes.Structure):
    _fields_ = [("send", ctypes.c_void_p), ("recv", ctypes.c_void_p), ("count", ctypes.c_size_t),
                *((name, ctypes.c_int) for name in ("collective", "dtype", "op", "root"))]


Callback = ctypes.CFUNCTYPE(None, ctypes.POINTER(Call))


class Library(ctypes.Structure):
    _fields_ = [("rank", ctypes.c_int), ("size", ctypes.c_int), ("call", Callback),
                ("allocate", ctypes.c_void_p), ("release", ctypes.c_void_p)]


@functools.cache
def view(address: int, count: int) -> Any:
    return torch.frombuffer((ctypes.c_float * count).from_address(address), dtype=torch.float32)


def call(pointer: Any) -> None:
    c, size = pointer.contents, dist.get_world_size()
    if c.collective == ALLREDUCE:  # always in place: Gloo has no other form
        dist.all_reduce(view(c.recv, c.count))
    elif c.collective == REDUCE_SCATTER:
        dist.reduce_scatter_tensor(view(c.recv, c.count), view(c.send, c.count * size))
    elif c.collective == ALLGATHER:
        dist.all_gather(list(view(c.recv, c.count * size).chunk(size)), view(c.send, c.count))
    elif c.collective == ALLTOALL:
        dist.all_to_all_single(view(c.recv, c.count * size), view(c.send, c.count * size))
    elif c.collective == BROADCAST:
        dist.broadcast(view(c.send, c.count), c.root)
    else:
        dist.barrier()


def main() -> None:
    worker = ctypes.CDLL(sys.argv[1])
    worker.worker_begin()
    dist.init_process_group("gloo")
    library = Library(dist.get_rank(), dist.get_world_size(), Callback(call),
                      ctypes.cast(worker.ordinary_memory, ctypes.c_void_p),
                      ctypes.cast(worker.free, ctypes.c_void_p))
    worker.worker_serve(ctypes.byref(library), f"PyTorch {torch.__version__}".encode())


main()
