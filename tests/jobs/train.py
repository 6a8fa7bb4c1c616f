"""train.py STYLE: joins a Gloo group as model repositories do, and prints what it sums to."""
import argparse
import os
import subprocess

import torch
import torch.distributed as dist

env = os.environ


def first_node():
    names = subprocess.check_output(["scontrol", "show", "hostnames", env["SLURM_JOB_NODELIST"]])
    return names.decode().split()[0]


def train(rank=-1, size=-1, method="env://"):
    dist.init_process_group("gloo", init_method=method, rank=rank, world_size=size)
    total = torch.tensor(dist.get_rank() + 1)
    dist.all_reduce(total)
    os.write(1, f"result: rank {dist.get_rank()} sum {total.item()}\n".encode())
    dist.barrier()
    dist.destroy_process_group()


def spawned(local_rank, node_rank, nodes, method):
    train(2 * node_rank + local_rank, 2 * nodes, method)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("style")
    parser.add_argument("--url", default="env://")
    parser.add_argument("--local-rank", "--local_rank")
    args = parser.parse_args()
    if args.style == "env" or (args.style == "either" and "RANK" in env):
        train(int(env["RANK"]), int(env["WORLD_SIZE"]), args.url)
    elif args.style in ("slurm", "either"):
        train(int(env["SLURM_PROCID"]), int(env["SLURM_NTASKS"]), args.url)
    elif args.style == "defaults":
        env.setdefault("MASTER_ADDR", first_node())
        env.setdefault("MASTER_PORT", "29500")
        env.update(RANK=env["SLURM_PROCID"], WORLD_SIZE=env["SLURM_NTASKS"])
        train()
    elif args.style == "spawn":
        layout = int(env["SLURM_NODEID"]), int(env["SLURM_NNODES"])
        torch.multiprocessing.spawn(spawned, (*layout, args.url), nprocs=2)
    elif args.style == "localhost":
        env.update(MASTER_ADDR="localhost", MASTER_PORT="12355")
        train(int(env["SLURM_PROCID"]), int(env["SLURM_NTASKS"]))


if __name__ == "__main__":
    main()
