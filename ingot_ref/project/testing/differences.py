"""How a replay differs from its transcript, in terms of source lines."""

from itertools import islice

from msgspec.structs import replace

from ingot_ref.formats.cassette import AnyRow
from ingot_ref.formats.transcript import Entry
from ingot_ref.project.source.lines import SourceLines
from ingot_ref.project.testing.results import TestFailure, TranscriptChange
from ingot_ref.project.transcripts import calls
from ingot_ref.project.transcripts.changes import Change, changes
from ingot_ref.project.transcripts.narrator import Narrator

_MOST_CHANGES = 4


class Differences:
    """The transcript `old`, against the one that `narrator` has just written."""

    def __init__(self, old: list[Entry], narrator: Narrator, lines: SourceLines) -> None:
        self._old, self._narrator, self._lines = old, narrator, lines
        self._new = narrator.entries

    def all(self) -> list[TranscriptChange]:
        return [self._placed(change) for change in changes(self._old, self._new)]

    def first(self) -> list[TranscriptChange]:
        found = islice(changes(self._old, self._new), _MOST_CHANGES)
        return [self._placed(change) for change in found]

    def failure(self) -> TestFailure | None:
        """Return the failure of a run that played every row, if it differs at all."""
        if not (found := self.all()):
            return None
        message = "the run differs from its transcript"
        if len(found) > _MOST_CHANGES:
            message += f", first in these {_MOST_CHANGES} places"
        return TestFailure("transcript", message, changes=found[:_MOST_CHANGES])

    def outdated_answer(self) -> TestFailure | None:
        """Return the failure for an answer from another model, or for another type definition.

        The digest of such a request is unchanged, so only the transcript can tell.
        """
        recorded = calls.RecordedCalls(self._old)
        for position, entry in enumerate(self._new):
            earlier = recorded.like(entry)
            if earlier and calls.basis_of(entry) not in map(calls.basis_of, earlier):
                change = Change(self._nearest(earlier, position), entry, position)
                message = "the recorded answer is out of date: its model, type or effects changed"
                return TestFailure("stale", message, changes=[self._placed(change)])
        return None

    def explain_stale(self, failure: TestFailure, row: AnyRow | None) -> TestFailure:
        """Add to `failure` what the run did differently up to the request that `row` missed."""
        position = len(self._new) - 2  # The last entry says that the recording ends.
        before = changes(self._old, self._new[:position])
        found = [*islice((c for c in before if c.position < position), _MOST_CHANGES - 1)]
        earlier = calls.RecordedCalls(self._old).of_row(row, self._narrator.redact) if row else []
        if earlier and failure.stale and failure.stale.same_request is None:
            old = calls.without_outcome(self._nearest(earlier, position))
            if old.text != self._new[position].text:
                found.append(Change(old, self._new[position], position))
        return replace(failure, changes=[self._placed(change) for change in found])

    def _nearest(self, candidates: list[Entry], position: int) -> Entry:
        positions = {id(entry): index for index, entry in enumerate(self._old)}
        return min(candidates, key=lambda entry: abs(positions[id(entry)] - position))

    def _placed(self, change: Change) -> TranscriptChange:
        stacks = self._narrator.stacks
        stack = stacks[change.position] if change.position < len(stacks) else []
        sites = [site for site in stack if site[1]]  # An agent that has just begun is at no node.
        place = self._lines.place(*sites[-1]) if sites else None
        is_gone = change.new is None
        return TranscriptChange(
            change.summary, change.diff(), place, is_gone, change.is_of_the_result
        )
