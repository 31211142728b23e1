"""How a replay differs from its transcript, in terms of source lines."""

from collections.abc import Iterable
from itertools import islice

from ingot_ref.formats.cassette import AnyRow
from ingot_ref.formats.transcript import Entry
from ingot_ref.project.source.lines import SourceLines
from ingot_ref.project.testing.results import TestFailure, TranscriptChange
from ingot_ref.project.transcripts import calls
from ingot_ref.project.transcripts.changes import Change, changes
from ingot_ref.project.transcripts.narrator import Narrator

_MOST_CHANGES = 4


class Differences:
    """Compares the stored transcript `old` with the one that `narrator` has just written."""

    def __init__(self, old: list[Entry], narrator: Narrator, lines: SourceLines) -> None:
        self._old, self._narrator, self._lines = old, narrator, lines
        self._new = narrator.entries

    def all(self) -> list[TranscriptChange]:
        return [self._placed(change) for change in changes(self._old, self._new)]

    def first(self) -> list[TranscriptChange]:
        return self._first_placed(changes(self._old, self._new))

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
            if earlier and calls.signature_of(entry) not in map(calls.signature_of, earlier):
                change = Change(self._old[self._nearest(earlier, position)], entry, position)
                message = "the recorded answer is out of date: its model, type or effects changed"
                return TestFailure("stale", message, changes=[self._placed(change)])
        return None

    def up_to_the_last_call(self, row: AnyRow | None) -> list[TranscriptChange]:
        """Return the first differences of a run that ended at a call with no answer.

        `row` is the answer that was recorded in that call's place, if there is one. The old
        transcript is cut there, since the run had no chance to repeat the rest.
        """
        if not self._old:
            return []
        position = self._narrator.last_call
        call, before = calls.without_outcome(self._new[position]), self._new[:position]
        earlier = calls.RecordedCalls(self._old).of_row(row, self._narrator.redact) if row else []
        end = self._nearest(earlier, position) if earlier else len(self._old)
        old_call = calls.without_outcome(self._old[end]) if earlier else None
        found = list(changes(self._old[:end], before))
        if old_call == call:
            return self._first_placed(found)
        if old_call is None or any(c.old is self._old[end - 1] and not c.new for c in found):
            # The call is probably a new step, and what seems to be gone may still follow it.
            return self._first_placed([change for change in found if change.new])
        return self._first_placed([*found[: _MOST_CHANGES - 1], Change(old_call, call, position)])

    def _first_placed(self, found: Iterable[Change]) -> list[TranscriptChange]:
        return [self._placed(change) for change in islice(found, _MOST_CHANGES)]

    def _nearest(self, candidates: list[Entry], position: int) -> int:
        """Return the index in the old transcript of the candidate that is nearest to `position`."""
        indexes = {id(entry): index for index, entry in enumerate(self._old)}
        return min((indexes[id(entry)] for entry in candidates), key=lambda i: abs(i - position))

    def _placed(self, change: Change) -> TranscriptChange:
        """Return `change` with its source line."""
        stacks = self._narrator.stacks
        stack = stacks[change.position] if change.position < len(stacks) else []
        sites = [site for site in stack if site[1]]  # An agent that has just begun is at no node.
        place = self._lines.place(*sites[-1]) if sites else None
        is_gone = change.new is None
        return TranscriptChange(
            change.summary, change.diff(), place, is_gone, change.is_of_the_result
        )
