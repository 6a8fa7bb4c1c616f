"""The programs' half of look.bash."""
import os
import time


def announce(scene):
    path = os.path.join(os.environ["SCENES"], scene)
    with open(path + ".new", "w") as file:
        file.write(str(os.getpid()))
    os.rename(path + ".new", path)


def held(scene):
    return not os.path.exists(os.path.join(os.environ["SCENES"], scene + ".go"))


def meet(scene, waiter):
    """The waiter goes ahead, and the other rank follows when the test says so."""
    if waiter:
        announce(scene)
    while not waiter and held(scene):
        time.sleep(0.02)
