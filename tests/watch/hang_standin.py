"""A program on the stand-in for NCCL that goes wrong as faults.py says. NCCL names the library."""
import ctypes
import os
import time

from faults import arrive, fault, fetch_batch, seconds, strikes

nccl = ctypes.CDLL(os.environ["NCCL"])
arrive()
size = int(os.environ["WORLD_SIZE"])
assert nccl.ncclCommInitRank(f"ring-{os.environ['MASTER_PORT']}".encode(), size) == 0
end = time.time() + (seconds if fault == "none" else 0)
step = 0
while nccl.ncclAllReduce(step < 6 or time.time() < end):  # step
    if strikes(step):
        fetch_batch()
    step += 1
