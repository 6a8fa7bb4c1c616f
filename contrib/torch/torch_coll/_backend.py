"""The backend as PyTorch has it from 2.14: one device's part of an ordinary process group."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from ._communicator import Communicator
from ._operations import Operations
from ._pytorch import private

Backend: Any = private._distributed_c10d.Backend

# The wrapper of TORCH_DISTRIBUTED_DEBUG=DETAIL holds a backend without its Python half.
_open: set[BackendColl] = set()


class BackendColl(Operations, Backend):  # type: ignore[misc]
    # C++ asks the class for each of these, and would be sent back to itself by the inherited ones.
    supports_splitting = True
    supports_coalescing = False
    supports_time_estimate = False
    supports_reconfigure = False
    supports_window = False

    def __init__(self, communicator: Communicator) -> None:
        super().__init__(communicator)
        _open.add(self)

    def shutdown(self) -> None:
        super().shutdown()
        _open.discard(self)

    @property
    def options(self) -> Any:
        return Backend.Options("coll", timedelta(seconds=self.communicator.timeout))

    def perform_nocolor_split(self, device: Any) -> None:
        """PyTorch calls it on the ranks outside a new group, which have no part here."""

    def split(self, store: Any, ranks: list[int], opts: Any) -> BackendColl:
        """For `split_group`, which all ranks call. PyTorch 2.14 cannot take None from Python, so an
        outsider gets a group of its own, which is dropped when the accelerator's answers None."""
        members = ranks if self._rank in ranks else [self._rank]
        return BackendColl(self.communicator.subgroup(members, opts._timeout.total_seconds()))
