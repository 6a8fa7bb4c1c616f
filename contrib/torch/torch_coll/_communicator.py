"""The life of one libcoll communicator and of the works pending on it."""

from __future__ import annotations

import contextlib
import multiprocessing.util
import os
import queue
import sys
import threading
import time
from collections import OrderedDict
from ctypes import byref, c_int, c_void_p
from typing import Any, Iterator, Optional, Sequence

from ._buckets import Buckets
from ._library import ERR_TIMEOUT, CollError, last_error, library
from ._work import Work

# How long a closed group waits for messages that nobody waited for, and that may never match.
MESSAGE_GRACE_SECONDS = 5
# After a timeout, how long it lets the others end their last call before it gives up on them.
PARTING_SECONDS = 1

_live: list[Communicator] = []


class World:
    """What a communicator shares with its splits."""

    has_timed_out = False  # so a rank may never come to close


class Communicator:
    """Its thread completes futures, and in the end waits for the other ranks to close too."""

    def __init__(self, handle: c_void_p, timeout: float, world: Optional[World] = None) -> None:
        self.world = world or World()
        self._functions = library()
        self._handle = handle
        self.rank: int = self._functions["rank"](handle)
        self.size: int = self._functions["size"](handle)
        self.in_one_node: bool = self._functions["local_size"](handle) == self.size
        self.timeout = timeout
        self.collectives = 0  # so far
        self.buckets = Buckets(self)
        self.nursery: Optional[Communicator] = None
        self.store: object = None  # that this rank serves, for as long as others may use it
        self._pid = os.getpid()
        self._closed = False
        self._callers: list[None] = []  # counts the threads that use the handle
        self._failed_ranks: Optional[list[int]] = None  # once the handle is gone
        self._pending: OrderedDict[Work, None] = OrderedDict()
        self._queue: queue.SimpleQueue[Optional[Work]] = queue.SimpleQueue()
        # Not on demand, since Python 3.12 starts no thread at exit.
        self._thread = threading.Thread(target=self._serve, name="torch_coll", daemon=True)
        self._thread.start()
        if not any(other._pid == self._pid for other in _live):
            # Unlike atexit, this also runs in the children of multiprocessing.
            multiprocessing.util.Finalize(None, _close_all, exitpriority=0)
        _live.append(self)

    def call(self, function: str, *arguments: Any) -> None:
        self._callers.append(None)
        try:
            if self._closed:
                raise CollError("this process group has been destroyed")
            if status := self._functions[function](self._handle, *arguments):
                raise self.error(status)
        finally:
            self._callers.pop()

    def error(self, status: int) -> CollError:
        """Of this thread's last call."""
        self.world.has_timed_out |= status == ERR_TIMEOUT
        return CollError(last_error(self.timeout), self.failed_ranks())

    def failed_ranks(self) -> list[int]:
        self._callers.append(None)
        try:
            if self._failed_ranks is not None:
                return list(self._failed_ranks)
            ranks, count = (c_int * self.size)(), c_int()
            self._functions["failed_ranks"](self._handle, ranks, self.size, byref(count))
            return list(ranks[:count.value])
        finally:
            self._callers.pop()

    def set_timeout(self, seconds: float) -> None:
        self.call("set_timeout", seconds)
        self.timeout = seconds

    @contextlib.contextmanager
    def timeout_of(self, seconds: float) -> Iterator[None]:
        earlier = self.timeout
        try:
            with contextlib.suppress(CollError):  # the call within reports a closed group
                self.set_timeout(seconds)
            yield
        finally:
            with contextlib.suppress(CollError):
                self.set_timeout(earlier)

    def derive(self, function: str, *arguments: Any) -> Communicator:
        handle = c_void_p()
        self.call(function, *arguments, byref(handle))
        return Communicator(handle, self.timeout, None if function == "shrink" else self.world)

    def open_nursery(self) -> None:
        """Subgroups come from a twin, so that they need not share this one's timeout or failure."""
        self.nursery = self.derive("split", 0, self.rank)

    def subgroup(self, ranks: Sequence[int], timeout: float) -> Communicator:
        """Only the members call it."""
        parent = self.nursery or self
        with parent.timeout_of(timeout):
            return parent.derive("subgroup", (c_int * len(ranks))(*ranks), len(ranks))

    def track(self, work: Work) -> None:
        """Also looks at two older works, so that those which nobody waits for do not pile up."""
        for _ in range(min(2, len(self._pending))):
            with contextlib.suppress(KeyError, RuntimeError, StopIteration):  # a thread was faster
                oldest = next(iter(self._pending))
                self._pending.move_to_end(oldest)
                if not oldest.has_future():
                    oldest.is_completed()
        self._pending[work] = None

    def forget(self, work: Work) -> None:
        self._pending.pop(work, None)

    def pending_collectives(self) -> list[Work]:
        return [work for work in list(self._pending) if work.ordered]

    def in_callback(self) -> bool:
        return threading.current_thread() is self._thread

    def finish_soon(self, work: Work) -> None:
        if not work.ordered:  # a message may take for ever, and must not hold up the queue
            threading.Thread(target=work.finish, daemon=True).start()
        elif self.in_callback():  # which may wait for it
            work.finish()
        else:
            self._queue.put(work)

    def abort(self, reason: str) -> None:
        with contextlib.suppress(CollError):  # it has failed already
            self.call("abort", reason.encode(errors="replace"))
        if self.nursery:
            self.nursery.abort(reason)

    def close(self) -> None:
        """Does not wait for the others to close, so ranks may close their groups in any order."""
        if self._closed or self._pid != os.getpid():
            return
        self.buckets.detach()
        self._closed = True
        self._queue.put(None)
        if self.nursery:
            self.nursery.close()

    def _serve(self) -> None:
        for work in iter(self._queue.get, None):
            work.finish()
            del work  # do not hold its tensors while idle
        for work in list(self._pending):
            if not work.ordered and not work.completes_within(MESSAGE_GRACE_SECONDS):
                self._functions["abort"](self._handle,
                                         b"the group was closed with a message pending")
            work.finish()
        self._failed_ranks = self.failed_ranks()
        if self.world.has_timed_out:
            time.sleep(PARTING_SECONDS)
            self._functions["abort"](self._handle, b"the group was closed after a timeout")
        while self._callers:
            time.sleep(0.001)
        self._functions["finalize"](self._handle)  # the works have reported any failure
        self.store = None
        _live.remove(self)


def _close_all() -> None:
    error = sys.exc_info()[1] or getattr(sys, "last_value", None)
    failing = error and not (isinstance(error, SystemExit) and not error.code)
    own = [communicator for communicator in list(_live) if communicator._pid == os.getpid()]
    for communicator in own if failing else []:
        communicator.abort(f"Python is exiting on {error!r}")
    for communicator in own:
        communicator.close()
    for communicator in own:
        communicator._thread.join()
