"""PyTorch calls `load` at the end of every `import torch`. So this stands outside the package, and
imports nothing of it or of PyTorch unless TORCH_COLL is on."""

import os


def replaces_gloo() -> bool:
    value = os.environ.get("TORCH_COLL", "")
    word = value.strip().lower()
    if word not in ("1", "on", "true", "yes", "0", "off", "false", "no", ""):
        raise ValueError(f"TORCH_COLL is {value!r}, but must be 1 or 0")
    return word in ("1", "on", "true", "yes")


def load() -> None:
    if replaces_gloo():
        __import__("torch_coll")
