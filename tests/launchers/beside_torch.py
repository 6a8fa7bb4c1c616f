"""Sums with a Gloo group and with libcoll, in one process. The argument is libcoll's path."""

import ctypes
import os
import sys

import torch
import torch.distributed as dist

COLL_FLOAT32, COLL_SUM = 6, 0

dist.init_process_group("gloo")
coll = ctypes.CDLL(sys.argv[1])
coll.coll_last_error.restype = ctypes.c_char_p
comm = ctypes.c_void_p()
assert coll.coll_init(None, ctypes.byref(comm)) == 0, coll.coll_last_error()
value = torch.ones(1)
dist.all_reduce(value)
data = ctypes.c_void_p(value.data_ptr())
assert coll.coll_allreduce(comm, data, data, ctypes.c_size_t(1), COLL_FLOAT32, COLL_SUM) == 0
dist.all_reduce(value)
line = f"ranks {dist.get_rank()} and {coll.coll_rank(comm)}: {value.item():.0f}\n"
assert coll.coll_finalize(comm) == 0, coll.coll_last_error()
dist.destroy_process_group()
os.write(1, line.encode())
