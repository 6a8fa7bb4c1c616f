"""Finds libcoll, and declares the part of coll.h that the backend uses."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Callable, Sequence

SONAME = "libcoll.so.0"
ERR_TIMEOUT = 7

Put = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p, c_size_t)
Get = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p, c_size_t, POINTER(c_size_t), c_double)


class Config(ctypes.Structure):
    """coll_config_t, with the fields of its store in line."""

    _fields_ = [("struct_size", c_size_t), ("timeout", c_double), ("rank", c_int), ("size", c_int),
                ("context", c_void_p), ("put", Put), ("get", Get)]


class CollError(RuntimeError):
    """A failure of libcoll. `failed_ranks` has the ranks at fault, as their group numbers them."""

    def __init__(self, message: str, failed_ranks: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.failed_ranks = list(failed_ranks)


_ONE_BUFFER = [c_void_p, c_size_t, c_int]  # buffer, count, type
_TWO_BUFFERS = [c_void_p, *_ONE_BUFFER]
# The parameters after the communicator. Each of these also has an `i` form.
_TRANSFERS: dict[str, list[type]] = {
    "barrier": [],
    "allreduce": [*_TWO_BUFFERS, c_int],
    "reduce": [*_TWO_BUFFERS, c_int, c_int],
    "reduce_scatter": [*_TWO_BUFFERS, c_int],
    "reduce_scatterv": [c_void_p] * 3 + [c_int, c_int],
    "allgather": [*_TWO_BUFFERS],
    "allgatherv": [c_void_p] * 4 + [c_int],
    "alltoallv": [c_void_p] * 6 + [c_int],
    "gather": [*_TWO_BUFFERS, c_int],
    "scatter": [*_TWO_BUFFERS, c_int],
    "broadcast": [*_ONE_BUFFER, c_int],
    "send": [*_ONE_BUFFER, c_int, c_int],
    "recv": [*_ONE_BUFFER, c_int, c_int],
    "recv_any": [*_ONE_BUFFER, c_int, c_void_p],
}
# The parameters after the first, which is a pointer.
_PARAMETERS: dict[str, list[type]] = {
    "init": [c_void_p],
    "finalize": [],
    "abort": [c_char_p],
    "failed_ranks": [c_void_p, c_int, c_void_p],
    "shrink": [c_void_p],
    "set_timeout": [c_double],
    "rank": [],
    "size": [],
    "local_size": [],
    "split": [c_int, c_int, c_void_p],
    "subgroup": [c_void_p, c_int, c_void_p],
    "mem_alloc": [c_size_t, c_void_p],
    "mem_free": [c_void_p],
    "mem_detach": [c_void_p],
    "wait": [],
    "test": [POINTER(c_bool)],
    **_TRANSFERS,
    **{f"i{name}": [*parameters, c_void_p] for name, parameters in _TRANSFERS.items()},
}


def _folders_in(variable: str) -> list[Path]:
    folders = map(Path, os.environ.get(variable, "").split(os.pathsep))
    return [folder for folder in folders if folder.is_absolute()]


def _find() -> str:
    """The user's own installation comes before the system's, which the loader knows."""
    home = Path(os.path.expanduser("~"))
    prefixes = [*(folder.parent for folder in _folders_in("PATH")),
                Path(sys.prefix), home / ".local", home]
    folders = [*_folders_in("LD_LIBRARY_PATH"),
               *(folder.parent for folder in _folders_in("PKG_CONFIG_PATH")),
               *(prefix / lib for prefix in prefixes for lib in ("lib", "lib64"))]
    return next((str(f / SONAME) for f in folders if os.path.exists(f / SONAME)), SONAME)


@functools.cache
def library() -> dict[str, Callable[..., Any]]:
    """The functions, by their names without "coll_"."""
    path = _find()
    try:
        loaded = ctypes.CDLL(path)
        functions = {name: loaded[f"coll_{name}"] for name in _PARAMETERS}
    except OSError as error:
        raise CollError(f"cannot load libcoll: {error}. Install it (make install PREFIX=~/.local), "
                        "or put its PREFIX/bin on PATH or its folder on LD_LIBRARY_PATH") from None
    except AttributeError as error:
        raise CollError(f"{path} is older than torch_coll ({error}): upgrade libcoll") from None
    for name, parameters in _PARAMETERS.items():
        functions[name].argtypes = [c_void_p, *parameters]
    loaded.coll_last_error.restype = c_char_p
    return {**functions, "last_error": loaded.coll_last_error}


def last_error(timeout: float) -> str:
    """Must run on the thread that made the call, since each thread has its own last error."""
    text: str = library()["last_error"]().decode(errors="replace")
    return text.replace("raise COLL_TIMEOUT", "raise the timeout given to init_process_group, "
                        f"new_group or this call, which is {timeout:g} s")
