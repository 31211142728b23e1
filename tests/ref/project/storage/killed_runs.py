"""Runs the command again and again, each time killed at another of its calls to the system.

    python killed_runs.py TEMPLATE SEED TIMES ARGUMENT...

Each run is a fork, in a copy of the folder TEMPLATE that is named for its point of death.
"""

import os
import random
import shutil
import signal
import sys

import filelock  # noqa: F401  # Loaded once, for every fork.

from ingot_ref import Completion
from ingot_ref.cli import run  # noqa: F401
from ingot_ref.cli.commands import cli
from ingot_ref.project import live_run

_CHANGES_THE_DISK = {"open", "write", "fsync", "replace", "unlink", "mkdir", "chmod", "__exit__"}


class Model:
    """Notes each request in the file `asked`."""

    name, streams = "paid", False

    def complete(self, request, on_delta):
        with open("asked", "a") as file:
            file.write("x")
        return Completion(4 if request.response_type == "int" else f"paid for {request.node}")


def run_until(point, template, arguments):
    """The exit status: the number of points that there are, if it lived through them all."""
    folder = shutil.copytree(template, f"killed-{point}")
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.chdir(folder)
    passed = 0

    def watch(frame, event, function):
        nonlocal passed
        if event == "c_call" and function.__name__ in _CHANGES_THE_DISK:
            passed += 1
            if passed == point:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    try:
        cli(arguments)
    finally:
        os._exit(passed)


if __name__ == "__main__":
    template, seed, times, *arguments = sys.argv[1:]
    live_run.model_provider = lambda *arguments: Model()
    points = range(1, run_until(0, template, arguments) + 1)
    for point in random.Random(seed).sample(points, min(int(times), len(points))):
        assert run_until(point, template, arguments) == -signal.SIGKILL
