"""torch.distributed's operations as calls to libcoll. PyTorch fixes the methods' names."""

from __future__ import annotations

import sys
import warnings
import weakref
from ctypes import byref, c_int
from datetime import timedelta
from typing import Any, Optional, Sequence, Union

import torch
from torch import Tensor

from ._barrier import BARRIER_TAG, monitored_barrier
from ._communicator import Communicator
from ._pytorch import RELEASE, c10d, uncompiled
from ._tensors import (SUM, apart, byte_count, check_blocks, check_fit, counts, elements,
                       is_plain, joined, operator, reduction, row_counts)
from ._work import Finished, Work, may_block

# PyTorch wraps most arguments in a list of one, a relic of driving several GPUs from one process.
OneTensor = Union[Tensor, Sequence[Tensor]]
OneList = Union[Sequence[Tensor], Sequence[Sequence[Tensor]]]

_UNCHECKED: Any = {"check_invariants": False} if RELEASE >= (2,) else {}  # or PyTorch warns


def _one(tensors: OneTensor) -> Tensor:
    if type(tensors) is not list and isinstance(tensors, Tensor):
        return tensors
    if len(tensors) != 1:
        raise NotImplementedError(f"the coll backend takes one tensor a rank, not {len(tensors)}")
    return tensors[0]


def _blocks(lists: OneList) -> list[Tensor]:
    return [block for item in lists for block in ([item] if isinstance(item, Tensor) else item)]


def _is_even(blocks: Sequence[Tensor]) -> bool:
    return all(block.numel() == blocks[0].numel() for block in blocks)


