"""One operation in flight: libcoll's requests, the tensors they use, and its future."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import deque
from ctypes import byref, c_bool, c_int, c_void_p
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Optional, Sequence

import torch
from torch import Tensor
from torch._C._distributed_c10d import Work as TorchWork
from torch.futures import Future

from ._library import CollError, library
from ._pytorch import HAS_PYTHON_BACKENDS, Function, amend, private, uncompiled
from ._tensors import is_plain, overwrite, plain_copy, room_for

if TYPE_CHECKING:
    from ._communicator import Communicator

_NO_TIME = timedelta(0)
_is_profiling = private._autograd._profiler_enabled
_begin_event = private._autograd._record_function_with_args_enter

# An older PyTorch's C++ code may hold a Work without its Python half, whose methods then vanish.
# DDP has at most two such at a time. It asks each for its future, or its end, or both at once.
_unclaimed: deque[Work] = deque(maxlen=4)
_this_thread = threading.local()


def may_block(options: Any) -> bool:
    """Whether the caller is about to wait, with no limit of its own. That saves a request."""
    return not (getattr(options, "asyncOp", True) or options.timeout > _NO_TIME or _is_profiling())


@uncompiled
class Work(TorchWork):
    """Is put together inside a `with` block, whose end hands it to the communicator. If it may
    block, it runs within that block instead."""

    ordered = True  # a collective, not a message
    after: Sequence[Work] = ()
    source: Optional[c_int] = None  # of a receive
    _blocks = _done = False
    _error: Optional[Exception] = None
    _future: Optional[Future[list[Tensor]]] = None
    _event: Any = None  # in a profile
    _limit: Optional[timedelta] = None  # in place of the group's timeout

    def __init__(self, communicator: Communicator, title: str, inputs: Sequence[Tensor],
                 result: list[Tensor], options: Any = None) -> None:
        TorchWork.__init__(self)
        self._communicator = communicator
        self._result = result
        self._requests: list[c_void_p] = []
        self._buffers: list[Tensor] = []
        self._copies: list[tuple[Tensor, Tensor]] = []
        self._lock = threading.RLock()  # a future's callback may come back to its work
        if may_block(options):
            self._blocks = True
        elif (limit := getattr(options, "timeout", _NO_TIME)) > _NO_TIME:
            self._limit = limit
        if _is_profiling():
            self._event = _begin_event(f"coll:{title}", *inputs)

    def __enter__(self) -> Work:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self.ordered:
            self._communicator.collectives += 1
        if self._blocks:
            if (self._copies or self.after) and not failure:
                self.finish()
            self._done = True
            return
        if not HAS_PYTHON_BACKENDS:
            _unclaimed.append(self)
        if failure:
            self._copies = []
        self._communicator.track(self)
        if self._event is not None:
            self._end_event_with_future()

    def _end_event_with_future(self) -> None:
        """An event that ends on another thread may overlap others, as Gloo's do."""
        self._future = Future()
        profiler = getattr(torch, "ops").profiler
        self._event = profiler._call_end_callbacks_on_jit_fut(self._event, self._future)
        self._communicator.finish_soon(self)

    def reads(self, tensor: Tensor) -> int:
        """The address of the tensor's values in row-major order, valid until the work is done."""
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

    def writes_blocks(self, blocks: Sequence[Tensor]) -> int:
        """As `writes`, for tensors of one type laid end to end."""
        whole, parts = room_for(blocks)
        if blocks[0].device.type != "cpu":
            plain_copy(blocks[0].new_empty(1))  # waits for the kernels that still use them
        self._copies += zip(blocks, parts)
        return self.reads(whole)

    def start(self, function: str, *arguments: Any) -> None:
        if self._blocks:
            self._communicator.call(function, *arguments)
            return
        request = c_void_p()
        self._communicator.call("i" + function, *arguments, byref(request))
        self._requests.append(request)

    def finish(self) -> None:
        """Waits and delivers the result, or keeps the error for `wait` and the future."""
        with self._lock:
            if self._done:
                return
            for earlier in self.after:
                earlier.finish()
            if self._limit:
                with self._communicator.timeout_of(self._limit.total_seconds()):
                    self._end_requests()
            else:
                self._end_requests()
            if self._copies and not self._error:
                self._copy_back()
            self.after, self._buffers, self._copies, self._done = (), [], [], True
            if self._future:
                self._resolve(self._future)
            self._communicator.forget(self)

    def _end_requests(self) -> None:
        while self._requests:
            if status := library()["wait"](self._requests.pop()):
                self._error = self._communicator.error(status)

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
        if not self._done and self._event is None and self._lock.acquire(blocking=False):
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
        if not self._blocks:
            self._await(timeout)
        if self._error:
            raise self._error
        return True

    def _await(self, timeout: Optional[timedelta]) -> None:
        if timeout and not self.completes_within(timeout.total_seconds()):
            raise CollError(f"timed out after waiting {timeout.total_seconds():g} s for an "
                            "operation, which is still pending")
        if not HAS_PYTHON_BACKENDS:
            self._claim(hold_until_next=timeout is not None)  # C++ always passes one
        if self._event is not None and not (self._done or self._communicator.in_callback()):
            with contextlib.suppress(Exception):  # `wait` raises it with its own type
                self._event.wait()
        self.finish()

    def get_future(self) -> Future[list[Tensor]]:
        if getattr(_this_thread, "sought", None) is _SOUGHT:
            _this_thread.sought = self
            return Future()
        if not HAS_PYTHON_BACKENDS:
            self._claim()
        if not self._future:
            self._make_future()
        assert self._future
        # C++ takes an exception that was set for a value. One raised in `then` is an error.
        return self._future.then(Future.wait)

    def _make_future(self) -> None:
        with self._lock:
            if self._future:
                return
            self._future = Future()
            if self._done:
                self._resolve(self._future)
            else:
                self._communicator.finish_soon(self)

    def has_future(self) -> bool:
        return self._future is not None

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> Optional[Exception]:
        return self._error

    def source_rank(self) -> int:
        if self.source is None:
            raise RuntimeError("only a receive has a source rank")
        return self.source.value

    _source_rank = source_rank

    def result(self) -> list[Tensor]:
        self.wait()
        return self._result


class Finished(Work):
    """Stands for a blocking call that needed no copies, at a fraction of a work's cost."""

    _blocks = _done = True
    _lock = threading.RLock()

    def __init__(self, result: list[Tensor]) -> None:
        TorchWork.__init__(self)
        self._result = result


def _has_ended(request: c_void_p) -> bool:
    done = c_bool()
    library()["test"](request, byref(done))  # coll_wait reports the status again
    return done.value


_SOUGHT = object()


def _behind(holder: Any) -> Optional[Work]:
    _this_thread.sought = _SOUGHT
    try:
        with contextlib.suppress(RuntimeError):  # some of Gloo's have no future
            holder.get_future()
        return _this_thread.sought if isinstance(_this_thread.sought, Work) else None
    finally:
        _this_thread.sought = None


def see_through_holders() -> None:
    """PyTorch hands out a backend's work inside a holder that passes on only `wait` and
    `get_future`. The other methods find the work by way of the latter."""
    def passing_on(name: str) -> Function:
        def method(original: Function, holder: Any) -> Any:
            work = _behind(holder) if type(holder) is TorchWork else None
            return getattr(work, name)() if work else original(holder)
        return method

    for name in "is_completed", "is_success", "exception", "result", "source_rank", "_source_rank":
        amend(TorchWork, name, passing_on(name))
