"""What a stopped run hands back so that it can go on later (Runtime 0.5 §2.3)."""

from typing import Literal

from ingot_ref.errors import FormatError, UnusableSnapshot
from ingot_ref.formats.artifacts import Artifact
from ingot_ref.formats.prices import Spend
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json, Structure, always_written
from ingot_ref.usage import Count, Usage


class Bill(Structure, frozen=True):
    """What a live run was billed, including answers that no event counts."""

    tokens: Count
    spend: Spend
    failed_steps: Count = 0
    """The steps of sub-agents that failed, which the snapshot's `steps` leaves out."""


class Resumption(Structure, frozen=True, kw_only=True):  # [resumption.shared]
    """A snapshot of a run that stopped at a checkpoint."""

    ingot_snapshot: Literal["0.1"]
    kind: Literal["resumption"]
    agent: str
    artifact: str
    label: str
    stopped_at: str
    resume_at: str | None
    inputs: dict[str, Json]
    bindings: dict[str, Json]
    state: dict[str, Json] = {}
    outputs: dict[str, Artifact] = {}
    steps: Count
    usage: Usage
    spend: Spend = always_written(Spend(0))
    model_calls: Count = always_written(0)
    tool_calls: Count = always_written(0)
    consultations: Count = always_written(0)
    delegated_consultations: Count = 0
    """How many of `consultations` sub-agents asked. They do not advance this agent's index."""
    approved: tuple[str, ...] = ()
    """The effects that a gate has granted, and that no call has used yet."""
    billed: Bill | None = None
    """Present if a budget is to be held to more than `usage` and `spend`."""

    @property
    def counts(self) -> tuple[int, int, int]:
        """How many model calls, tool calls and questions the run made before it stopped."""
        return self.model_calls, self.tool_calls, self.consultations

    def save(self, path: files.PathLike) -> None:
        files.write_atomically(path, jsonio.document(self))


def load_resumption(path: files.PathLike) -> Resumption:
    try:
        return files.read_json(path, Resumption)
    except FormatError as error:
        raise UnusableSnapshot(f"the snapshot cannot be used: {error}") from None
