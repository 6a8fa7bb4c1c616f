#!/usr/bin/env bats
# Templates with the real frameworks from conda-forge. The GPUs are fake, so they run on CPUs.

load ../common

setup_file() {
    prefix=$("$ROOT/contrib/deps/conda-env" frameworks)
    PATH=$prefix/bin:$PATH
    cluster_start -N2 --gpus 2
}

@test "pytorch.sh and both torchrun templates train with PyTorch 2" {
    submit --gres=none --ntasks-per-node=2 pytorch.sh --epochs 2
    assert_matches '^epoch=2 loss=[0-9.]+ ranks=4$'
    for template in torchrun.sh torchrun_explicit.sh; do
        submit --gres=gpu:1 $template --check
        assert_contains 'gloo works on 2 ranks'
    done
}

@test "accelerate.sh forms a group with Accelerate" {
    cat >train.py <<'END'
import torch
from accelerate import Accelerator
a = Accelerator(cpu=True)
count, total = a.reduce(torch.tensor([1, a.process_index]), "sum").tolist()
print(f"rank {a.process_index} of {a.num_processes}: sums {count} {total}\n", end="")
a.end_training()
END
    submit --gres=gpu:2 accelerate.sh
    formed 4
}

@test "jax.sh forms a group with JAX" {
    cat >train.py <<'END'
import jax, numpy
from jax.experimental.multihost_utils import process_allgather
jax.distributed.initialize()
count, total = process_allgather(numpy.array([1, jax.process_index()])).sum(0)
print(f"rank {jax.process_index()} of {jax.process_count()}: sums {count} {total}\n", end="")
END
    submit --gres=gpu:2 --ntasks-per-node=2 jax.sh
    formed 4
}

@test "the safetensors library reads a checkpoint into a Sequential" {
    ddp-mlp --optimizer adam --checkpoint model.safetensors
    python3 - <<'END'
from safetensors.torch import load_file
from torch import nn
model = nn.Sequential(nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 1))
tensors = load_file("model.safetensors")
model.load_state_dict({k: v for k, v in tensors.items() if not k.startswith("optimizer.")})
END
}
