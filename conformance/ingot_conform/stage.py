"""Putting a case to a backend: private copies in, an observation of each run out."""

import os
import shlex
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import islice

import msgspec

from ingot_conform import layout
from ingot_conform.backend import Backend
from ingot_conform.case import Run, stored_memory
from ingot_conform.errors import CannotJudge
from ingot_conform.process import Ending
from ingot_conform.transcript import Transcript
from ingot_ref import contract, files, jsonio

DISK_BYTES = 256 * 2**20
"""How much a backend may write to its folder beyond twice the golden artifacts."""

_MOST_FILES = 10_000
_SPARE_BYTES = 2**20
_REQUEST, _RERUN, _OUT, _HAND_BACK = "request.json", "rerun.sh", "out", "hand-back.json"


class Observation(msgspec.Struct, frozen=True):
    """All that a backend did with one request."""

    ending: Ending
    transcript: Transcript
    artifacts: dict[str, bytes | None]
    """`None` stands for anything that is not a plain file. A huge file is cut short."""
    hand_back: bytes | None


class Stage:
    """The folder in which the runs of one case take place, one after another."""

    def __init__(self, backend: Backend, folder: str, *, extended: bool, logged: bool) -> None:
        self._backend, self._folder = backend, folder
        self._extended, self._logged = extended, logged
        self._runs: list[Run] = []

    def observe(self, run: Run) -> Observation:
        self._runs.append(run)
        number = len(self._runs) - 1
        folder = _run_folder(self._folder, number)
        with files.naming(folder):
            self._make(folder)
            for name, data in self._inputs(self._folder, number).items():
                with open(os.path.join(folder, name), "xb") as file:
                    file.write(data)
        allowance = DISK_BYTES + 2 * sum(map(len, run.golden.outputs.values()))
        with ExitStack() as logs:
            stdout, stderr = (
                logs.enter_context(open(os.path.join(folder, name), "wb")) if self._logged else None
                for name in ("stdout.txt", "stderr.txt")
            )
            transcript = Transcript(run.golden.events, run.terms.names, stderr)
            request = os.path.join(folder, _REQUEST)
            ending = self._backend.answer(
                request, transcript, lambda: _excess(folder, allowance), stdout
            )
        hand_back = _read_plain(os.path.join(folder, _HAND_BACK), 2**24) if self._extended else None
        return Observation(ending, transcript, _artifacts(folder, run), hand_back)

    def _make(self, folder: str) -> None:
        try:
            os.rename(self._backend.spare_folders.pop(), folder)
        except (IndexError, OSError):
            os.mkdir(folder)
            os.mkdir(os.path.join(folder, _OUT))

    def clear(self, *, reuse: bool = False) -> None:
        """With `reuse`, the next case gets the emptied folders: removing one waits for disk."""
        with suppress(OSError):
            if reuse and len(self._runs) == 1:
                _unlink_all(self._folder, but=_OUT)
                _unlink_all(os.path.join(self._folder, _OUT))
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
            folder = _run_folder(destination, number)
            command = shlex.join([*self._backend.argv, os.path.join(folder, _REQUEST)])
            script = f"#!/bin/sh\ncd {shlex.quote(os.getcwd())} && exec {command}\n"
            contents = {**self._inputs(destination, number), _RERUN: os.fsencode(script)}
            layout.write_files(folder, contents)
            os.chmod(os.path.join(folder, _RERUN), 0o755)

    def _inputs(self, root: str, number: int) -> dict[str, bytes]:
        """The files that run `number` is given, if the stage is at `root`."""
        run, folder = self._runs[number], _run_folder(root, number)
        terms = run.terms
        agents = {f"callee-{index}.ir.json": data for index, data in enumerate(run.agents.values())}
        request = {
            "conformance": terms.contract or contract.PLAIN,
            "artifact": os.path.join(folder, layout.ARTIFACT),
            "cassette": os.path.join(folder, "cassette.json"),
            "inputs": jsonio.Verbatim(run.inputs.strip()),
            "outDir": os.path.join(folder, _OUT),
        }
        if self._extended:
            stops = [n for n in range(number) if self._runs[n].terms.outcome == "stopped"]
            memory = stored_memory(self._runs[: number + 1])
            extension = {
                "conformance": contract.EXTENDED,
                "handBack": os.path.join(folder, _HAND_BACK),
                "agents": [os.path.join(folder, name) for name in agents] or None,
                "approvals": terms.approvals,
                "prices": msgspec.to_builtins(terms.prices),
                "maxSteps": terms.max_steps,
                "memory": memory and jsonio.Verbatim(memory.strip()),
                "stopAt": terms.stop_at,
                "snapshot": None if terms.stop_at is None else _snapshot(root, number),
                "resume": _snapshot(root, stops[-1]) if terms.resume else None,
            }
            request |= {key: value for key, value in extension.items() if value is not None}
        documents = {layout.ARTIFACT: run.artifact, "cassette.json": run.cassette, **agents}
        return {**documents, _REQUEST: jsonio.as_given(request)}


def _unlink_all(folder: str, but: str = "") -> None:
    mode = os.lstat(folder).st_mode
    if not stat.S_ISDIR(mode) or mode & stat.S_IRWXU != stat.S_IRWXU:
        raise OSError("the backend has made it a link, or locked it")
    for name in os.listdir(folder):
        if name != but:
            os.unlink(os.path.join(folder, name))


def _run_folder(root: str, number: int) -> str:
    return os.path.normpath(os.path.join(root, layout.run_prefix(number))) if number else root


def _snapshot(root: str, number: int) -> str:
    return os.path.join(_run_folder(root, number), "snapshot")


def _artifacts(folder: str, run: Run) -> dict[str, bytes | None]:
    out, expected = os.path.join(folder, _OUT), run.golden.outputs
    found: dict[str, bytes | None] = {}
    with suppress(OSError), os.scandir(out) as entries:
        for entry in islice(entries, _MOST_FILES):
            most = 2 * len(expected[entry.name]) + _SPARE_BYTES if entry.name in expected else 0
            found[entry.name] = _read_plain(entry.path, most)
    return found


def _read_plain(path: str, most: int) -> bytes | None:
    """The start of a file. A link could lead to the goldens, and a pipe could block for ever."""
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                return file.read(min(status.st_size, most))
    return None


def _excess(folder: str, allowance: int) -> str | None:
    sizes = list(islice(_sizes(folder), _MOST_FILES + 1))
    if len(sizes) > _MOST_FILES:
        return f"more than {_MOST_FILES} files"
    return f"more than {DISK_BYTES >> 20} MiB of files" if sum(sizes) > allowance else None


def _sizes(folder: str) -> Iterator[int]:
    pending = [folder]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                yield entry.stat(follow_symlinks=False).st_size
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
