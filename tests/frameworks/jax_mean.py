"""An ordinary JAX program: the mean of 1 to the number of ranks."""
import os

import jax
from jax.experimental import multihost_utils

jax.distributed.initialize()
mean = multihost_utils.process_allgather(jax.numpy.array(jax.process_index() + 1.0)).mean()
os.write(1, f"rank {jax.process_index()} mean {mean:g}\n".encode())
