"""Importing this registers libcoll with torch.distributed as the backend "coll"."""

import torch
import torch.distributed as dist

from ._group import ProcessGroupColl
from ._library import CollError

__all__ = ["CollError"]

_options = {} if torch.__version__.startswith(("1.", "2.0.")) else {"devices": ["cpu"]}
dist.Backend.register_backend("coll", ProcessGroupColl, **_options)  # type: ignore[no-untyped-call]
