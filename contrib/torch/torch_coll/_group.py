"""torch.distributed's operations as calls to libcoll. PyTorch fixes the methods' names."""

# One signature here stands for several overloads, whose parameters have other names.
# mypy: disable-error-code=override

from __future__ import annotations

import weakref
from datetime import timedelta
from typing import Any, NoReturn, Sequence, Union

import torch
from torch import Tensor
from torch._C._distributed_c10d import ProcessGroup, Store

from ._communicator import Communicator
from ._library import check, library
from ._tensors import (SUM, apart, byte_count, check_blocks, check_fit, elements, joined, operator,
                       overwrite, reduction, rows)
from ._wireup import join
from ._work import Work

ALLTOALL_TAG = 2**31 - 1

# PyTorch wraps most arguments in a list of one, a relic of driving several GPUs from one process.
OneTensor = Union[Tensor, Sequence[Tensor]]
OneList = Union[Sequence[Tensor], Sequence[Sequence[Tensor]]]


def _one(tensors: OneTensor) -> Tensor:
    if isinstance(tensors, Tensor):
        return tensors
    if len(tensors) != 1:
        raise NotImplementedError(f"the coll backend takes one tensor a rank, not {len(tensors)}")
    return tensors[0]


def _blocks(lists: OneList) -> list[Tensor]:
    return [block for item in lists for block in ([item] if isinstance(item, Tensor) else item)]


def _is_even(blocks: Sequence[Tensor]) -> bool:
    return all(block.numel() == blocks[0].numel() for block in blocks)


