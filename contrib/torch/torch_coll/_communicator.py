"""The life of one libcoll communicator and of the works pending on it."""

from __future__ import annotations

import contextlib
import multiprocessing.util
import os
import queue
import sys
import threading
from collections import OrderedDict
from ctypes import c_void_p
from typing import Optional

from ._library import CollError, library
from ._work import Work

# How long a closed group waits for messages that nobody waited for, and that may never match.
MESSAGE_GRACE_SECONDS = 5

_live: list[Communicator] = []


class Communicator:
    """Its thread completes futures, and in the end waits for the other ranks to close too."""

    def __init__(self, handle: c_void_p) -> None:
        self._handle = handle
        self._pid = os.getpid()
        self._closed = False
        self._pending: OrderedDict[Work, None] = OrderedDict()
        self._queue: queue.SimpleQueue[Optional[Work]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="torch_coll", daemon=True)
        self._thread.start()
        if not any(other._pid == self._pid for other in _live):
            # Unlike atexit, this also runs in the children of multiprocessing.
            multiprocessing.util.Finalize(None, _close_all, exitpriority=0)
        _live.append(self)

    def handle(self) -> c_void_p:
        if self._closed:
            raise CollError("this process group has been destroyed")
        return self._handle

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

    def finish_soon(self, work: Work) -> None:
        if not work.ordered:  # a message may take for ever, and must not hold up the queue
            threading.Thread(target=work.finish, daemon=True).start()
        elif threading.current_thread() is self._thread:  # a callback, which may wait for it
            work.finish()
        else:
            self._queue.put(work)

    def abort(self, reason: str) -> None:
        if not self._closed:
            library().coll_abort(self._handle, reason.encode(errors="replace"))

    def close(self) -> None:
        """Returns at once, so ranks may close their groups in any order."""
        self._closed = True
        self._queue.put(None)

    def _serve(self) -> None:
        for work in iter(self._queue.get, None):
            work.finish()
            del work  # do not hold its tensors while idle
        for work in list(self._pending):
            if not work.ordered and not work.completes_within(MESSAGE_GRACE_SECONDS):
                library().coll_abort(self._handle, b"the group was closed with a message pending")
            work.finish()
        library().coll_finalize(self._handle)  # the works have reported any failure
        _live.remove(self)


def _close_all() -> None:
    error = sys.exc_info()[1] or getattr(sys, "last_value", None)
    failing = error and not (isinstance(error, SystemExit) and not error.code)
    own = [communicator for communicator in list(_live) if communicator._pid == os.getpid()]
    for communicator in own:
        if failing:
            communicator.abort(f"Python is exiting on {error!r}")
        communicator.close()
    for communicator in own:
        communicator._thread.join()
