"""Setting up a live run: its servers, its manifest and its request."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import msgspec
from msgspec.structs import replace

from ingot_conform.backend import Backend, observation
from ingot_conform.backend.request_files import REQUEST, Staging, run_folder, snapshot_path
from ingot_conform.backend.stderr import StderrReader
from ingot_conform.live.log import Exchange, Log
from ingot_conform.live.manifest import manifest_for
from ingot_conform.live.script import Script
from ingot_conform.live.servers import HOST, Servers, address
from ingot_conform.suite import layout
from ingot_conform.suite.case import Run
from ingot_ref.hosts.manifest import MANIFEST
from ingot_ref.io import files, jsonio

TRAFFIC, RECORDING = "traffic.json", "recording.json"

_CASSETTE = "cassette.json"
_MOST_BYTES = 2**26
_under_way: set[Servers] = set()


class RunOutput(msgspec.Struct, frozen=True):
    """What one live run produced besides its events: the servers' log, and its files."""

    log: list[Exchange]
    recording: bytes | None
    snapshot: bytes | None


class LiveStaging(Staging):
    """The setup of one attempt at a live case. Each of `scripts` has at most one dialect."""

    def __init__(self, backend: Backend, scripts: Sequence[Script]) -> None:
        self._backend, self._scripts = backend, scripts
        self._port = 0
        self.run_outputs: list[RunOutput] = []

    @contextmanager
    def around(self, number: int, root: str, reader: StderrReader) -> Iterator[None]:
        folder = run_folder(root, number)
        request = os.path.join(folder, REQUEST)
        servers = Servers(
            self._scripts[number],
            lambda: reader.events,
            lambda: self._backend.interrupt(request),
            folder,
        )
        with servers, ExitStack() as stack:
            self._port = servers.port
            _under_way.add(servers)
            stack.callback(_under_way.remove, servers)
            yield
        # The port differs from run to run, and the same verdicts must give the same report.
        reader.replace(f"{HOST}:{servers.port}".encode(), f"{HOST}:0".encode())
        paths = os.path.join(folder, RECORDING), snapshot_path(root, number)
        recording, snapshot = (observation.read_plain(path, _MOST_BYTES) for path in paths)
        self.run_outputs.append(RunOutput(servers.log, recording, snapshot))

    def files(
        self, runs: Sequence[Run], number: int, root: str, extended: bool
    ) -> dict[str, bytes]:
        given = super().files(runs, number, root, extended)
        script, folder = self._scripts[number], run_folder(root, number)
        request = jsonio.parse(given[REQUEST])
        request["inputs"] = jsonio.Verbatim(runs[number].inputs.strip())
        if script.replays == "recording" and number:
            given[_CASSETTE] = self.run_outputs[number - 1].recording or b""
        elif script.replays is None:
            del given[_CASSETTE], request["cassette"]
            request["manifest"] = os.path.join(folder, MANIFEST)
        if script.records:
            request["record"] = os.path.join(folder, RECORDING)
        if script.people is not None:
            request.pop("approvals", None)
            request["people"] = person_url(self._port)
        if script.snapshot is not None:
            request["resume"] = os.path.join(folder, "reference-snapshot.json")
            given["reference-snapshot.json"] = jsonio.as_given(script.snapshot)
        return given | {
            MANIFEST: manifest_for(script, self._port),
            REQUEST: jsonio.as_given(request),
        }

    def outputs(self, run: Run, number: int) -> dict[str, bytes]:
        others = (other.outputs.items() for other in self._scripts[number].alternatives)
        return {name: text.encode() for of in others for name, text in of} | run.golden.outputs

    def kept_files(self, number: int) -> dict[str, bytes]:
        script = jsonio.document(self._scripts[number])
        return {layout.SCRIPT: script, TRAFFIC: traffic(self.run_outputs[number].log)}

    def command(self, argv: list[str]) -> list[str]:
        return [sys.executable, "-P", "-m", "ingot_conform.live.rerun", *argv]


def waiting_runs() -> int:
    """Return how many live runs of this process are asleep, or are kept waiting by a script."""
    return sum(servers.is_waiting for servers in _under_way.copy())


def person_url(port: int) -> str:
    return f"{address(port)}/person"


def traffic(log: list[Exchange]) -> bytes:
    return jsonio.as_given(msgspec.to_builtins(Log(1, log)))


def in_dialect(script: Script, dialect: str | None) -> Script:
    """Return `script` set to `dialect`, unless the script names its own or needs none."""
    return replace(script, dialect=dialect) if script.dialect in ("each", "any") else script


def point_at(folder: str, script: Script, port: int) -> None:
    """Make the request that was kept in `folder` lead to the servers at `port`."""
    files.write_atomically(os.path.join(folder, MANIFEST), manifest_for(script, port))
    path = os.path.join(folder, REQUEST)
    request = files.read_json(path, dict[str, jsonio.Json])
    if "people" in request:
        files.write_atomically(path, jsonio.as_given(request | {"people": person_url(port)}))
