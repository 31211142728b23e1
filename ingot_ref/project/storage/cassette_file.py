"""Saving a recording to the file that `--record` names, or beside it if that holds a better one."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeAlias

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import FormatError
from ingot_ref.formats import transcript
from ingot_ref.formats.cassette import Cassette, load_cassette
from ingot_ref.formats.resumption import Resumption
from ingot_ref.hosts.first_half import resume_if_first_half
from ingot_ref.hosts.recording import NOT_THE_FIRST_HALF
from ingot_ref.hosts.replay import NO_ANSWER
from ingot_ref.io import files, jsonio, locks
from ingot_ref.project.storage import destinations

RunEnding: TypeAlias = Literal["finished", "stopped", "failed", "replayed"]


class CassetteFile:
    """The file that `--record` names. Something other than a cassette there is refused."""

    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self.path, self._as_given, self._say = path.absolute(), path, say
        self._earlier = destinations.load_before_replacing(path, "cassette", load_cassette)
        beside = Path(transcript.path_for(path))
        destinations.load_before_replacing(beside, "transcript", transcript.check_first_line)
        self.half: Path | None = None
        """The file of the first half that this recording continues."""
        self.kept: Path | None = None
        """Where the recording went, if that is this file or one beside it."""
        self.is_lost = False
        """Whether the recording could not be written here."""

    def first_half(
        self, ir: AgentIr, agents: Mapping[str, AgentIr], resume: Resumption
    ) -> tuple[Cassette, Resumption]:
        """Return the cassette that a resumed run continues, and `resume` with its row counts
        corrected.
        """
        for path in [self.path, *destinations.found_beside(self.path, ".stopped*")]:
            if (half := _cassette_at(path)) and (
                counted := resume_if_first_half(ir, agents, half, resume)
            ):
                self.half = path
                return half, counted
        empty = Cassette(
            cassette_version="0.3", agent=resume.agent, inputs=resume.inputs, interactions=[]
        )
        if counted := resume_if_first_half(ir, agents, empty, resume):
            return empty, counted  # The first half made no call.
        raise FormatError(f"{self._as_given}: {NOT_THE_FIRST_HALF}")

    def keep(self, cassette: Cassette, ending: RunEnding) -> bool:
        """Write `cassette` and say where. Return false if it could not be written anywhere."""
        data = jsonio.document(cassette)
        try:
            with locks.exclusive(str(self.path.parent)):
                with files.naming(self._as_given):
                    path = self._place(cassette, data, ending)
                destinations.write_to_disk(path, data, as_private_as=self.path)
                self._remove_half(ending, kept=path)
            self.kept, shown = path, self.shown(path)
        except FormatError as error:
            self._say(f"error: {error}")
            self.is_lost = True
            if (elsewhere := destinations.write_elsewhere(self.path.name, data)) is None:
                return False
            shown = elsewhere
        self._say(f"recorded {cassette.contents} to {shown}")
        return True

    def keep_beside(self, cassette: Cassette, suffix: str) -> Path:
        """Write `cassette` to `FILE.suffix`, numbered if that name is taken. Return the path."""
        data = jsonio.document(cassette)
        with files.naming(self._as_given), locks.exclusive(str(self.path.parent)):
            path = destinations.first_free(destinations.names_beside(self.path, suffix), data)
            destinations.write_to_disk(path, data, as_private_as=self.path)
        return self.shown(path)

    def shown(self, path: Path) -> Path:
        """Return the path of a file beside this one, as the operator would type it."""
        return self._as_given.with_name(path.name)

    def _place(self, cassette: Cassette, data: bytes, ending: RunEnding) -> Path:
        is_empty = not self.path.exists() or not self.path.stat().st_size
        if is_empty or destinations.holds(self.path, data):
            return self.path
        objection = self._objection(cassette, ending)
        if objection is None:
            return self.path
        self._say(f"warning: {self._as_given} keeps its earlier recording, since {objection}")
        suffix = ending if ending in ("stopped", "failed") else "new"
        return destinations.first_free(destinations.names_beside(self.path, suffix), data)

    def _objection(self, cassette: Cassette, ending: RunEnding) -> str | None:
        """Return why `cassette` must not replace the file's contents, or `None` if it may."""
        earlier = _cassette_at(self.path)
        if earlier is None or earlier != self._earlier:
            return "something else wrote it during this run"
        if ending != "failed" and _begins_with(cassette, earlier):
            return None
        if ending == "replayed":
            return "this run was only a replay"
        if ending != "finished":
            return "this run did not finish"
        if earlier.agent != cassette.agent:
            return f"it was recorded from another agent, `{earlier.agent}`"
        if cassette.unfinished or _failed_calls(cassette) - _failed_calls(earlier):
            return "calls failed in this run that did not in that one"
        return None

    def _remove_half(self, ending: RunEnding, kept: Path) -> None:
        """Delete the `FILE.stopped` that this run continued, now that `kept` has all its rows."""
        if self.half and ending != "failed" and self.half not in (self.path, kept):
            with suppress(OSError):
                os.unlink(self.half)


def _cassette_at(path: Path) -> Cassette | None:
    with suppress(FormatError):
        return load_cassette(path)
    return None


def _begins_with(cassette: Cassette, half: Cassette) -> bool:
    """Return whether `cassette` starts with all the rows of `half`."""
    return jsonio.document(cassette.first(half.counts)) == jsonio.document(half.first(half.counts))


def _failed_calls(cassette: Cassette) -> Counter[str]:
    models = [row.node for row in cassette.interactions if row.model == NO_ANSWER]
    return Counter([*models, *(row.node for row in cassette.tool_calls if row.error is not None)])
