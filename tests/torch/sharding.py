"""What PyTorch 2 builds on a process group: compiling, sharding, pipelines and checkpoints."""

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch import nn
from torch.distributed import checkpoint, pipelining
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DeviceMesh, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor import DTensor, parallel
from torch.nn.parallel import DistributedDataParallel

import known
from harness import run, runs_on_coll


def functional_results_are_arguments(rank, size):
    """They are wrappers, whose data_ptr() is no address."""
    values = torch.arange(2.0 * size)

    def total():
        return functional.all_reduce(values, "sum", dist.group.WORLD)

    whole, tail, gathered = total(), total()[1:], torch.empty(size, size)
    dist.all_reduce(whole)
    dist.all_reduce(tail)
    dist.all_gather_into_tensor(gathered, total()[size:])
    assert torch.equal(whole, values * size * size) and torch.equal(tail, whole[1:])
    assert torch.equal(gathered, (values[size:] * size).expand(size, size))


def sharded_training(group):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 15), nn.Tanh(), nn.Linear(15, 3))
    for part in model[0], model:
        fully_shard(part, mesh=DeviceMesh.from_group(group, "cpu"))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    torch.manual_seed(dist.get_rank())
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.randn(4, 8)).square().mean().backward()
        optimizer.step()
    return model.state_dict()


def fsdp_and_its_checkpoint(rank, size):
    ours = sharded_training(dist.group.WORLD)
    checkpoint.async_save(ours, checkpoint_id="saved").result()
    loaded = {name: torch.zeros_like(shard) for name, shard in ours.items()}
    checkpoint.load(loaded, checkpoint_id="saved")
    for name, theirs in sharded_training(dist.new_group(backend="gloo")).items():
        assert torch.equal(loaded[name].full_tensor(), theirs.full_tensor()), name


def compiled_ddp(rank, size):
    """It is wide enough for two buckets, and the buffer makes DDP broadcast within the call."""
    network = known.network(600)
    network.register_buffer("mark", torch.tensor([rank + 1.0]))
    model = DistributedDataParallel(network, bucket_cap_mb=1)
    network.mark.fill_(rank + 5)
    known.train(torch.compile(model))
    known.check_weights(model.parameters(), size, 600)
    assert network.mark.item() == 5


def compiled_collectives(rank, size):
    def function(values):
        values = values * 2
        dist.all_reduce(values)
        whole = values.new_empty(size * len(values))
        dist.all_gather_into_tensor(whole, values + rank)
        return whole

    whole = torch.compile(function, backend="aot_eager", fullgraph=True)(torch.ones(1))
    assert whole.tolist() == [2 * size + peer for peer in range(size)]


def compiler_stays_out(rank, size):
    traced = []

    def backend(graph, _):
        traced.extend(node.meta.get("stack_trace") or "" for node in graph.graph.nodes)
        return graph

    def function(values):
        values = (values + 1).t()
        dist.broadcast(values, 0, async_op=True).wait()
        return values + 1

    assert torch.all(torch.compile(function, backend=backend)(torch.full((2, 3), rank)) == 2)
    assert traced and not any("torch_coll" in trace for trace in traced), traced


def shard(model, mesh):
    for part in model[0], model[2], model:
        fully_shard(part, mesh=mesh)
    return model


def fsdp2(rank, size):
    model = known.train(shard(known.network(), init_device_mesh("cpu", (size,))))
    known.check_weights(model.parameters(), size)


def hsdp_and_a_checkpoint_for_another_mesh(rank, size):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("replicate", "shard"))
    assert all(map(runs_on_coll, mesh.get_all_groups()))
    model = known.train(shard(known.network(), mesh))
    known.check_weights(model.parameters(), size)
    checkpoint.save(model.state_dict(), checkpoint_id="saved")
    flat = shard(known.network(), init_device_mesh("cpu", (size,)))
    checkpoint.load(flat.state_dict(), checkpoint_id="saved")
    known.check_weights(flat.parameters(), size)


def dtensors_on_submeshes(rank, size):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("data", "tensor"))
    values = torch.arange(35.0).view(5, 7)
    spread = distribute_tensor(values if rank == 0 else values * 0, mesh, [Shard(0), Shard(1)])
    for placements in [Shard(1), Shard(0)], [Replicate(), Shard(0)], [Shard(1), Replicate()]:
        assert torch.equal(spread.redistribute(mesh, placements).full_tensor(), values)
    partial = DTensor.from_local(values * rank, mesh["data"], [Partial()])
    summed = partial.redistribute(mesh["data"], [Shard(0)]).full_tensor()
    assert torch.equal(summed, values * (2 + 2 * (rank % 2)))

    plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
    model = shard(parallel.parallelize_module(known.network(), mesh["tensor"], plan), mesh["data"])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, foreach=False)
    for step in range(known.STEPS):
        optimizer.zero_grad()
        known.loss_of(model(known.batch(step, [rank // 2]))).backward()
        optimizer.step()
    known.check_weights(model.parameters(), 2)


def pipelines(rank, size):
    for kind in pipelining.ScheduleGPipe, pipelining.Schedule1F1B:
        layers = known.network()[2 * rank:2 * rank + 2]
        stage = pipelining.PipelineStage(layers, rank, size, torch.device("cpu"))
        schedule = kind(stage, 4, loss_fn=known.loss_of)
        optimizer = torch.optim.SGD(layers.parameters(), lr=0.01)
        for step in range(known.STEPS):
            optimizer.zero_grad()
            points = known.batch(step, range(4))
            schedule.step(*[points][:rank == 0], target=points if rank == size - 1 else None)
            optimizer.step()
        known.check_weights(layers.parameters(), 4, which=slice(2 * rank, 2 * rank + 2))


run(functional_results_are_arguments)
run(fsdp_and_its_checkpoint, nodes=(0, 1))
run(fsdp2)
run(hsdp_and_a_checkpoint_for_another_mesh, nodes=(0, 0, 1, 1))
run(dtensors_on_submeshes, nodes=(0, 0, 1, 1))
run(pipelines)
run(compiled_collectives, nodes=(0, 1))
run(compiler_stays_out, nodes=(0, 0))
run(compiled_ddp, nodes=(0, 1), timeout=400, limit=400)
