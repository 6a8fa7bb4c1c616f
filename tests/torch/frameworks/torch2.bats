# torch_coll under what only PyTorch 2 has: make test-torch2.

load ../../lib/assert
load ../torch

@test "compiled DDP, FSDP2, HSDP, DTensor, pipelines and checkpoints reach known values" {
    needs_torch 2.10
    scenarios sharding
}

@test "shrink_group goes on after deaths, rank 0's too" {
    needs_torch 2.10
    scenarios shrinking
}

@test "as a real Backend: mixed groups, the NaN check, debugging and shared buckets" {
    needs_torch 2.14
    scenarios real_backend
}
