"""Two ranks, of which the first waits in each scene."""
import os

from scenes import meet

first = os.environ["PMIX_RANK"] == "0"
meet("init", first)
from mpi4py import MPI  # noqa: E402 @init
meet("allreduce", first)
MPI.COMM_WORLD.allreduce(1)  # @allreduce
meet("finalize", first)
