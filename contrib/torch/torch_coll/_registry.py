"""Makes the backend known to PyTorch: as "coll", and under TORCH_COLL=1 in Gloo's place."""

from __future__ import annotations

import functools
import inspect
import warnings
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from torch_coll_autoload import replaces_gloo

from ._communicator import Communicator
from ._operations import Operations, operations_of
from ._pytorch import HAS_PYTHON_BACKENDS, RELEASE, Function, amend, c10d, dist
from ._shrink import create_shrunk_group, finalize_shrunk_group
from ._wireup import join
from ._work import see_through_holders


@functools.cache
def register() -> None:
    as_gloo = replaces_gloo()
    devices = {"devices": ["cpu"]} if RELEASE >= (2, 1) else {}
    dist.Backend.register_backend("coll", _create, extended_api=True, **devices)
    amend(c10d, "_finalize_shrunk_group", finalize_shrunk_group)
    amend(c10d, "_create_shrunk_process_group", create_shrunk_group)
    amend(DistributedDataParallel, "_register_builtin_comm_hook", _register_builtin_hook)
    if HAS_PYTHON_BACKENDS:
        _register_as_backend(as_gloo)
    else:
        amend(c10d, "_new_process_group_helper", functools.partial(_new_group, as_gloo))
        for module in dist, c10d:
            amend(module, "monitored_barrier", _monitored_barrier)


def _register_as_backend(as_gloo: bool) -> None:
    amend(c10d.BackendConfig, "__init__", _offer_devices)
    see_through_holders()
    amend(dist, "_verify_params_across_processes", _reserve_buckets)
    if as_gloo:
        dist.Backend.register_backend("gloo", _create, extended_api=True,
                                      devices=dist.Backend.backend_capability["gloo"])


def _offer_devices(original: Function, *arguments: Any, **named: Any) -> None:
    """Not when registering: a device may come later, and would get coll as its default."""
    accelerator = getattr(torch, "accelerator").current_accelerator()
    others = {"cuda", accelerator.type if accelerator else "cuda"}
    dist.Backend.backend_capability["coll"] = ["cpu", *sorted(others)]
    original(*arguments, **named)


def _create(options: Any, _: Any) -> Operations:
    """A subgroup is a split of the default group, unless that has another backend."""
    members, timeout = options.global_ranks_in_group, options.timeout.total_seconds()
    if members and (world := operations_of(dist.group.WORLD)):
        communicator = world.communicator.subgroup(members, timeout)
    else:
        handle = join(options.store, options.group_rank, options.group_size, timeout)
        communicator = Communicator(handle, timeout)
        if not members:
            communicator.open_nursery()
    if HAS_PYTHON_BACKENDS:
        from ._backend import BackendColl
        return BackendColl(communicator)
    from ._group import ProcessGroupColl
    group = ProcessGroupColl(communicator)
    group.store = options.store
    return group


def _new_group(as_gloo: bool, original: Function, *arguments: Any, **named: Any) -> Any:
    """Before 2.14 Gloo is built in, and a group in Python displaces the other devices' backends."""
    call = inspect.signature(original).bind(*arguments, **named)
    wanted = call.arguments["backend"]
    by_device = c10d.BackendConfig(wanted).get_device_backend_map() if RELEASE >= (2,) else {}
    names = {name.lower() for name in by_device.values() or [wanted]}
    if "coll" in names and len(names) > 1:
        raise ValueError(f'"{wanted}" needs PyTorch 2.14. With {torch.__version__}, give coll a '
                         'group of its own: new_group(backend="coll")')
    if not as_gloo or "gloo" not in names:
        return original(*arguments, **named)
    if len(names) > 1:
        warnings.warn(f'TORCH_COLL leaves "{wanted}" on Gloo: mixed groups need PyTorch 2.14')
        return original(*arguments, **named)
    call.arguments["backend"] = "coll"
    made = original(*call.args, **call.kwargs)
    group = made[0] if isinstance(made, tuple) else made
    if isinstance(group, Operations):  # the program still finds the name that it gave
        c10d._pg_map[group] = wanted, c10d._pg_map[group][1]
    return made


def _monitored_barrier(original: Function, group: Any = None, timeout: Any = None,
                       wait_all_ranks: bool = False) -> None:
    """Before 2.14, PyTorch refuses it to any backend that is not called "gloo"."""
    operations = operations_of(group or dist.group.WORLD)
    if not operations:
        original(group, timeout, wait_all_ranks)
        return
    if isinstance(timeout, float):
        timeout = c10d.timedelta(seconds=timeout)
    operations.monitored_barrier(timeout, wait_all_ranks)


def _reserve_buckets(original: Function, group: Any, parameters: Any, *rest: Any,
                     **named: Any) -> None:
    """All ranks come here together when they build a DDP model."""
    original(group, parameters, *rest, **named)
    if operations := operations_of(group):
        operations.communicator.buckets.reserve(parameters)


def _register_builtin_hook(original: Function, model: Any, kind: Any) -> None:
    """The float16 hook in C++ cannot read a future from Python, so its twin stands in."""
    if kind != dist.BuiltinCommHookType.FP16_COMPRESS or not operations_of(model.process_group):
        original(model, kind)
        return
    from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
    model.logger._set_comm_hook_name(str(kind))
    dist._register_comm_hook(model.reducer, model.process_group, fp16_compress_hook)
