"""PyTorch's tensors and operators in libcoll's terms, and what is refused."""

from __future__ import annotations

from typing import Any, Sequence

import torch
from torch import Tensor
from torch._C._distributed_c10d import ReduceOp

_UINT8 = 1
_TYPES = {torch.int8: 0, torch.uint8: _UINT8, torch.bool: _UINT8, torch.int32: 2, torch.int64: 3,
          torch.float16: 4, torch.bfloat16: 5, torch.float32: 6, torch.float64: 7}
_PARTS = {torch.complex32: torch.float16, torch.complex64: torch.float32,
          torch.complex128: torch.float64}
SUM, AVG, PROD, MIN, MAX = range(5)
_OPERATORS = [getattr(ReduceOp, name) for name in ("SUM", "AVG", "PRODUCT", "MIN", "MAX")]
_LOGICAL = {SUM: MAX, MAX: MAX, PROD: MIN, MIN: MIN}


def check_usable(tensor: Tensor) -> None:
    if not tensor.is_cpu:  # type: ignore[attr-defined]
        raise NotImplementedError(f"the coll backend takes CPU tensors, not one on {tensor.device}"
                                  ": for CUDA tensors use a group with the nccl backend")
    if tensor.layout != torch.strided:
        raise NotImplementedError(f"the coll backend takes no {tensor.layout} tensor in this call")


def check_blocks(blocks: Sequence[Tensor], ranks: int, like: Tensor, even: bool = True) -> None:
    if len(blocks) != ranks:
        raise ValueError(f"expected a tensor for each of {ranks} ranks, not {len(blocks)} tensors")
    for block in blocks:
        check_usable(block)
        check_fit(block, like, 1 if even else None)


def check_fit(whole: Tensor, part: Tensor, parts: int | None) -> None:
    if whole.dtype != part.dtype:
        raise ValueError(f"expected tensors of one type, not {whole.dtype} and {part.dtype}")
    if parts and whole.numel() != parts * part.numel():
        raise ValueError(f"expected {parts * part.numel()} elements, not {whole.numel()}")


def is_plain(tensor: Tensor) -> bool:
    """False also for wrappers, such as a functional collective's result, which own no memory."""
    wraps = type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__
    return tensor.is_contiguous() and not (wraps or tensor.is_conj() or tensor.is_neg())


def plain_copy(tensor: Tensor) -> Tensor:
    copy = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
    overwrite(copy, tensor)
    return copy


def byte_count(tensor: Tensor) -> int:
    return tensor.numel() * tensor.element_size()


def elements(tensor: Tensor) -> tuple[int, int]:
    """The count and type. Types that libcoll lacks travel as bytes."""
    if tensor.dtype in _TYPES:
        return tensor.numel(), _TYPES[tensor.dtype]
    return byte_count(tensor), _UINT8


def operator(options: Any) -> int:
    """Takes a call's options, a bare operator, or None."""
    wanted = ReduceOp.SUM if options is None else getattr(options, "reduceOp", options)
    for ours, theirs in enumerate(_OPERATORS):
        if wanted == theirs:
            return ours
    raise NotImplementedError("the coll backend reduces with SUM, AVG, PRODUCT, MIN and MAX, not "
                              "with bitwise operators or PREMUL_SUM: for bool use MIN and MAX")


def reduction(tensor: Tensor, options: Any) -> tuple[int, int, int]:
    """The count, type and operator."""
    op, dtype = operator(options), tensor.dtype
    if dtype == torch.bool:
        if op in _LOGICAL:
            return tensor.numel(), _UINT8, _LOGICAL[op]
    elif dtype in _TYPES:
        return tensor.numel(), _TYPES[dtype], op
    elif dtype in _PARTS and op in (SUM, AVG):
        return 2 * tensor.numel(), _TYPES[_PARTS[dtype]], op
    raise NotImplementedError(f"the coll backend cannot reduce {dtype} with this operator")


def overwrite(tensor: Tensor, values: Tensor) -> None:
    # The one mode in which any tensor may be written: a leaf, or one made in this mode.
    with torch.inference_mode():  # type: ignore[no-untyped-call]
        tensor.copy_(values.reshape(tensor.shape))


def joined(blocks: Sequence[Tensor]) -> Tensor:
    return torch.cat([block.detach().reshape(-1) for block in blocks])


def rows(tensor: Tensor, sizes: Sequence[int], ranks: int) -> Sequence[Tensor]:
    """Cuts the first dimension into `sizes`, or evenly if there are none."""
    length = tensor.shape[0]
    sizes = sizes or [length // ranks] * ranks
    if len(sizes) != ranks or sum(sizes) != length:
        raise ValueError(f"cannot cut {length} rows into {sizes} for {ranks} ranks")
    return tensor.detach().split_with_sizes(list(sizes))


def apart(source: Tensor, target: Tensor, in_place_offset: int | None) -> Tensor:
    """Copies `source` if it overlaps `target` other than in the way that libcoll allows."""
    check_usable(source)
    check_usable(target)
    if not (is_plain(source) and is_plain(target)):
        return plain_copy(source)
    offset = source.data_ptr() - target.data_ptr()
    overlaps = -byte_count(source) < offset < byte_count(target)
    return plain_copy(source) if overlaps and offset != in_place_offset else source