@uncompiled
class Operations:
    """What the two forms of the backend share. It comes before PyTorch's class among the bases."""

    supports_shrinking = True
    left_out: Sequence[int] = ()  # by the shrink that made it

    def __init__(self, communicator: Communicator) -> None:
        self._rank, self._size = communicator.rank, communicator.size
        super().__init__(self._rank, self._size)  # type: ignore[call-arg]
        self.communicator = communicator
        # PyTorch 1.13 destroys a group by dropping it.
        weakref.finalize(self, communicator.close).atexit = False

    def getBackendName(self) -> str:
        return "coll"

    def set_timeout(self, timeout: timedelta) -> None:
        self.communicator.set_timeout(timeout.total_seconds())

    def shutdown(self) -> None:
        self.communicator.close()

    def abort(self) -> None:
        self.communicator.abort("the process group was aborted")
        self.shutdown()

    def shrink(self, excluded: list[int], flags: int = 0, opts: Any = None) -> Operations:
        """libcoll agrees who goes on, since ranks may blame different ones of several."""
        new = type(self)(self.communicator.derive("shrink"))
        new.left_out = self.communicator.failed_ranks()
        if new.left_out != sorted(excluded):
            warnings.warn(f"shrink_group left out the ranks that cannot go on, {new.left_out}, "
                          f"rather than {sorted(excluded)}")
        return new

    def _get_sequence_number_for_group(self) -> int:
        return self.communicator.collectives

    def _set_sequence_number_for_group(self) -> None:
        """All ranks count from 0, so there is nothing to agree."""

    def _root(self, options: Any, root: int) -> int:
        """A caller gives options, or a root in their place, or one by name."""
        if options is not None:
            root = getattr(options, "rootRank", options)
        if not 0 <= root < self._size:
            raise ValueError(f"the root {root} is not among the group's {self._size} ranks")
        return root

    def barrier(self, opts: Any = None) -> Work:
        with Work(self.communicator, "barrier", [], [], opts) as work:
            work.after = self.communicator.pending_collectives()
            work.start("barrier")
        return work

    def monitored_barrier(self, timeout: Any = None, wait_all_ranks: bool = False) -> None:
        """A caller gives the timeout, or options that hold it."""
        timeout = getattr(timeout, "timeout", timeout)
        unset = timeout is None or timeout < timedelta(0)
        seconds = self.communicator.timeout if unset else timeout.total_seconds()
        monitored_barrier(self.communicator, seconds, wait_all_ranks)

    def broadcast(self, tensors: OneTensor, opts: Any = None, root: int = 0) -> Work:
        tensor, root = _one(tensors), self._root(opts, root)
        with Work(self.communicator, "broadcast", [tensor], [tensor], opts) as work:
            address = work.reads(tensor) if root == self._rank else work.writes(tensor)
            work.start("broadcast", address, *elements(tensor), root)
        return work

    def allreduce(self, tensors: OneTensor, opts: Any = None, op: Any = None) -> Work:
        tensor, opts = _one(tensors), op if opts is None else opts
        if may_block(opts) and is_plain(tensor):  # the commonest small call, so kept short
            address = tensor.data_ptr()
            self.communicator.call("allreduce", address, address, *reduction(tensor, opts))
            self.communicator.collectives += 1
            return Finished([tensor])
        if tensor.is_sparse:
            return self._allreduce_sparse(tensor, opts)
        # With no Python between autograd and this call, the caller is DDP's reducer.
        if self.communicator.buckets.slabs and (caller := sys._getframe().f_back):
            if caller.f_code.co_name == "_engine_run_backward":
                self.communicator.buckets.adopt(tensor)
        return self.allreduce_coalesced([tensor], opts)

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any = None) -> Work:
        with Work(self.communicator, "all_reduce", tensors, tensors[:], opts) as work:
            for tensor in tensors:
                address = work.writes(tensor)
                work.start("allreduce", address, address, *reduction(tensor, opts))
        return work

    def _allreduce_sparse(self, tensor: Tensor, opts: Any) -> Work:
        """Every rank gathers all entries and adds them up in rank order. It blocks."""
        if operator(opts) != SUM:
            raise NotImplementedError("the coll backend reduces sparse tensors with SUM only")
        own = tensor.detach().coalesce().cpu()
        lengths = torch.empty(self._size, dtype=torch.int64, device="cpu")
        self.all_gather_single(lengths, lengths.new_tensor([len(own.values())])).wait()
        gathered = []
        for part in own.indices().t(), own.values():
            gathered.append(part.new_empty(int(lengths.sum()), *part.shape[1:]))
            self.allgather(gathered[-1].split_with_sizes(lengths.tolist()), part).wait()
        indices, values = gathered
        with Work(self.communicator, "sparse_all_reduce", [tensor], [tensor]) as work:
            total = torch.sparse_coo_tensor(indices.t(), values, own.shape, **_UNCHECKED)
            with torch.no_grad():
                tensor.copy_(total.coalesce().to(tensor.device))
        return work

    def reduce(self, tensors: OneTensor, opts: Any = None, op: Any = None, root: int = 0) -> Work:
        tensor, root = _one(tensors), self._root(opts, root)
        op = getattr(opts, "reduceOp", op)
        with Work(self.communicator, "reduce", [tensor], [tensor], opts) as work:
            address = work.writes(tensor) if root == self._rank else work.reads(tensor)
            work.start("reduce", address, address, *reduction(tensor, op), root)
        return work

    def allgather(self, outputs: OneList, inputs: OneTensor, opts: Any = None) -> Work:
        blocks, tensor = _blocks(outputs), _one(inputs)
        with Work(self.communicator, "all_gather", [tensor], blocks, opts) as work:
            self._start_allgather(work, blocks, tensor)
        return work

    def allgather_coalesced(self, outputs: list[list[Tensor]], inputs: list[Tensor],
                            opts: Any = None) -> Work:
        if len(outputs) != self._size:
            raise ValueError(f"the output lists should be equal to world size, {self._size}")
        if any(len(of_rank) != len(inputs) for of_rank in outputs):
            raise ValueError(f"invalid output size: expected {len(inputs)} tensors for each rank")
        with Work(self.communicator, "all_gather", inputs, _blocks(outputs), opts) as work:
            for i, tensor in enumerate(inputs):
                self._start_allgather(work, [of_rank[i] for of_rank in outputs], tensor)
        return work

    def _start_allgather(self, work: Work, blocks: list[Tensor], tensor: Tensor) -> None:
        check_blocks(blocks, self._size, tensor, even=False)
        check_fit(blocks[self._rank], tensor, 1)
        source, target = work.reads(tensor), work.writes_blocks(blocks)
        count, dtype = elements(tensor)
        if _is_even(blocks):
            work.start("allgather", source, target, count, dtype)
        else:
            work.start("allgatherv", source, target, counts(blocks), None, dtype)

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        return self.all_gather_single_coalesced([output], [input], opts)

    def all_gather_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor],
                                    opts: Any = None) -> Work:
        with Work(self.communicator, "all_gather", inputs, outputs[:], opts) as work:
            for whole, part in zip(outputs, inputs):
                check_fit(whole, part, self._size)
                source = work.reads(apart(part, whole, self._rank * byte_count(part)))
                work.start("allgather", source, work.writes(whole), *elements(part))
        return work

    def reduce_scatter(self, outputs: OneTensor, inputs: OneList, opts: Any = None,
                       op: Any = None) -> Work:
        tensor, blocks, opts = _one(outputs), _blocks(inputs), op if opts is None else opts
        check_blocks(blocks, self._size, tensor, even=False)
        check_fit(blocks[self._rank], tensor, 1)
        with Work(self.communicator, "reduce_scatter", blocks, [tensor], opts) as work:
            source, target = work.reads(joined(blocks)), work.writes(tensor)
            count, *how = reduction(tensor, opts)
            if _is_even(blocks):
                work.start("reduce_scatter", source, target, count, *how)
            else:
                each = counts(blocks, lambda block: reduction(block, opts))
                work.start("reduce_scatterv", source, target, each, *how)
        return work

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [input], opts)

    def reduce_scatter_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor],
                                        opts: Any = None) -> Work:
        with Work(self.communicator, "reduce_scatter", inputs, outputs[:], opts) as work:
            for part, whole in zip(outputs, inputs):
                check_fit(whole, part, self._size)
                source = work.reads(apart(whole, part, -self._rank * byte_count(part)))
                work.start("reduce_scatter", source, work.writes(part), *reduction(part, opts))
        return work

    def gather(self, outputs: OneList, inputs: OneTensor, opts: Any = None, root: int = 0) -> Work:
        tensor, blocks, root = _one(inputs), _blocks(outputs), self._root(opts, root)
        check_blocks(blocks, self._size if root == self._rank else 0, tensor)
        with Work(self.communicator, "gather", [tensor], blocks, opts) as work:
            target = work.writes_blocks(blocks) if blocks else 0
            work.start("gather", work.reads(tensor), target, *elements(tensor), root)
        return work

    def scatter(self, outputs: OneTensor, inputs: OneList, opts: Any = None, root: int = 0) -> Work:
        tensor, blocks, root = _one(outputs), _blocks(inputs), self._root(opts, root)
        check_blocks(blocks, self._size if root == self._rank else 0, tensor)
        with Work(self.communicator, "scatter", blocks, [tensor], opts) as work:
            source = work.reads(joined(blocks)) if blocks else 0
            work.start("scatter", source, work.writes(tensor), *elements(tensor), root)
        return work

    def all_to_all_single(self, output: Tensor, input: Tensor, output_sizes: list[int],
                          input_sizes: list[int], opts: Any = None) -> Work:
        """Always the uneven call, since sizes that look even here may not be so elsewhere."""
        check_fit(output, input, None)
        sent = row_counts(input, input_sizes, self._size)
        received = row_counts(output, output_sizes, self._size)
        with Work(self.communicator, "all_to_all", [input], [output], opts) as work:
            work.start("alltoallv", work.reads(apart(input, output, None)), sent, None,
                       work.writes(output), received, None, elements(input)[1])
        return work

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        for blocks in inputs, outputs:
            check_blocks(blocks, self._size, (inputs or outputs)[0], even=False)
        with Work(self.communicator, "all_to_all", inputs, outputs[:], opts) as work:
            work.start("alltoallv", work.reads(joined(inputs)), counts(inputs), None,
                       work.writes_blocks(outputs), counts(outputs), None, elements(inputs[0])[1])
        return work

    def send(self, tensors: OneTensor, peer: int, tag: int) -> Work:
        tensor = _one(tensors)
        with self._message("send", tensor, tag) as work:
            work.start("send", work.reads(tensor), *elements(tensor), peer, tag)
        return work

    def recv(self, tensors: OneTensor, peer: int, tag: int) -> Work:
        tensor = _one(tensors)
        with self._message("recv", tensor, tag) as work:
            work.source = c_int(peer)
            work.start("recv", work.writes(tensor), *elements(tensor), peer, tag)
        return work

    def recv_anysource(self, tensors: OneTensor, tag: int) -> Work:
        tensor = _one(tensors)
        with self._message("recvAnySource", tensor, tag) as work:
            work.source = c_int(-1)
            work.start("recv_any", work.writes(tensor), *elements(tensor), tag, byref(work.source))
        return work

    def _message(self, title: str, tensor: Tensor, tag: int) -> Work:
        if not 0 <= tag < BARRIER_TAG:
            raise ValueError(f"the tag must be between 0 and {BARRIER_TAG - 1}, not {tag}")
        work = Work(self.communicator, title, [tensor], [tensor])
        work.ordered = False
        return work


def operations_of(group: Any) -> Optional[Operations]:
    """What serves the CPU tensors of a process group, if that is this backend."""
    if not isinstance(group, Operations) and torch.device("cpu") in getattr(group, "_device_types",
                                                                            ()):
        group = group._get_backend(torch.device("cpu"))
        group = getattr(group, "wrapped_pg", group)  # under TORCH_DISTRIBUTED_DEBUG=DETAIL
    return group if isinstance(group, Operations) else None


def failed_ranks(group: Any = None) -> list[int]:
    """The ranks that a group's failure is blamed on, as `shrink_group` takes them. It serves where
    PyTorch has turned the CollError into a RuntimeError, as in DDP's backward pass."""
    operations = operations_of(group or c10d._get_default_group())
    if not operations:
        raise ValueError("this process group does not use the coll backend")
    return operations.communicator.failed_ranks()
