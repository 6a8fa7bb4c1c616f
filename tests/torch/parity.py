"""Each operation, type and memory layout gives what Gloo gives for plain float64 tensors."""

import itertools

import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

from harness import IS_BACKEND, run, total

TYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int8, torch.uint8,
         torch.int32, torch.int64, torch.bool]
LAYOUTS = {
    "plain": lambda t: t,
    "transposed": lambda t: t.t().contiguous().t(),
    "strided": lambda t: torch.stack([t, t], -1)[..., 1],
}


class Tensors:
    """Makes small whole numbers that depend on the rank. Negative `salt` gives zeros."""

    def __init__(self, group, columns, top, dtype=torch.float64, layout="plain"):
        self.group, self.columns, self.top = group, columns, top
        self.dtype, self.layout = dtype, LAYOUTS[layout]
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.is_gloo = group is not None

    def __call__(self, salt=-1, rows=2, rank=None):
        seed = 1000 * (self.rank if rank is None else rank) + salt + 1
        values = torch.randint(self.top if salt >= 0 else 1, (rows, self.columns),
                               generator=torch.Generator().manual_seed(seed))
        return self.layout(values.to(self.dtype))

    def each(self, filled, rows=lambda peer: 2):
        return [self(peer if filled else -1, rows(peer)) for peer in range(self.size)]


def all_reduce(new, op):
    tensor = new(0)
    return dist.all_reduce(tensor, op, new.group, True), [tensor]


def all_reduce_coalesced(new, op):
    tensors = [new(0), new(1, rows=5)]
    return dist.all_reduce_coalesced(tensors, op, new.group, True), tensors


def reduce(new, op):
    tensor = new(0)
    return dist.reduce(tensor, 1, op, new.group, True), [tensor] if new.rank == 1 else []


def reduce_scatter(new, op, rows=lambda peer: 2):
    output, inputs = new(rows=rows(new.rank)), new.each(True, rows)
    if new.is_gloo:
        for block in inputs:
            dist.all_reduce(block, op, new.group)
        return None, [inputs[new.rank]]
    return dist.reduce_scatter(output, inputs, op, async_op=True), [output]


def reduce_scatter_uneven(new, op):
    return reduce_scatter(new, op, rows=lambda peer: peer)


def reduce_scatter_tensor(new, op):
    output, whole = new(), new(0, rows=2 * new.size)
    if new.is_gloo:
        dist.all_reduce(whole, op, new.group)
        return None, [whole.chunk(new.size)[new.rank]]
    return dist.reduce_scatter_tensor(output, whole, op, async_op=True), [output]


def broadcast(new):
    tensor = new(0)
    return dist.broadcast(tensor, 1, new.group, True), [tensor]


def all_gather(new):
    outputs, tensor = new.each(False), new(0)
    return dist.all_gather(outputs, tensor, new.group, True), [*outputs, tensor]


def all_gather_uneven(new):
    if new.is_gloo:
        return None, [new(0, rows=peer, rank=peer) for peer in range(new.size)]
    outputs = new.each(False, rows=lambda peer: peer)
    return dist.all_gather(outputs, new(0, rows=new.rank), async_op=True), outputs


def all_gather_coalesced(new):
    outputs = [[new(), new(rows=3)] for _ in range(new.size)]
    work = dist.all_gather_coalesced(outputs, [new(0), new(1, rows=3)], new.group, True)
    return work, sum(outputs, [])


def all_gather_into_tensor(new):
    whole = new(rows=2 * new.size)
    if new.is_gloo:
        return dist.all_gather(list(whole.chunk(new.size)), new(0), new.group, True), [whole]
    return dist.all_gather_into_tensor(whole, new(0), async_op=True), [whole]


def gather(new):
    outputs = new.each(False) if new.rank == 1 else None
    return dist.gather(new(0), outputs, 1, new.group, True), outputs or []


def scatter(new):
    output, inputs = new(), new.each(True) if new.rank == 1 else None
    return dist.scatter(output, inputs, 1, new.group, True), [output]


def all_to_all_single(new):
    output, whole = new(rows=2 * new.size), new(0, rows=2 * new.size)
    return dist.all_to_all_single(output, whole, group=new.group, async_op=True), [output, whole]


def uneven_sizes(new):
    """They look even to rank 0, which sends and receives nothing."""
    peers = range(new.size)
    return [p * p * new.rank for p in peers], [new.rank * new.rank * p for p in peers]


