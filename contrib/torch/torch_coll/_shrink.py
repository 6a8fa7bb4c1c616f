"""shrink_group: the process group around the survivors' communicator, and a store for it."""

from __future__ import annotations

import os
import socket
from datetime import timedelta
from typing import Any

import torch

from ._operations import Operations
from ._pytorch import HAS_PYTHON_BACKENDS, Function, c10d, dist

_ADDRESS_BYTES = 512


def finalize_shrunk_group(original: Function, info: Any, excluded: set[int], new: Any) -> Any:
    """PyTorch takes `excluded` for global ranks, and on trust."""
    if isinstance(new, Operations):
        members = dist.get_process_group_ranks(info["process_group"])
        excluded = {members[rank] for rank in new.left_out}
    return original(info, excluded, new)


def create_shrunk_group(original: Function, new: Any, ranks: list[int], metadata: Any,
                        is_default: bool) -> Any:
    """PyTorch's own labels any CPU backend as Gloo, on which DDP crashes, and connects again to
    the old store. Its caller goes on with `ranks` and `metadata`."""
    if not isinstance(new, Operations):
        return original(new, ranks, metadata, is_default)
    communicator, name = new.communicator, metadata["new_group_name"]
    if is_default:
        ranks[:] = range(communicator.size)
        communicator.open_nursery()
    metadata["store"] = store = dist.PrefixStore(f"{name}/", _living_store(new, metadata["store"]))
    group: Any = new
    if HAS_PYTHON_BACKENDS:
        group = dist.ProcessGroup(store, communicator.rank, communicator.size)
        for device in c10d.BackendConfig(metadata["backend_name"]).get_device_backend_map():
            if device == "cpu" or ":" not in metadata["backend_name"]:
                group._register_backend(torch.device(device), group.BackendType.CUSTOM, new)
        group._set_default_backend(group.BackendType.CUSTOM)
    else:
        group.store = store
    group._set_group_name(name)
    group._set_group_desc("default:shrunken" if is_default
                          else f"{metadata['original_group_name']}:shrunk")
    return group


def _living_store(new: Operations, old: Any) -> Any:
    """A TCPStore may have died with a rank, so the new rank 0 serves another."""
    inner = old
    while isinstance(inner, dist.PrefixStore):
        inner = inner.underlying_store
    if not isinstance(inner, dist.TCPStore):
        return old
    communicator = new.communicator
    options = {"timeout": timedelta(seconds=communicator.timeout), "wait_for_workers": False,
               "use_libuv": inner.libuvBackend}
    address = bytearray(_ADDRESS_BYTES)
    if communicator.rank == 0:
        host = _own_address(inner.host, inner.port)
        communicator.store = server = dist.TCPStore(host, 0, is_master=True, **options)
        address[:] = f"{host} {server.port}".encode().ljust(_ADDRESS_BYTES)
    new.broadcast(torch.frombuffer(address, dtype=torch.uint8)).wait()
    host, port = address.decode().split()
    return communicator.store or dist.TCPStore(host, int(port), **options)


def _own_address(old_host: str, port: int) -> str:
    """On the network where the old store was. Connecting a datagram socket sends nothing."""
    if address := os.environ.get("DDP_NODE_ADDR"):
        return address
    family, kind, _, _, target = socket.getaddrinfo(old_host, port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(target)
        return str(probe.getsockname()[0])
