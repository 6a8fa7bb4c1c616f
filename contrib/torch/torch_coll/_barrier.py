"""monitored_barrier: all report to rank 0, which answers with those that did not in time."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ._library import CollError
from ._tensors import elements
from ._work import Work

if TYPE_CHECKING:
    from ._communicator import Communicator

BARRIER_TAG = 2**31 - 1


def monitored_barrier(communicator: Communicator, seconds: float, wait_all_ranks: bool) -> None:
    """Its words begin as Gloo's, which programs look for."""
    with communicator.timeout_of(communicator.timeout + seconds):  # whichever is the longer
        absent = _count(communicator, seconds) if communicator.rank == 0 else _report(communicator)
    if not absent:
        return
    communicator.world.has_timed_out = True
    listed = ", ".join(map(str, absent))
    who = f"Ranks {listed}" if wait_all_ranks else f"Rank {absent[0]}"
    text = f"{who} failed to pass monitoredBarrier in {seconds * 1000:.0f} ms. Absent: {listed}."
    if communicator.rank == 0:
        text = f"Rank 0 timed out in monitoredBarrier. {text}"
    elif communicator.rank not in absent:
        text = (f"Rank {communicator.rank} successfully reached monitoredBarrier, but received "
                f"errors while waiting for send/recv from rank 0: {text}")
    raise CollError(text, absent)


def _pass(communicator: Communicator, function: str, flags: Tensor, peer: int) -> Work:
    with Work(communicator, "monitored_barrier", [], []) as work:
        work.ordered = False
        work.start(function, work.reads(flags), *elements(flags), peer, BARRIER_TAG)
    return work


def _flags(count: int) -> Tensor:
    return torch.zeros(count, dtype=torch.bool, device="cpu")


def _count(communicator: Communicator, seconds: float) -> list[int]:
    deadline, peers = time.monotonic() + seconds, range(1, communicator.size)
    arrivals = {peer: _pass(communicator, "recv", _flags(0), peer) for peer in peers}
    absent = [peer for peer, work in arrivals.items()
              if not (work.completes_within(deadline - time.monotonic()) and work.wait())]
    verdict = _flags(communicator.size)
    verdict[absent] = True
    # A latecomer finds the same answer, so the ranks stay in step.
    answers = {peer: _pass(communicator, "send", verdict, peer) for peer in peers}
    for peer, work in answers.items():
        if peer not in absent:
            work.wait()
    return absent


def _report(communicator: Communicator) -> list[int]:
    verdict = _flags(communicator.size)
    _pass(communicator, "send", _flags(0), 0).wait()
    _pass(communicator, "recv", verdict, 0).wait()
    return [rank for rank, absent in enumerate(verdict.tolist()) if absent]
