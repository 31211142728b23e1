"""Mending one file: it is replaced only by a cassette that passes its test."""

import glob
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ingot_ref.errors import FormatError
from ingot_ref.formats.cassette import Cassette
from ingot_ref.formats.journal import SUFFIX, load_journal
from ingot_ref.io import files, jsonio, locks
from ingot_ref.io.jsonio import Json
from ingot_ref.project.mending.live import LiveSettings, play_live
from ingot_ref.project.mending.run import MendingJob, MendingRun
from ingot_ref.project.mending.search import best_offline_run
from ingot_ref.project.storage.journal import Journal, count_answers, if_abandoned
from ingot_ref.project.testing.results import TestFailure
from ingot_ref.project.testing.tester import Tester, failure_of

_MENDING = ".mending"
_FIELDS = {field.encode_name for field in msgspec.structs.fields(Cassette)}


class MendingResult(msgspec.Struct, frozen=True):
    played: MendingRun
    failure: TestFailure | None = None
    """Why the run does not pass. With a guessed answer in it, it is not judged."""
    is_guessed: bool = False

    @property
    def is_unchanged(self) -> bool:
        return self.played.job.passes and not self.played.rekeyed

    @property
    def may_fail_sooner(self) -> bool:
        """Whether the run fails, and leaves more rows unplayed than it has replaced."""
        played = self.played
        return played.error is not None and len(played.old_rows.unused) > len(played.misses)


class Mender:
    """The cassette at `path`, and the answers that unfinished mends left beside it."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()  # A tool may change the working folder.
        self._bytes = files.read_text(path)
        with files.naming(path):
            self.cassette = jsonio.decode(self._bytes, Cassette)
        self._held = ExitStack()
        self._earlier: dict[Path, Cassette] = {}
        self._journal: Journal | None = None

    def __enter__(self) -> "Mender":
        pattern = f"{glob.escape(self.path.name)}{_MENDING}.*{SUFFIX}"
        with files.naming(self.path.parent):
            for journal in sorted(self.path.parent.glob(pattern), key=os.path.getmtime):
                if self._held.enter_context(if_abandoned(journal)):
                    self._earlier[journal] = load_journal(journal)
        return self

    def __exit__(self, *details: object) -> None:
        if self._journal:
            self._journal.close(is_needed=count_answers(self._journal.cassette()) > 0)
        self._held.close()

    @property
    def journals(self) -> list[Path]:
        """The files that hold answers which the cassette lacks."""
        own = [self._journal.path] if self._journal else []
        return [path for path in (*self._earlier, *own) if path.exists()]

    def mend(
        self,
        tester: Tester,
        agent: str,
        inputs: Mapping[str, Json],
        must_fail: bool,
        former_names: Sequence[str],
        live: LiveSettings | None,
    ) -> MendingResult:
        """`inputs` join those of the cassette's that the agent still takes."""
        ir = tester.agents[agent]
        kept = {name: value for name, value in self.cassette.inputs.items() if name in ir.inputs}
        # A cassette that passes may yet name the wrong nodes, since a tool's digest holds none.
        passes = not inputs and not tester.replay(self.path.name, self.cassette, must_fail).failure
        job = MendingJob(
            cassette=self.cassette,
            journals=list(self._earlier.values()),
            ir=ir,
            agents=tester.agents,
            options=replace(tester.options, inputs=kept | tester.keys.value(dict(inputs))),
            must_fail=must_fail,
            former_names=former_names,
            passes=passes,
        )
        played, pinned = best_offline_run(job)
        if played.misses and live is None:
            return MendingResult(played, is_guessed=True)
        if played.misses and live:
            self._journal = Journal(self.path.with_name(self.path.name + _MENDING), None)
            played = play_live(job, pinned, live, tester.manifest, self._journal)
        failure = tester.replay(self.path.name, played.cassette, must_fail).failure
        if failure and played.error:  # The replay would only say that its rows ran out.
            failure = failure_of(agent, played.error, played.cassette, tester.lines, tester.keys)
        return MendingResult(played, failure)

    def save(self, played: MendingRun) -> None:
        """Replace the file, with its version if that can hold the rows, and its other keys."""
        mended = played.cassette
        with suppress(ValueError):
            mended = replace(mended, cassette_version=self.cassette.cassette_version)
        others = {k: v for k, v in jsonio.parse(self._bytes).items() if k not in _FIELDS}
        data = jsonio.as_given(others | jsonio.parse(jsonio.document(mended)))
        with locks.exclusive(str(self.path.parent)):
            if files.read_text(self.path) != self._bytes:
                raise FormatError(f"{self.path}: something else wrote it meanwhile; mend it again")
            files.write_atomically(self.path, data)
        if played.job.passes:
            return  # The journals are of another edit, which may come back.
        if self._journal:
            self._journal.close(is_needed=False)
        for journal in self._earlier:
            with suppress(OSError):
                journal.unlink()
