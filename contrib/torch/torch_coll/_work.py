"""One operation in flight: libcoll's requests, the tensors they use, and its future."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import deque
from ctypes import byref, c_bool, c_void_p
from datetime import timedelta
from typing import TYPE_CHECKING, Optional

import torch
from torch import Tensor
from torch._C._distributed_c10d import Work as TorchWork
from torch.futures import Future

from ._library import CollError, check, library
from ._tensors import check_usable, is_plain, overwrite, plain_copy

if TYPE_CHECKING:
    from ._communicator import Communicator

# PyTorch's C++ code may hold a Work without its Python half, whose methods then vanish. DDP has
# at most two such at a time. It asks each for its future, or its end, or both in one breath.
_unclaimed: deque[Work] = deque(maxlen=4)
_this_thread = threading.local()


class Work(TorchWork):
    """Is put together inside a `with` block, whose end hands it to the communicator."""

    def __init__(self, communicator: Communicator, result: list[Tensor],
                 ordered: bool = True) -> None:
        super().__init__()
        self.ordered = ordered  # a collective, not a message
        self.after: list[Work] = []
        self.source: Optional[int] = None  # of a receive
        self._communicator = communicator
        self._result = result
        self._requests: list[c_void_p] = []
        self._buffers: list[Tensor] = []
        self._copies: list[tuple[Tensor, Tensor]] = []
        self._lock = threading.RLock()  # a future's callback may come back to its work
        self._done = False
        self._error: Optional[Exception] = None
        self._future: Optional[Future[list[Tensor]]] = None

    def __enter__(self) -> Work:
        return self

    def __exit__(self, *_: object) -> None:
        _unclaimed.append(self)
        self._communicator.track(self)

    def reads(self, tensor: Tensor) -> int:
        """The address of the tensor's values in row-major order, valid until the work is done."""
        check_usable(tensor)
        if not is_plain(tensor):
            tensor = plain_copy(tensor)
        self._buffers.append(tensor)
        return tensor.data_ptr()

    def writes(self, tensor: Tensor) -> int:
        """As `reads`, and what is written there ends up in the tensor."""
        address = self.reads(tensor)
        if self._buffers[-1] is not tensor:
            self._copies.append((tensor, self._buffers[-1]))
        return address

    def writes_blocks(self, blocks: list[Tensor]) -> int:
        """As `writes`, for tensors of one type and size laid end to end."""
        joined = torch.empty(len(blocks), blocks[0].numel(), dtype=blocks[0].dtype, device="cpu")
        self._copies += zip(blocks, joined)
        return self.reads(joined)

    def start(self, function: str, *arguments: int) -> None:
        request = c_void_p()
        check(getattr(library(), function)(self._communicator.handle(), *arguments, byref(request)))
        self._requests.append(request)

    def finish(self) -> None:
        """Waits and delivers the result, or keeps the error for `wait` and the future."""
        with self._lock:
            if self._done:
                return
            while self.after:
                self.after.pop(0).finish()
            while self._requests:
                try:
                    check(library().coll_wait(self._requests.pop()))
                except CollError as error:
                    self._error = error
            if self._copies and not self._error:
                self._copy_back()
            self._buffers, self._copies, self._done = [], [], True
            if self._future:
                self._resolve(self._future)
            self._communicator.forget(self)

    def _copy_back(self) -> None:
        try:
            for tensor, values in self._copies:
                overwrite(tensor, values)
        except RuntimeError as error:
            self._error = error

    def _resolve(self, future: Future[list[Tensor]]) -> None:
        if self._error:
            future.set_exception(self._error)  # type: ignore[arg-type]
        else:
            future.set_result(self._result)

    def _claim(self, hold_until_next: bool = False) -> None:
        _this_thread.held = self if hold_until_next else None
        with contextlib.suppress(ValueError):
            _unclaimed.remove(self)

    def is_completed(self) -> bool:
        if not self._done and self._lock.acquire(blocking=False):
            try:
                if all(map(_has_ended, self._requests)):
                    self.finish()
            finally:
                self._lock.release()
        return self._done

    def completes_within(self, seconds: float) -> bool:
        start = time.monotonic()
        while not self.is_completed() and (waited := time.monotonic() - start) < seconds:
            time.sleep(min(waited / 10, 0.01))
        return self._done

    def wait(self, timeout: Optional[timedelta] = None) -> bool:
        if timeout and not self.completes_within(timeout.total_seconds()):
            raise CollError(f"timed out after waiting {timeout.total_seconds():g} s for an "
                            "operation, which is still pending")
        self._claim(hold_until_next=timeout is not None)  # C++ always passes one
        self.finish()
        if self._error:
            raise self._error
        return True

    def get_future(self) -> Future[list[Tensor]]:
        self._claim()
        with self._lock:
            if not self._future:
                self._future = Future()
                if self._done:
                    self._resolve(self._future)
                else:
                    self._communicator.finish_soon(self)
            # C++ takes an exception that was set for a value. One raised in `then` is an error.
            return self._future.then(Future.wait)

    def has_future(self) -> bool:
        return self._future is not None

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> Optional[Exception]:
        return self._error

    def source_rank(self) -> int:
        if self.source is None:
            raise RuntimeError("only a receive has a source rank")
        return self.source

    _source_rank = source_rank

    def result(self) -> list[Tensor]:
        self.wait()
        return self._result


def _has_ended(request: c_void_p) -> bool:
    done = c_bool()
    library().coll_test(request, byref(done))  # coll_wait reports the status again
    return done.value
