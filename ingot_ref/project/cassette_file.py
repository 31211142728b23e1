"""Where a recording goes."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import FormatError
from ingot_ref.formats.cassette import load_cassette
from ingot_ref.hosts.recording import Recorder
from ingot_ref.hosts.sinks import CollectingSink, TeeSink
from ingot_ref.interpreter import RunReport
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.project.destinations import about_to_be_replaced


class CassetteFile:
    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self._path, self._say = path, say
        self.earlier = about_to_be_replaced(path, "cassette", load_cassette)
        self.is_lost = False
        """Whether the cassette could not be written."""

    def record(
        self, recorder: Recorder, agents: Mapping[str, AgentIr], sink: EventSink
    ) -> RunReport:
        report, seen = None, CollectingSink()
        try:
            report = recorder.run(agents=agents, sink=TeeSink(seen, sink))
        finally:
            if seen.events:
                self._keep(recorder, is_whole=report is not None)
        return report

    def _keep(self, recorder: Recorder, is_whole: bool) -> None:
        path, say = self._path, self._say
        if self.earlier and not is_whole:
            say(f"note: the run did not finish, so {path} keeps its earlier recording")
            path = path.with_name(f"{path.name}.failed")
        try:
            recorder.cassette().save(os.path.realpath(path))
        except FormatError as error:
            say(f"error: {error}")
            self.is_lost = True
            return
        counts = "{} model call(s), {} tool call(s) and {} answer(s)".format(*recorder.counts)
        say(f"recorded {counts} to {path}")
        for node in recorder.provider.lost:
            say(
                f"warning: no cassette can hold the failed call at `{node}`, whose type takes any "
                "answer; a replay will stop there"
            )
