"""A JAX program that goes wrong as faults.py says."""
import jax
from faults import arrive, fetch_batch, strikes

arrive()
jax.distributed.initialize()
total = jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")
for step in range(6):
    if strikes(step):
        fetch_batch()
    total(jax.numpy.ones((1, 4))).block_until_ready()
