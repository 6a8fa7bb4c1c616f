#!/usr/bin/env bats
# shellcheck disable=SC2034 # for torch.bash

load look
load torch
PYTHON=/usr/bin/python3

@test "PyTorch on Gloo: waits, and work" {
    ranks_wait gloo
}
