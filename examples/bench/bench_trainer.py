#!/usr/bin/python3
"""Compares ddp-mlp with PyTorch DDP over Gloo. Run it where srun --ddp has two nodes.

Both train 784-256-128-100-10 on Fashion-MNIST with Adam, on 2 ranks of 64 samples and one thread.
Rounds alternate between them, and a ratio is the median over the rounds. Exits with 1 if a target
is missed against any PyTorch that is installed, plain or tuned.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

TRAINER = ["ddp-mlp", "--hidden", "256,128,100", "--optimizer", "adam", "--batch-size", "64",
           "--log-interval", "1000"]
PEER = str(Path(__file__).with_name("torch_mlp.py"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PYTHONS = [CACHE / "slurm-ddp/frameworks/bin/python3", Path("/usr/bin/python3")]
RATIO_TARGETS = {1: 4.0, 2: 3.0}  # by the number of nodes
ACCURACY_TARGET = 0.88
BASELINE_TARGET = 1.35
LONGER = 4  # ddp-mlp takes this many times the peer's steps, so that a hiccup weighs alike on both


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="/usr/share/datasets/fashion-mnist", metavar="DIR")
    parser.add_argument("--python", action="append", type=Path,
                        help="a Python with PyTorch; repeatable (default: each that is installed)")
    parser.add_argument("--baseline", metavar="PROGRAM", help="another build's ddp-mlp to beat")
    parser.add_argument("--nodes", type=int, choices=RATIO_TARGETS, help="default: both")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=300, help="of the peer in a round")
    parser.add_argument("--no-accuracy", action="store_true", help="skip the run of 15 epochs")
    return parser.parse_args()


def run(nodes: int, command: list[str]) -> dict[str, str]:
    """The fields of the last line, and for ddp-mlp the BLAS kernel from its start lines."""
    result = subprocess.run(["srun", "--ddp", f"--nodes={nodes}", "--ntasks=2", *command],
                            capture_output=True, text=True, timeout=600)
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr}")
    fields = dict(word.split("=") for word in result.stdout.splitlines()[-1].split()[1:])
    if start_line := re.search(r"OpenBLAS (\w+), 1 thread$", result.stderr, re.MULTILINE):
        fields["blas"] = start_line[1]
    return fields


def has_torch(python: Path) -> bool:
    find = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))"
    return python.exists() and subprocess.run([python, "-c", find]).returncode == 0


def check_kernel(side: str, kernel: str) -> None:
    """On a processor that it does not know, OpenBLAS falls back to Prescott's SSE3 kernels."""
    has_avx2 = "avx2" in Path("/proc/cpuinfo").read_text()
    if kernel == "unknown" or (kernel == "Prescott" and has_avx2):
        sys.exit(f"{side} runs the BLAS kernel '{kernel}', which would make the ratio meaningless")


def verdict(value: float, target: float) -> str:
    return f"target {target:g}: {'met' if value >= target else 'MISSED'}"


def compare(arguments: argparse.Namespace, nodes: int, pythons: list[Path]) -> bool:
    data, steps = ["--data", arguments.data], arguments.steps
    pairs: dict[str, list[tuple[float, float]]] = defaultdict(list)  # our rate and the peer's
    for python in pythons * arguments.rounds:
        ours = run(nodes, [*TRAINER, *data, f"--steps={LONGER * steps}"])
        check_kernel("ddp-mlp", ours["blas"])
        peer = run(nodes, ["env", f"OPENBLAS_CORETYPE={ours['blas']}", str(python), PEER, *data,
                           f"--steps={steps}"])
        check_kernel("PyTorch", peer["blas"])
        for form in "plain", "tuned":
            pairs[f"PyTorch {peer['version']} {form} ({peer['blas']})"].append(
                (float(ours["samples_per_s"]), float(peer[form])))

    ratios = {name: median(a / b for a, b in rates) for name, rates in pairs.items()}
    for name, rates in pairs.items():
        our_rate, peer_rate = map(median, zip(*rates))
        print(f"{nodes:5}  {name:38}{peer_rate:9,.0f}{our_rate:9,.0f}  {ours['blas']:11}"
              f"{ratios[name]:5.2f}")
    least, target = min(ratios.values()), RATIO_TARGETS[nodes]
    print(f"{nodes:5}  least ratio {least:.2f}  {verdict(least, target)}", flush=True)
    return least >= target


def compare_with_baseline(arguments: argparse.Namespace, nodes: int) -> bool:
    flags = [*TRAINER[1:], "--data", arguments.data, f"--steps={LONGER * arguments.steps}"]
    rates = [[float(run(nodes, [program, *flags])["samples_per_s"])
              for program in (TRAINER[0], arguments.baseline)] for _ in range(3 * arguments.rounds)]
    ratio = median(ours / theirs for ours, theirs in rates)
    print(f"{nodes:5}  over the baseline {ratio:.2f}  {verdict(ratio, BASELINE_TARGET)}")
    return ratio >= BASELINE_TARGET


def main() -> int:
    arguments = parse_arguments()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    pythons = arguments.python or [python for python in PYTHONS if has_torch(python)]
    if not pythons:
        sys.exit("no PyTorch found: install python3-torch, or pass --python")

    if kernel := os.environ.get("OPENBLAS_CORETYPE"):
        print(f"OPENBLAS_CORETYPE holds OpenBLAS to its {kernel} kernel. Unset it for the one that "
              "suits this processor.")
    print("Samples per second of 2 ranks")
    print(f"nodes  {'peer (BLAS)':38}{'peer':>9}{'ddp-mlp':>9}  {'OpenBLAS':11}ratio", flush=True)
    layouts = [arguments.nodes] if arguments.nodes else [*RATIO_TARGETS]
    met = [compare(arguments, nodes, pythons) for nodes in layouts]
    met += [compare_with_baseline(arguments, nodes) for nodes in layouts if arguments.baseline]
    if not arguments.no_accuracy:
        accuracy = float(run(1, TRAINER + ["--data", arguments.data, "--epochs", "15"])["accuracy"])
        print(f"Test accuracy after 15 epochs: {accuracy}  {verdict(accuracy, ACCURACY_TARGET)}")
        met.append(accuracy >= ACCURACY_TARGET)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
