"""on_jax.py PORT: two ranks, of which one waits in each scene."""
import os
import sys
import time

rank = int(os.fork() == 0)
import jax  # noqa: E402
from jax.experimental import multihost_utils  # noqa: E402
from scenes import announce, held, meet  # noqa: E402


def callback():
    announce("callback")
    while held("callback"): time.sleep(0.05)  # noqa: E701 @callback


@jax.jit
def long_computation(matrix):
    return jax.lax.fori_loop(0, 10**9, lambda _, m: jax.numpy.tanh(m @ m), matrix)


def main():
    meet("init", rank == 0)
    jax.distributed.initialize(f"127.0.0.1:{sys.argv[1]}", 2, rank)  # @init
    meet("devices", rank == 0)
    jax.devices()  # @devices
    total = jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")
    ones = jax.numpy.ones((1, 4))
    for scene in "connect", "psum":
        meet(scene, rank == 0)
        total(ones).block_until_ready()  # @connect @psum
    meet("item", rank == 0)
    float(total(ones).addressable_data(0).sum())  # @item
    meet("gather", rank == 0)
    multihost_utils.process_allgather(ones)  # @gather
    heavy = jax.pmap(lambda x: jax.lax.psum(x @ x, "i"), "i")  # too large to run in this thread
    for scene in "warm", "pool":
        meet(scene, rank == 0)
        heavy(jax.numpy.ones((1, 300, 300))).block_until_ready()  # @warm @pool
    if rank == 0:
        jax.jit(lambda: jax.debug.callback(callback))()
        jax.effects_barrier()
    meet("exit", rank == 0)
    if rank == 1:
        announce("compute")
        long_computation(jax.numpy.ones((200, 200))).block_until_ready()  # @compute


main()