class ProcessGroupColl(ProcessGroup):
    def __init__(self, store: Store, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)  # type: ignore[call-arg, no-untyped-call]
        self._store, self._rank, self._size = store, rank, size
        self._name = self._description = ""
        self._communicator = Communicator(join(store, rank, size, timeout.total_seconds()))
        # PyTorch 1.13 destroys a group by dropping it.
        weakref.finalize(self, self._communicator.close).atexit = False

    def getBackendName(self) -> str:
        return "coll"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def get_group_store(self) -> Store:
        return self._store

    @property
    def _device_types(self) -> list[torch.device]:
        return [torch.device("cpu")]

    def _get_backend(self, device: torch.device) -> ProcessGroupColl:
        if device.type != "cpu":
            raise RuntimeError(f"the coll backend serves the CPU, not {device.type}")
        return self

    def set_timeout(self, timeout: timedelta) -> None:
        check(library().coll_set_timeout(self._communicator.handle(), timeout.total_seconds()))

    def shutdown(self) -> None:
        self._communicator.close()

    def abort(self) -> None:
        self._communicator.abort("the process group was aborted")
        self._communicator.close()

    def _root(self, options: Any, root: int) -> int:
        """A caller gives options, or a root in their place, or one by name."""
        if options is not None:
            root = getattr(options, "rootRank", options)
        if not 0 <= root < self._size:
            raise ValueError(f"the root {root} is not among the group's {self._size} ranks")
        return root

    def barrier(self, opts: Any = None) -> Work:
        with Work(self._communicator, []) as work:
            work.after = self._communicator.pending_collectives()
            work.start("coll_ibarrier")
        return work

    def broadcast(self, tensors: OneTensor, opts: Any = None, root: int = 0) -> Work:
        tensor, root = _one(tensors), self._root(opts, root)
        with Work(self._communicator, [tensor]) as work:
            address = work.reads(tensor) if root == self._rank else work.writes(tensor)
            work.start("coll_ibroadcast", address, *elements(tensor), root)
        return work

    def allreduce(self, tensors: OneTensor, opts: Any = None, op: Any = None) -> Work:
        tensor, opts = _one(tensors), op if opts is None else opts
        if tensor.is_sparse:
            return self._allreduce_sparse(tensor, opts)
        return self.allreduce_coalesced([tensor], opts)

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any = None) -> Work:
        with Work(self._communicator, list(tensors)) as work:
            for tensor in tensors:
                address = work.writes(tensor)
                work.start("coll_iallreduce", address, address, *reduction(tensor, opts))
        return work

    def _allreduce_sparse(self, tensor: Tensor, opts: Any) -> Work:
        """Every rank gathers all entries and adds them up in rank order. It blocks."""
        if operator(opts) != SUM:
            raise NotImplementedError("the coll backend reduces sparse tensors with SUM only")
        own = tensor.detach().coalesce()
        counts = torch.empty(self._size, dtype=torch.int64, device="cpu")
        self._allgather_base(counts, counts.new_tensor([len(own.values())])).wait()
        gathered = []
        for part in own.indices().t(), own.values():
            gathered.append(part.new_empty(int(counts.sum()), *part.shape[1:]))
            self.allgather(rows(gathered[-1], counts.tolist(), self._size), part).wait()
        indices, values = gathered
        with Work(self._communicator, [tensor]) as work, torch.no_grad():
            tensor.copy_(torch.sparse_coo_tensor(indices.t(), values, own.shape).coalesce())
        return work

    def reduce(self, tensors: OneTensor, opts: Any = None, op: Any = None, root: int = 0) -> Work:
        tensor, root = _one(tensors), self._root(opts, root)
        op = getattr(opts, "reduceOp", op)
        with Work(self._communicator, [tensor]) as work:
            address = work.writes(tensor) if root == self._rank else work.reads(tensor)
            work.start("coll_ireduce", address, address, *reduction(tensor, op), root)
        return work

    def allgather(self, outputs: OneList, inputs: OneTensor, opts: Any = None) -> Work:
        blocks = _blocks(outputs)
        with Work(self._communicator, blocks) as work:
            self._start_allgather(work, blocks, _one(inputs))
        return work

    def allgather_coalesced(self, outputs: list[list[Tensor]], inputs: list[Tensor],
                            opts: Any = None) -> Work:
        if any(len(of_rank) != len(inputs) for of_rank in outputs):
            raise ValueError(f"expected {len(inputs)} output tensors for each rank")
        with Work(self._communicator, _blocks(outputs)) as work:
            for i, tensor in enumerate(inputs):
                self._start_allgather(work, [of_rank[i] for of_rank in outputs], tensor)
        return work

    def _start_allgather(self, work: Work, blocks: list[Tensor], tensor: Tensor) -> None:
        check_blocks(blocks, self._size, tensor, even=False)
        check_fit(blocks[self._rank], tensor, 1)
        source = work.reads(tensor)
        if _is_even(blocks):
            work.start("coll_iallgather", source, work.writes_blocks(blocks), *elements(tensor))
            return
        overwrite(blocks[self._rank], tensor)
        for root, block in enumerate(blocks):
            work.start("coll_ibroadcast", work.writes(block), *elements(block), root)

    def _allgather_base(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        return self.allgather_into_tensor_coalesced([output], [input])

    def allgather_into_tensor_coalesced(self, outputs: list[Tensor], inputs: list[Tensor],
                                        opts: Any = None) -> Work:
        with Work(self._communicator, list(outputs)) as work:
            for whole, part in zip(outputs, inputs):
                check_fit(whole, part, self._size)
                source = work.reads(apart(part, whole, self._rank * byte_count(part)))
                work.start("coll_iallgather", source, work.writes(whole), *elements(part))
        return work

    def reduce_scatter(self, outputs: OneTensor, inputs: OneList, opts: Any = None,
                       op: Any = None) -> Work:
        tensor, blocks, opts = _one(outputs), _blocks(inputs), op if opts is None else opts
        check_blocks(blocks, self._size, tensor, even=False)
        check_fit(blocks[self._rank], tensor, 1)
        if _is_even(blocks):
            return self._reduce_scatter_base(tensor, joined(blocks), opts)
        with Work(self._communicator, [tensor]) as work:
            target = work.writes_blocks([tensor])
            for root, block in enumerate(blocks):
                work.start("coll_ireduce", work.reads(block), target, *reduction(block, opts), root)
        return work

    def _reduce_scatter_base(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_tensor_coalesced([output], [input], opts)

    def reduce_scatter_tensor_coalesced(self, outputs: list[Tensor], inputs: list[Tensor],
                                        opts: Any = None) -> Work:
        with Work(self._communicator, list(outputs)) as work:
            for part, whole in zip(outputs, inputs):
                check_fit(whole, part, self._size)
                source = work.reads(apart(whole, part, -self._rank * byte_count(part)))
                work.start("coll_ireduce_scatter", source, work.writes(part),
                           *reduction(part, opts))
        return work

    def gather(self, outputs: OneList, inputs: OneTensor, opts: Any = None, root: int = 0) -> Work:
        tensor, blocks, root = _one(inputs), _blocks(outputs), self._root(opts, root)
        check_blocks(blocks, self._size if root == self._rank else 0, tensor)
        with Work(self._communicator, blocks) as work:
            target = work.writes_blocks(blocks) if blocks else 0
            work.start("coll_igather", work.reads(tensor), target, *elements(tensor), root)
        return work

    def scatter(self, outputs: OneTensor, inputs: OneList, opts: Any = None, root: int = 0) -> Work:
        tensor, blocks, root = _one(outputs), _blocks(inputs), self._root(opts, root)
        check_blocks(blocks, self._size if root == self._rank else 0, tensor)
        with Work(self._communicator, [tensor]) as work:
            source = work.reads(joined(blocks)) if blocks else 0
            work.start("coll_iscatter", source, work.writes(tensor), *elements(tensor), root)
        return work

    def alltoall_base(self, output: Tensor, input: Tensor, output_sizes: list[int],
                      input_sizes: list[int], opts: Any = None) -> Work:
        targets = rows(output, output_sizes, self._size)
        # Sizes that look even here may be uneven on another rank.
        if output_sizes or input_sizes:
            sources = rows(apart(input, output, None), input_sizes, self._size)
            return self._exchange(targets, sources, [output])
        check_fit(output, input, 1)
        with Work(self._communicator, [output]) as work:
            source = work.reads(apart(input, output, 0))
            work.start("coll_ialltoall", source, work.writes(output), *elements(targets[0]))
        return work

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return self._exchange(outputs, inputs, list(outputs))

    def _exchange(self, targets: Sequence[Tensor], sources: Sequence[Tensor],
                  result: list[Tensor]) -> Work:
        for blocks in targets, sources:
            check_blocks(blocks, self._size, blocks[0], even=False)
        with Work(self._communicator, result) as work:
            for distance in range(self._size):
                left, right = ((self._rank + step) % self._size for step in (-distance, distance))
                target, source = targets[left], sources[right]
                work.start("coll_irecv", work.writes(target), *elements(target), left, ALLTOALL_TAG)
                work.start("coll_isend", work.reads(source), *elements(source), right, ALLTOALL_TAG)
        return work

    def send(self, tensors: OneTensor, peer: int, tag: int) -> Work:
        return self._message("coll_isend", _one(tensors), peer, tag)

    def recv(self, tensors: OneTensor, peer: int, tag: int) -> Work:
        work = self._message("coll_irecv", _one(tensors), peer, tag)
        work.source = peer
        return work

    def _message(self, function: str, tensor: Tensor, peer: int, tag: int) -> Work:
        if not 0 <= tag < ALLTOALL_TAG:
            raise ValueError(f"the tag must be between 0 and {ALLTOALL_TAG - 1}, not {tag}")
        with Work(self._communicator, [tensor], ordered=False) as work:
            address = work.reads(tensor) if function == "coll_isend" else work.writes(tensor)
            work.start(function, address, *elements(tensor), peer, tag)
        return work

    def recv_anysource(self, tensors: OneTensor, tag: int) -> NoReturn:
        raise NotImplementedError("the coll backend cannot receive from any source: pass src")
