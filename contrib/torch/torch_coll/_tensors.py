"""PyTorch's tensors and operators in libcoll's terms, and what is refused."""

from __future__ import annotations

from ctypes import c_size_t
from typing import Any, Callable, Sequence

import torch
from torch import Tensor
from torch._C._distributed_c10d import ReduceOp

_UINT8 = 1
_TYPES = {torch.int8: 0, torch.uint8: _UINT8, torch.bool: _UINT8, torch.int32: 2, torch.int64: 3,
          torch.float16: 4, torch.bfloat16: 5, torch.float32: 6, torch.float64: 7}
_PARTS = {torch.complex32: torch.float16, torch.complex64: torch.float32,
          torch.complex128: torch.float64}
SUM, AVG, PROD, MIN, MAX, BAND, BOR, BXOR = range(8)
_NAMES = "SUM", "AVG", "PRODUCT", "MIN", "MAX", "BAND", "BOR", "BXOR"
_OPERATORS = [getattr(ReduceOp, name) for name in _NAMES]
_LOGICAL = {SUM: MAX, MAX: MAX, PROD: MIN, MIN: MIN, BAND: BAND, BOR: BOR, BXOR: BXOR}


def check_usable(tensor: Tensor) -> None:
    if tensor.is_meta:
        raise NotImplementedError("the coll backend takes no tensor on the meta device")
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


def is_plain(tensor: Any) -> bool:
    """Whether libcoll can use its memory. Wrappers, like a functional result, own none."""
    if type(tensor) is not Tensor:
        if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
            return False
    return bool(tensor.is_cpu and tensor.layout is torch.strided and tensor.is_contiguous()
                and not (tensor.is_conj() or tensor.is_neg()))


def plain_copy(tensor: Tensor) -> Tensor:
    """In host memory. From an accelerator it waits for the current stream."""
    check_usable(tensor)
    if tensor.device.type != "cpu":
        with torch.no_grad():
            tensor = tensor.cpu()
        if is_plain(tensor):
            return tensor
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


def counts(blocks: Sequence[Tensor], each: Callable[[Tensor], tuple[int, ...]] = elements) -> Any:
    """For an uneven call: the count that `each` gives for every block."""
    return (c_size_t * len(blocks))(*(each(block)[0] for block in blocks))


def operator(options: Any) -> int:
    """Takes a call's options, a bare operator, or None."""
    wanted = ReduceOp.SUM if options is None else getattr(options, "reduceOp", options)
    for ours, theirs in enumerate(_OPERATORS):
        if wanted == theirs:
            return ours
    raise NotImplementedError(f"the coll backend reduces only with {', '.join(_NAMES)}")


def reduction(tensor: Tensor, options: Any) -> tuple[int, int, int]:
    """The count, type and operator."""
    op, dtype = operator(options), tensor.dtype
    if op >= BAND and (dtype.is_floating_point or dtype.is_complex):
        raise RuntimeError(f"Cannot use ReduceOp.{_NAMES[op]} with non-integral {dtype}")
    if dtype is torch.bool:
        if op in _LOGICAL:
            return tensor.numel(), _UINT8, _LOGICAL[op]
    elif dtype in _TYPES:
        return tensor.numel(), _TYPES[dtype], op
    elif dtype in _PARTS and op in (SUM, AVG):
        return 2 * tensor.numel(), _TYPES[_PARTS[dtype]], op
    raise NotImplementedError(f"the coll backend cannot reduce {dtype} with {_NAMES[op]}")


def overwrite(tensor: Tensor, values: Tensor) -> None:
    # The one mode in which any tensor may be written: a leaf, or one made in this mode.
    with torch.inference_mode():  # type: ignore[no-untyped-call]
        tensor.copy_(values.reshape(tensor.shape))


def room_for(blocks: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
    """Host memory for blocks of one type laid end to end, and each block's part of it."""
    sizes = [block.numel() for block in blocks]
    whole = torch.empty(sum(sizes), dtype=blocks[0].dtype, device="cpu")
    return whole, whole.split_with_sizes(sizes)


def joined(blocks: Sequence[Tensor]) -> Tensor:
    whole, parts = room_for(blocks)
    for part, block in zip(parts, blocks):
        overwrite(part, block if block.device.type == "cpu" else plain_copy(block))
    return whole


def row_counts(tensor: Tensor, sizes: Sequence[int], ranks: int) -> Any:
    """As `counts`, for a first dimension cut into `sizes`, or evenly if there are none."""
    length = tensor.shape[0]
    sizes = sizes or [length // ranks] * ranks
    if len(sizes) != ranks or sum(sizes) != length or min(sizes) < 0:
        raise ValueError(f"cannot cut {length} rows into {sizes} for {ranks} ranks")
    row = elements(tensor)[0] // max(length, 1)
    return (c_size_t * ranks)(*(size * row for size in sizes))


def apart(source: Tensor, target: Tensor, in_place_offset: int | None) -> Tensor:
    """Copies `source` if it overlaps `target` other than in the way that libcoll allows."""
    if not (is_plain(source) and is_plain(target)):
        return plain_copy(source)
    offset = source.data_ptr() - target.data_ptr()
    overlaps = -byte_count(source) < offset < byte_count(target)
    return plain_copy(source) if overlaps and offset != in_place_offset else source
