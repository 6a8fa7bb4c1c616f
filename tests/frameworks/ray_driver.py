"""An ordinary Ray driver: prints what each node offers, and what a task there sees."""
import os
import subprocess
import sys

import ray

ray.init(log_to_driver=False)


@ray.remote(num_cpus=1)
def look():
    names = ("SLURMD_NODENAME", "RANK", "MASTER_ADDR")
    return [os.environ.get(name, "-") for name in names]


for node in ray.nodes():
    has, address = node["Resources"], node["NodeManagerAddress"]
    seen = ray.get(look.options(resources={f"node:{address}": 0.01}).remote())
    megabytes = round((has["memory"] + has["object_store_memory"]) / 2**20)
    print(*seen, address, int(has["CPU"]), int(has.get("GPU", 0)), megabytes)
sys.exit(subprocess.call(sys.argv[1:]) if sys.argv[1:] else 0)
