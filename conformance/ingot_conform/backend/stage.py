"""Putting a case to a backend: private copies in, an observation of each run out."""

import os
import shlex
import shutil
import stat
from contextlib import ExitStack, suppress

from ingot_conform.backend import Backend, observation
from ingot_conform.backend.observation import Observation
from ingot_conform.backend.request_files import HAND_BACK, OUT, REQUEST, request_files, run_folder
from ingot_conform.backend.transcript import Transcript
from ingot_conform.errors import CannotJudge
from ingot_conform.suite import layout
from ingot_conform.suite.case import Run
from ingot_ref.io import files

_RERUN = "rerun.sh"
_HAND_BACK_BYTES = 2**24


class Stage:
    """The folder in which the runs of one case take place, one after another."""

    def __init__(self, backend: Backend, folder: str, *, extended: bool, logged: bool) -> None:
        self._backend, self._folder = backend, folder
        self._extended, self._logged = extended, logged
        self._runs: list[Run] = []

    def observe(self, run: Run) -> Observation:
        self._runs.append(run)
        number = len(self._runs) - 1
        folder = run_folder(self._folder, number)
        with files.naming(folder):
            self._make(folder)
            for name, data in request_files(
                self._runs, number, self._folder, self._extended
            ).items():
                with open(os.path.join(folder, name), "xb") as file:
                    file.write(data)
        expected = run.golden.outputs
        with ExitStack() as logs:
            stdout, stderr = (
                logs.enter_context(open(os.path.join(folder, name), "wb")) if self._logged else None
                for name in ("stdout.txt", "stderr.txt")
            )
            transcript = Transcript(run.golden.events, run.terms.names, stderr)
            request = os.path.join(folder, REQUEST)
            ending = self._backend.answer(
                request, transcript, lambda: observation.excess(folder, expected), stdout
            )
        artifacts = observation.artifacts(os.path.join(folder, OUT), expected)
        hand_back = None
        if self._extended:
            hand_back = observation.read_plain(os.path.join(folder, HAND_BACK), _HAND_BACK_BYTES)
        return Observation(ending, transcript, artifacts, hand_back)

    def _make(self, folder: str) -> None:
        try:
            os.rename(self._backend.spare_folders.pop(), folder)
        except (IndexError, OSError):
            os.mkdir(folder)
            os.mkdir(os.path.join(folder, OUT))

    def clear(self, *, reuse: bool = False) -> None:
        """With `reuse`, the next case gets the emptied folders: removing one waits for disk."""
        with suppress(OSError):
            if reuse and len(self._runs) == 1:
                _unlink_all(self._folder, but=OUT)
                _unlink_all(os.path.join(self._folder, OUT))
                self._backend.spare_folders.append(self._folder)
                return
        with suppress(RecursionError):
            shutil.rmtree(self._folder, ignore_errors=True)

    def keep(self, destination: str) -> None:
        """Move everything to `destination`, with requests that work from there."""
        destination = os.path.abspath(destination)
        with files.naming(destination):
            if os.path.lexists(destination) and not os.path.exists(f"{destination}/{_RERUN}"):
                raise CannotJudge(f"{destination} is in the way; keep the runs somewhere else")
            for folder in (destination, self._folder):  # The backend may have removed its own.
                os.makedirs(folder, exist_ok=True)
            for name in os.listdir(self._folder):  # Any notes that were added there stay.
                shutil.rmtree(kept := os.path.join(destination, name), ignore_errors=True)
                shutil.move(os.path.join(self._folder, name), kept)
        for number in range(len(self._runs)):
            folder = run_folder(destination, number)
            command = shlex.join([*self._backend.argv, os.path.join(folder, REQUEST)])
            script = f"#!/bin/sh\ncd {shlex.quote(os.getcwd())} && exec {command}\n"
            contents = request_files(self._runs, number, destination, self._extended)
            contents[_RERUN] = os.fsencode(script)
            layout.write_files(folder, contents)
            os.chmod(os.path.join(folder, _RERUN), 0o755)


def _unlink_all(folder: str, but: str = "") -> None:
    mode = os.lstat(folder).st_mode
    if not stat.S_ISDIR(mode) or mode & stat.S_IRWXU != stat.S_IRWXU:
        raise OSError("the backend has made it a link, or locked it")
    for name in os.listdir(folder):
        if name != but:
            os.unlink(os.path.join(folder, name))