def all_to_all_single_uneven(new):
    output_sizes, input_sizes = uneven_sizes(new)
    output, whole = new(rows=sum(output_sizes)), new(0, rows=sum(input_sizes))
    work = dist.all_to_all_single(output, whole, output_sizes, input_sizes, new.group, True)
    return work, [output]


def all_to_all(new):
    output_sizes, input_sizes = uneven_sizes(new)
    outputs = new.each(False, output_sizes.__getitem__)
    inputs = new.each(True, input_sizes.__getitem__)
    if new.is_gloo:
        whole = torch.cat(outputs)
        dist.all_to_all_single(whole, torch.cat(inputs), output_sizes, input_sizes, new.group)
        return None, whole.split_with_sizes(output_sizes)
    return dist.all_to_all(outputs, inputs, async_op=True), outputs


def send_and_receive(new):
    outputs, left, right = [new(), new()], (new.rank - 1) % new.size, (new.rank + 1) % new.size
    works = dist.batch_isend_irecv(
        [dist.P2POp(dist.isend, new(tag), right, new.group, tag) for tag in (0, 1)]
        + [dist.P2POp(dist.irecv, outputs[tag], left, new.group, tag) for tag in (1, 0)])
    for work in works:
        work.wait()
    return None, outputs


def outcome(operation, new, *arguments):
    work, results = operation(new, *arguments)
    if work:
        work.wait()
    return results


def compare(operation, gloo, dtypes, *arguments):
    """The empty tensors are checked for their shape alone, as Gloo refuses some of them."""
    for top, types in (4, [t for t in dtypes if t != torch.bool]), (2, [torch.bool]):
        expected = outcome(operation, Tensors(gloo, 7, top), *arguments)
        cases = [*itertools.product(types, ["plain"], [7]),
                 *itertools.product(types[:1], ["transposed", "strided"], [7]),
                 (types[0], "plain", 0)]
        for dtype, layout, columns in cases:
            actual = outcome(operation, Tensors(None, columns, top, dtype, layout), *arguments)
            assert len(actual) == len(expected)
            for got, want in zip(actual, expected):
                assert torch.equal(got, want[:, :columns].to(dtype)), \
                    f"{operation.__name__} {arguments} {dtype} {layout}: {got}, not {want}"


def tensor_operations(rank, size):
    gloo = dist.new_group(backend="gloo")
    for operation in (all_reduce, all_reduce_coalesced, reduce, reduce_scatter,
                      reduce_scatter_uneven, reduce_scatter_tensor):
        for op in ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX:
            compare(operation, gloo, TYPES, op)
    for operation in (broadcast, all_gather, all_gather_uneven, all_gather_coalesced,
                      all_gather_into_tensor, gather, scatter, all_to_all_single,
                      all_to_all_single_uneven, all_to_all, send_and_receive):
        compare(operation, gloo, [*TYPES, torch.int16])


def unusual_tensors(rank, size):
    gloo = dist.new_group(backend="gloo")
    torch.manual_seed(rank)
    large = torch.randint(100, (700001,)).float()
    sparse = torch.sparse_coo_tensor([[rank, 3, 3][:3 * rank]], large[:2 * min(3, 3 * rank)]
                                     .view(-1, 2), (5, 2))
    for tensor in (large, torch.tensor(rank + 1.0), torch.view_as_complex(large[:6].view(3, 2)),
                   large[:24].view(1, 2, 3, 4).to(memory_format=torch.channels_last), sparse):
        ours, theirs = tensor.clone(), tensor.clone()
        dist.all_reduce(ours)
        dist.all_reduce(theirs, group=gloo)
        assert torch.equal(ours.to_dense(), theirs.to_dense()), f"{ours}, not {theirs}"

    mean, summed = large.clone(), large.clone()
    dist.all_reduce(mean, ReduceOp.AVG)
    dist.all_reduce(summed, group=gloo)
    assert torch.equal(mean, (summed.double() / size).float())

    parameter = torch.nn.Parameter(torch.ones(3, 2).t())
    dist.all_reduce(parameter)
    with torch.inference_mode():
        inferred = torch.ones(3, 2).t()
        future = dist.all_reduce(inferred, async_op=True).get_future()
    assert torch.equal(future.wait()[0], parameter) and parameter.sum() == 6 * size

    if IS_BACKEND:  # PyTorch hands a backend a copy of a conjugate view, as it does Gloo
        return
    conjugate = torch.tensor([1 + 2j]).conj()
    dist.group.WORLD.allreduce(conjugate if rank else conjugate.resolve_conj()).wait()
    assert conjugate.item() == (1 - 2j) * (size if rank else 1)


