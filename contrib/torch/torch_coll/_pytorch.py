"""What differs between PyTorch's releases, and how the backend reaches into them."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, TypeVar

import torch
import torch.distributed

Class = TypeVar("Class", bound=type)
Function = Callable[..., Any]

RELEASE = tuple(map(int, torch.__version__.split(".")[:2]))
# Before, only a whole ProcessGroup can be written in Python.
HAS_PYTHON_BACKENDS = RELEASE >= (2, 14)

# These have no annotations, or others in each release.
private: Any = torch._C
dist: Any = torch.distributed
c10d: Any = dist.distributed_c10d


def amend(owner: Any, name: str, function: Function) -> None:
    """Has `function(original, ...)` run for `owner.name(...)`, if this release has that name."""
    if original := getattr(owner, name, None):
        @functools.wraps(original)
        def amended(*arguments: Any, **named: Any) -> Any:
            return function(original, *arguments, **named)

        setattr(owner, name, amended)


def uncompiled(cls: Class) -> Class:
    """Keeps torch.compile out of the public methods, which work on addresses."""
    frames = getattr(getattr(private, "_dynamo", None), "eval_frame", None)
    for name, method in list(vars(cls).items()):
        if not inspect.isfunction(method) or name.startswith("_"):
            continue
        # The public way imports the whole compiler, and slows each call.
        if frames and hasattr(frames, "_FrameExecStrategy"):
            skip = frames._FrameAction.SKIP
            frames.set_code_exec_strategy(method.__code__, frames._FrameExecStrategy(skip, skip))
            setattr(method, "_torchdynamo_disable", True)
        elif RELEASE >= (2, 1):
            setattr(cls, name, getattr(torch, "_disable_dynamo")(method))
    return cls
