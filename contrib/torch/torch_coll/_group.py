"""The backend as PyTorch allows it before 2.14: a whole process group, for every device."""

from __future__ import annotations

from typing import Any

import torch
from torch._C._distributed_c10d import ProcessGroup

from ._operations import Operations


class ProcessGroupColl(Operations, ProcessGroup):  # type: ignore[misc]
    supports_splitting = False
    store: Any = None
    _name = _description = ""

    # The names before 2.13.
    _allgather_base: Any = Operations.all_gather_single
    allgather_into_tensor_coalesced = Operations.all_gather_single_coalesced
    _reduce_scatter_base: Any = Operations.reduce_scatter_single
    reduce_scatter_tensor_coalesced = Operations.reduce_scatter_single_coalesced
    alltoall_base: Any = Operations.all_to_all_single

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def get_group_store(self) -> Any:
        return self.store

    @property
    def _device_types(self) -> list[torch.device]:
        return [torch.device("cpu")]

    def _get_backend(self, device: torch.device) -> ProcessGroupColl:
        return self