def overlapping_buffers(rank, size):
    ranks = torch.arange(size, dtype=torch.float32)
    for start in 0, rank, size - 1:
        whole = torch.full((size,), -1.0)
        whole[start] = rank
        dist.all_gather_into_tensor(whole, whole[start:start + 1])
        assert torch.equal(whole, ranks), whole
        dist.reduce_scatter_tensor(whole[start:start + 1], whole)
        assert whole[start] == size * rank, whole
    for sizes in [], [1] * size:
        whole = ranks + 10 * rank
        dist.all_to_all_single(whole, whole, sizes, sizes)
        assert torch.equal(whole, 10 * ranks + rank), whole


def bitwise_operators(rank, size):
    for dtype in torch.int8, torch.uint8, torch.int32, torch.int64:
        for op, expected in (ReduceOp.BAND, 64), (ReduceOp.BOR, 79), (ReduceOp.BXOR, 73):
            tensor = torch.tensor([64 + (3 << rank)], dtype=dtype)
            dist.all_reduce(tensor, op)
            assert tensor.item() == expected, (dtype, op, tensor)
    flags = torch.tensor([True, rank > 0, False])
    dist.all_reduce(flags, ReduceOp.BXOR)
    assert flags.tolist() == [True, False, False]


def even_sizes_beside_none(rank, size):
    output, sizes = torch.empty(2 * size), [2] * size if rank else None
    dist.all_to_all_single(output, torch.arange(2.0 * size) + 10 * rank, sizes, sizes)
    assert output.tolist() == [10 * peer + 2 * rank + i for peer in range(size) for i in (0, 1)]


def any_source(rank, size):
    if rank != 1:
        dist.send(torch.tensor([10 * rank]), 1, tag=5)
        return
    first, second = torch.tensor([-1]), torch.tensor([-1])
    source = dist.recv(first, tag=5)
    work = dist.irecv(second, tag=5)
    work.wait()
    assert {source, work._source_rank()} == {0, 2}
    assert (first.item(), second.item()) == (10 * source, 10 * work._source_rank())


def sequence_numbers(rank, size):
    group = dist.new_group()
    start = group._get_sequence_number_for_group()
    total(1, group), total(1), dist.barrier(group)
    assert group._get_sequence_number_for_group() == start + 2
    assert total(start) == start * size


def profiler_events(rank, size):
    tensor = torch.ones(3, 5)
    with torch.autograd.profiler.profile(record_shapes=True) as profile:
        dist.all_reduce(tensor)
        dist.broadcast(tensor[0], 0, async_op=True).wait()
    events = [(event.name, event.input_shapes, event.is_async)
              for event in profile.function_events if event.name.startswith("coll:")]
    assert events == [("coll:all_reduce", [[3, 5]], True), ("coll:broadcast", [[5]], True)], events
    assert torch.all(tensor == size)


def objects(rank, size):
    def exchange(group):
        own = {"rank": rank, "text": "é" * 1000 * rank}
        everyone, gathered, scattered, sent = [None] * size, [None] * size, [None], [own, None]
        dist.all_gather_object(everyone, own, group)
        dist.gather_object(own, gathered if rank == 1 else None, 1, group)
        dist.scatter_object_list(scattered, everyone[::-1], 1, group)
        dist.broadcast_object_list(sent, 1, group)
        return everyone, gathered, scattered, sent

    assert exchange(None) == exchange(dist.new_group(backend="gloo"))


def methods_of_the_group(rank, size):
    def results(group):
        tensors = [torch.tensor([rank + 1.0]) for _ in range(4)]
        group.allreduce(tensors[0], op=ReduceOp.MAX).wait()
        group.broadcast(tensors[1], root=1).wait()
        group.reduce(tensors[2], root=1, op=ReduceOp.PRODUCT).wait()
        sent = group.send([tensors[0]], (rank + 1) % size, 0)
        received = group.recv([tensors[3]], (rank - 1) % size, 0)
        sent.wait(), received.wait()
        return tensors[:2], tensors[2] * (rank == 1), tensors[3], received._source_rank()

    assert results(dist.group.WORLD) == results(dist.new_group(backend="gloo"))


run(methods_of_the_group)
run(tensor_operations)
run(unusual_tensors)
run(overlapping_buffers)
run(objects)
run(bitwise_operators)
run(even_sizes_beside_none)
run(any_source)
run(sequence_numbers)
run(profiler_events, nodes=(0, 0))
