"""Running a case on a backend, in a private folder, and recording what it does."""

import os
import shlex
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from ingot_conform.backend import Backend, observation, refusals
from ingot_conform.backend.observation import Observation
from ingot_conform.backend.request_files import HAND_BACK, OUT, REQUEST, Staging, run_folder
from ingot_conform.backend.stderr import StderrReader
from ingot_conform.errors import CannotJudge
from ingot_conform.suite import layout
from ingot_conform.suite.case import Run
from ingot_ref.io import files, locks, shell

_RERUN, _RERUN_ON_WINDOWS = "rerun.sh", "rerun.cmd"
_HAND_BACK_BYTES = 2**24


def observe(
    backend: Backend,
    runs: Sequence[Run],
    folder: str,
    *,
    extended: bool,
    keep: str | None = None,
    staging: Staging | None = None,
) -> list[Observation]:
    """Run `runs` on `backend` in turn, stopping after a crash or a timeout.

    They take place in `folder`, which is then removed, or moved to `keep`.
    """
    seen: list[Observation] = []
    staging = staging or Staging()
    with backend.using(folder):
        for number in range(len(runs)):
            seen.append(
                _observe(backend, runs, number, folder, extended, staging, logged=keep is not None)
            )
            if seen[-1].ending.fault:
                break
        if keep is not None:
            _keep(backend, runs[: len(seen)], folder, extended, staging, os.path.abspath(keep))
    return seen


def _observe(
    backend: Backend,
    runs: Sequence[Run],
    number: int,
    root: str,
    extended: bool,
    staging: Staging,
    logged: bool,
) -> Observation:
    run, folder = runs[number], run_folder(root, number)
    with files.naming(folder):
        os.makedirs(os.path.join(folder, OUT), exist_ok=not number)
    expected = staging.outputs(run, number)
    with ExitStack() as held:
        stdout, stderr = (
            held.enter_context(open(os.path.join(folder, name), "wb")) if logged else None
            for name in ("stdout.txt", "stderr.txt")
        )
        reader = StderrReader(run.golden.events, run.terms.names, stderr, backend.usual_lines)
        held.enter_context(staging.around(number, root, reader))
        with files.naming(folder):
            for name, data in staging.files(runs, number, root, extended).items():
                with open(os.path.join(folder, name), "xb") as file:
                    file.write(data)
        request = os.path.join(folder, REQUEST)
        ending = backend.answer(
            request, reader, lambda: observation.excess(folder, expected), stdout
        )
    ending = refusals.unless_it_panicked(ending, runs[: number + 1], reader)
    artifacts = observation.artifacts(os.path.join(folder, OUT), expected)
    hand_back = None
    if extended:
        hand_back = observation.read_plain(os.path.join(folder, HAND_BACK), _HAND_BACK_BYTES)
    return Observation(ending, reader, artifacts, hand_back)


def _keep(
    backend: Backend,
    runs: Sequence[Run],
    root: str,
    extended: bool,
    staging: Staging,
    destination: str,
) -> None:
    """Move everything to `destination`, with requests that work from there."""
    os.makedirs(root, exist_ok=True)  # The backend may have removed it.
    with locks.exclusive(destination):  # Another runner may be keeping the same case.
        present = os.listdir(destination)
        if present and _RERUN not in present:
            raise CannotJudge(f"{destination} is in the way; give --keep another folder")
        with files.naming(destination):
            open(os.path.join(destination, _RERUN), "ab").close()  # Marks the folder as ours.
            for name in os.listdir(root):  # Files that the user added there stay.
                _remove(kept := os.path.join(destination, name))
                shutil.move(os.path.join(root, name), kept)
        for number in range(len(runs)):
            folder = run_folder(destination, number)
            argv = staging.command([*backend.argv, os.path.join(folder, REQUEST)])
            script = f"#!/bin/sh\ncd {shlex.quote(os.getcwd())} && exec {shlex.join(argv)}\n"
            contents = staging.files(runs, number, destination, extended)
            contents |= staging.kept_files(number)
            contents[_RERUN] = os.fsencode(script)
            if shell.IS_WINDOWS:
                contents[_RERUN_ON_WINDOWS] = shell.batch_file(os.getcwd(), argv)
            for path in (folder, *(os.path.join(folder, name) for name in contents)):
                if path != destination and not _is_plain(path):  # Never write through a link.
                    _remove(path)
            layout.write_files(folder, contents)
            os.chmod(os.path.join(folder, _RERUN), 0o755)


def _is_plain(path: str) -> bool:
    return not os.path.islink(path) and (os.path.isfile(path) or os.path.isdir(path))


def _remove(path: str) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(FileNotFoundError):
        os.unlink(path)
