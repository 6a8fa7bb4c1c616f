"""Lets libcoll's ranks meet through the store that comes with a process group."""

from __future__ import annotations

import ctypes
import time

from torch._C._distributed_c10d import Store

from ._library import CollError, Config, Get, Put, last_error, library


class _Callbacks:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.error: BaseException | None = None  # an exception cannot pass through C

    def put(self, _: int, key: bytes, value: int, size: int) -> int:
        try:
            self.store.set(key.decode(), ctypes.string_at(value, size).hex())
            return 0
        except BaseException as error:
            self.error = error
            return 1

    def get(self, _: int, key: bytes, value: int, capacity: int,
            size: ctypes._Pointer[ctypes.c_size_t], timeout: float) -> int:
        try:
            found = self._await(key.decode(), timeout)
        except BaseException as error:
            self.error = error
            return 1
        if not 0 < len(found) <= capacity:
            return 1
        ctypes.memmove(value, found, len(found))
        size[0] = len(found)
        return 0

    def _await(self, key: str, timeout: float) -> bytes:
        """Polls, because a Store.wait that times out spoils the connection in PyTorch 1.13."""
        start = time.monotonic()
        while not (found := self.store.compare_set(key, "", "")):
            waited = time.monotonic() - start
            if waited >= timeout:
                break
            time.sleep(min(0.001 + waited / 10, 0.1))
        return bytes.fromhex(found.decode())


def join(store: Store, rank: int, size: int, timeout: float) -> ctypes.c_void_p:
    """Returns a communicator, which the caller frees with coll_finalize."""
    callbacks = _Callbacks(store)
    config = Config(ctypes.sizeof(Config), timeout, rank, size, None,
                    Put(callbacks.put), Get(callbacks.get))
    handle = ctypes.c_void_p()
    if library()["init"](ctypes.byref(config), ctypes.byref(handle)):
        raise CollError(last_error(timeout)) from callbacks.error
    return handle
