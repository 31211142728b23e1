"""Reading one cassette, running the agent on its answers, and saving the result."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ingot_ref.errors import FormatError
from ingot_ref.formats import journal, transcript
from ingot_ref.formats.cassette import (
    Cassette,
    Consultation,
    Interaction,
    lists_of,
    load_cassette,
)
from ingot_ref.io import files, jsonio, locks
from ingot_ref.project.mending.live import Fetcher, LiveSettings
from ingot_ref.project.mending.merges import read_versions
from ingot_ref.project.mending.recordings import OldRow, Recording, old_row
from ingot_ref.project.mending.run import MendingJob, MendingRun
from ingot_ref.project.mending.writes import StartAgain
from ingot_ref.project.source.compiler import short_name
from ingot_ref.project.source.lines import near
from ingot_ref.project.storage.destinations import found_beside
from ingot_ref.project.storage.journal import Journal, lock_if_abandoned
from ingot_ref.project.transcripts.calls import RecordedCalls
from ingot_ref.project.transcripts.conditions import Conditions, read_conditions
from ingot_ref.project.transcripts.narrator import ENTER

_MENDING = ".mending"
_FIELDS = {field.encode_name for field in msgspec.structs.fields(Cassette)}


def journals_beside(cassette: Path) -> list[Path]:
    """Return the files in which unfinished mends left their answers, the newest first."""
    with files.naming(cassette.parent):
        journals = found_beside(cassette, f"{_MENDING}.*{journal.SUFFIX}")
        return sorted(journals, key=os.path.getmtime, reverse=True)


class Mender:
    """A cassette that is being mended, with its transcript and any journals beside it."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()  # A tool may change the working folder.
        self._bytes = files.read_text(path)
        self.versions = read_versions(path, self._bytes)
        with files.naming(transcript.path_for(near(path))):
            texts = [version.transcript for version in self.versions]
            self.entries = [transcript.parse(text) if text else [] for text in texts]
            self.conditions = [read_conditions(text) if text else Conditions() for text in texts]
        self._used_journals: list[Path] = []

    def play(
        self, job: MendingJob, former_names: Collection[str], live: LiveSettings | None
    ) -> MendingRun:
        """Run the job on the recorded answers, and return the run.

        A live mend starts again, without the doubtful rows, whenever it finds that it reused one.
        `former_names` are short names that the agents may have had when the cassette was recorded.
        """
        refused: set[int] = set()
        if live and live.refreshes:
            refused = {id(row) for old in self.versions for row in old.cassette.interactions}
        while True:
            try:
                played = self._attempt(job, former_names, live, refused)
            except StartAgain as again:
                refused.update(map(id, again.rows))
                continue
            # A run that has written is never started again, since that would repeat the write.
            # `check_call` has dealt with any ambiguous tool rows before that write.
            has_ended = played.error is None or played.is_own_failure
            if live is None or not has_ended or played.has_written or not played.ambiguous():
                return played
            refused.update(id(old.row) for _, rows in played.ambiguous() for old in rows)

    def mended(self, played: MendingRun) -> Cassette:
        """Return the new cassette. It keeps the old format version if that can hold its rows."""
        old, cassette, error = self.versions[0].cassette, played.cassette, played.error
        if read_conditions(played.narrator.text).failures:
            cassette = replace(cassette, unfinished=old.unfinished)
        elif error and error.is_operator_error:  # A denied gate, as `Recorder` words it.
            cassette = replace(cassette, unfinished=f"it failed {error}")
        with suppress(ValueError):
            cassette = replace(cassette, cassette_version=old.cassette_version)
        return cassette

    def has_the_rows_of(self, cassette: Cassette) -> bool:
        """Return whether the file differs from `cassette` at most in the wording of a failure."""
        return self.holds(replace(cassette, unfinished=self.versions[0].cassette.unfinished))

    def holds(self, cassette: Cassette) -> bool:
        """Return whether the file already holds exactly `cassette`, with no merge conflict."""
        old, *others = self.versions
        return not others and jsonio.document(old.cassette) == jsonio.document(cassette)

    def save(self, cassette: Cassette, text: str) -> None:
        """Replace the cassette and its transcript, keeping any keys that the user added."""
        others = {k: v for k, v in jsonio.parse(self.versions[0].data).items() if k not in _FIELDS}
        data = jsonio.as_given(others | jsonio.parse(jsonio.document(cassette)))
        with locks.exclusive(str(self.path.parent)):
            if files.read_text(self.path) != self._bytes:
                raise FormatError(f"{self.path}: something else wrote it meanwhile; mend it again")
            if not self.holds(cassette):
                files.write_atomically(self.path, data)
            transcript.save_transcript(self.path, text)

    def remove_journals(self) -> None:
        for path in self._used_journals:
            with suppress(OSError):
                path.unlink()

    def _attempt(
        self,
        job: MendingJob,
        former_names: Collection[str],
        live: LiveSettings | None,
        refused: set[int],
    ) -> MendingRun:
        """Run the job once. `refused` holds the `id` of each row that must not be reused."""
        with ExitStack() as held:
            beside = journals_beside(self.path)
            self._used_journals = [p for p in beside if held.enter_context(lock_if_abandoned(p))]
            journals = [journal.read_lines(path) for path in self._used_journals]
            tools = {tool.name: tool for ir in job.agents.values() for tool in ir.tools}
            agents = self._agent_names(job, former_names)
            recordings = [Recording(rows, tools, agents, True) for rows in self._own_rows(job)]
            if not job.keeps_answers:
                for rows in self._other_rows(journals, live):
                    recordings.append(Recording(rows, tools, agents, False))
            if live is None:
                played = MendingRun(job, recordings, refused, None)
                played.play()
                return played
            own = Journal(self.path, None, _MENDING)
            own.begin(job.empty())
            held.callback(lambda: own.close(is_needed=own.has_anything_to_keep))
            self._used_journals.append(own.path)
            # If a journal ends with the note of a write, that write never answered.
            interrupted = [lines[-1].calling for lines in journals if lines[-1].calling]
            fetcher = Fetcher(job, live, own, interrupted, held)
            played = MendingRun(job, recordings, refused, fetcher)
            played.streams = fetcher.streams  # It sets the output ceiling.
            played.play(fetcher.guard)
            return played

    def _own_rows(self, job: MendingJob) -> Iterator[list[OldRow]]:
        """Yield the cassette's rows: one list, or one for each side of a merge conflict."""
        for version, entries in zip(self.versions, self.entries, strict=True):
            recorded = RecordedCalls(entries)
            rows = [row for rows in lists_of(version.cassette).values() for row in rows]
            yield [old_row(row, recorded.of_row(row, job.redact)) for row in rows]

    def _other_rows(
        self, journals: list[list[journal.JournalLine]], live: LiveSettings | None
    ) -> Iterator[list[OldRow]]:
        """Yield the rows of each journal or `.ahead` file, so that nothing is paid for twice."""
        for lines in journals:
            rows = [
                OldRow(x.row, [] if x.signature is None else [x.signature]) for x in lines if x.row
            ]
            if live and live.has_answers:
                rows = [old for old in rows if not isinstance(old.row, Consultation)]
            yield rows
        if live and not live.refreshes:  # Answers that a failed recording fetched and never used.
            for path in found_beside(self.path, ".ahead*"):
                with suppress(FormatError):
                    answers: list[Interaction] = load_cassette(path).interactions
                    yield [OldRow(row, []) for row in answers]

    def _agent_names(self, job: MendingJob, former_names: Collection[str]) -> list[str]:
        """Return every name that the agent of a recorded tool call may have had."""
        names = [version.cassette.agent for version in self.versions]
        packages = {name.rpartition(".")[0] for name in names}
        headings = (entry.heading for entries in self.entries for entry in entries)
        names += [heading.removeprefix(ENTER) for heading in headings if heading.startswith(ENTER)]
        for short in [*map(short_name, job.agents), *former_names]:
            names += [f"{package}.{short}".lstrip(".") for package in packages]
        return list(dict.fromkeys([*names, *job.agents]))
