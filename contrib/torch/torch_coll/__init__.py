"""Importing this registers libcoll with torch.distributed as the backend "coll"."""

from ._library import CollError
from ._operations import failed_ranks
from ._registry import register

__all__ = ["CollError", "failed_ranks"]

register()
