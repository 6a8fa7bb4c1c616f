"""Finds libcoll, and declares the part of coll.h that the backend uses."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path

SONAME = "libcoll.so.0"

Put = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p, c_size_t)
Get = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p, c_size_t, POINTER(c_size_t), c_double)


class Config(ctypes.Structure):
    """coll_config_t, with the fields of its store in line."""

    _fields_ = [("struct_size", c_size_t), ("timeout", c_double), ("rank", c_int), ("size", c_int),
                ("context", c_void_p), ("put", Put), ("get", Get)]


class CollError(RuntimeError):
    """A failure of libcoll. The message names the rank at fault."""


_ONE_BUFFER = [c_void_p, c_void_p, c_size_t, c_int]  # comm, buffer, count, type
_TWO_BUFFERS = [c_void_p, c_void_p, c_void_p, c_size_t, c_int]  # comm, send, recv, count, type
_PARAMETERS: dict[str, list[type]] = {
    "coll_init": [c_void_p, c_void_p],
    "coll_finalize": [c_void_p],
    "coll_abort": [c_void_p, c_char_p],
    "coll_set_timeout": [c_void_p, c_double],
    "coll_wait": [c_void_p],
    "coll_test": [c_void_p, POINTER(c_bool)],
    "coll_ibarrier": [c_void_p, c_void_p],
    "coll_iallreduce": [*_TWO_BUFFERS, c_int, c_void_p],
    "coll_ireduce": [*_TWO_BUFFERS, c_int, c_int, c_void_p],
    "coll_ireduce_scatter": [*_TWO_BUFFERS, c_int, c_void_p],
    "coll_iallgather": [*_TWO_BUFFERS, c_void_p],
    "coll_ialltoall": [*_TWO_BUFFERS, c_void_p],
    "coll_igather": [*_TWO_BUFFERS, c_int, c_void_p],
    "coll_iscatter": [*_TWO_BUFFERS, c_int, c_void_p],
    "coll_ibroadcast": [*_ONE_BUFFER, c_int, c_void_p],
    "coll_isend": [*_ONE_BUFFER, c_int, c_int, c_void_p],
    "coll_irecv": [*_ONE_BUFFER, c_int, c_int, c_void_p],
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
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(_find())
    except OSError as error:
        raise CollError(f"cannot load libcoll: {error}. Install it (make install PREFIX=~/.local), "
                        "or put its PREFIX/bin on PATH or its folder on LD_LIBRARY_PATH") from None
    for name, parameters in _PARAMETERS.items():
        getattr(loaded, name).argtypes = parameters
    loaded.coll_last_error.restype = c_char_p
    return loaded


def check(status: int) -> None:
    """Must run on the thread that made the call, since each thread has its own last error."""
    if status != 0:
        raise CollError(library().coll_last_error().decode(errors="replace"))
