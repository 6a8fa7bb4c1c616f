import time

import torch.multiprocessing
from scenes import announce


def work(_):
    time.sleep(1000)


if __name__ == "__main__":
    announce("spawn")
    torch.multiprocessing.spawn(work)  # @spawn
