# torch_coll with CUDA tensors: make test-gpu.

load ../../lib/assert
load ../torch

@test "CUDA tensors pass through host memory: each operation, a busy stream, DDP, and beside NCCL" {
    nvidia-smi -L 2>/dev/null | grep -q '^GPU ' || skip 'nvidia-smi lists no GPU'
    "$python" -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null ||
        python=$("$ROOT/contrib/deps/conda-env" gpu)/bin/python
    DEVICE=cuda scenarios devices
}
