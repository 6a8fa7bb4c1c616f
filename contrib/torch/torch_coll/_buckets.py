"""Moves DDP's buckets into memory of coll_mem_alloc, which the ranks of a node sum in place.

Allocating is collective, so it happens where all ranks build a DDP model. DDP does not show its
buckets and rebuilds them once, so each moves by itself when it comes to be summed a second time.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import weakref
from collections import deque
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any

import torch

from ._library import CollError

if TYPE_CHECKING:
    from ._communicator import Communicator

SMALLEST_BYTES = 256 * 1024
MOST_MODELS = 16  # whose unused room is kept

_libc = ctypes.CDLL(None)
_libc.madvise.argtypes = [c_void_p, c_size_t, c_int]
_libc.munmap.argtypes = [c_void_p, c_size_t]


def _in_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE


class Slab:
    """One allocation. It takes memory only for its live pieces, each of which keeps it alive."""

    def __init__(self, communicator: Communicator, address: int, size: int) -> None:
        self._communicator, self._address, self._size = communicator, address, size
        self._pid = os.getpid()
        self._used = self.pieces = 0
        self._release = weakref.finalize(self, _free, communicator, address)
        self._release.atexit = False
        _libc.madvise(address, size, mmap.MADV_REMOVE)

    def take(self, size: int) -> Any:
        """A buffer, or None."""
        start = self._used if self.pieces else 0
        if start + size > self._size:
            return None
        self._used = start + _in_pages(size)
        self.pieces += 1
        piece = (ctypes.c_char * size).from_address(self._address + start)
        weakref.finalize(piece, self._give_back, start, _in_pages(size)).atexit = False
        return piece

    def _give_back(self, start: int, size: int) -> None:
        if os.getpid() == self._pid:  # a forked child shares the pages
            _libc.madvise(self._address + start, size, mmap.MADV_REMOVE)
        self.pieces -= 1

    def detach(self) -> None:
        self._communicator.call("mem_detach", self._address)
        self._release.detach()
        self._release = weakref.finalize(self, _libc.munmap, self._address, self._size)
        self._release.atexit = False


def _free(communicator: Communicator, address: int) -> None:
    with contextlib.suppress(CollError):  # closing has freed it, or this is a forked child
        communicator.call("mem_free", address)


class Buckets:
    def __init__(self, communicator: Communicator) -> None:
        self._communicator = communicator
        self.slabs: deque[Slab] = deque(maxlen=MOST_MODELS)
        self._all: weakref.WeakSet[Slab] = weakref.WeakSet()

    def reserve(self, parameters: list[Any]) -> None:
        """Collective."""
        if not self._communicator.in_one_node or self._communicator.size == 1:
            return
        size = sum(parameter.nbytes for parameter in parameters if parameter.is_cpu)
        buckets = size // SMALLEST_BYTES
        size = _in_pages(size) + buckets * mmap.PAGESIZE if buckets else 0
        address = c_void_p()
        # Without room, as under ulimit -f, the buckets stay. Other failures end DDP's next call.
        with contextlib.suppress(CollError):
            self._communicator.call("mem_alloc", size, byref(address))
        if address.value:
            self.slabs.append(Slab(self._communicator, address.value, size))
            self._all.add(self.slabs[-1])

    def adopt(self, bucket: Any) -> None:
        if type(bucket) is not torch.Tensor or bucket.device.type != "cpu":
            return
        storage = getattr(bucket, "untyped_storage")()
        # What has moved is not resizable, nor is what NumPy or another process shares.
        if not storage.resizable() or storage.nbytes() < SMALLEST_BYTES:
            return
        if not hasattr(storage, "_coll_has_summed"):
            storage._coll_has_summed = True
            return
        for slab in self.slabs:
            if (piece := slab.take(storage.nbytes())) is not None:
                ctypes.memmove(piece, storage.data_ptr(), storage.nbytes())
                shared: Any = torch.frombuffer(piece, dtype=torch.uint8)
                storage._swap_data_ptr_(shared.untyped_storage())
                return

    def detach(self) -> None:
        """Before the communicator goes: what tensors still use becomes ordinary memory."""
        self.slabs.clear()
        for slab in [slab for slab in self._all if slab.pieces]:
            for work in self._communicator.pending_collectives():
                work.finish()
            slab.detach()
            self._all.discard(slab)
