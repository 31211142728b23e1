"""The cassette file: a run's answers from models, tools and people, in three ordered lists."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import UNSET

from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json, Structure
from ingot_ref.io.text import counted
from ingot_ref.usage import Count, Usage

INTERRUPTED = "it was interrupted"
"""The `unfinished` of a run that a signal ended."""


class Interaction(Structure, frozen=True):
    """One model call. `value` is the answer as it came, even if it is of the wrong type."""

    index: Count
    node: str
    request_digest: str
    response_type: str
    value: Json
    usage: Usage  # [cassettes.counts]
    model: str | None = None


class ToolExchange(Structure, frozen=True):
    """One tool call, with exactly one of `value` and `error`."""

    index: Count
    node: str
    tool: str
    invocation_digest: str
    result_type: str
    value: Json = UNSET
    error: str | None = None


class Consultation(Structure, frozen=True, kw_only=True):
    """One question, and a person's answer."""

    index: Count
    node: str
    question_digest: str
    question: str
    choices: tuple[str, ...] = ()
    answer: str


class Cassette(Structure, frozen=True, kw_only=True):
    """A recording of one run."""

    # [cassettes.older-versions] [cassettes.unknown-version]
    cassette_version: Literal["0.1", "0.2", "0.3"]
    agent: str
    inputs: dict[str, Json] = {}
    interactions: list[Interaction]
    tool_calls: list[ToolExchange] = []
    consultations: list[Consultation] = []  # [cassettes.question-rows]
    unfinished: str | None = None
    """Why the run ended before it had every answer, where the rows cannot show that."""

    def __post_init__(self) -> None:
        version = self.cassette_version
        if self.tool_calls and version == "0.1":  # [cassettes.version-lists]
            raise ValueError("a cassette of version 0.1 cannot have `toolCalls`")
        if self.consultations and version != "0.3":  # [cassettes.consultation-version]
            raise ValueError(f"a cassette of version {version} cannot have `consultations`")

    @property
    def counts(self) -> tuple[int, int, int]:
        return len(self.interactions), len(self.tool_calls), len(self.consultations)

    @property
    def contents(self) -> str:
        """The number of rows in words, such as `2 model calls, 1 tool call and 0 questions`."""
        return "{}, {} and {}".format(*map(counted, self.counts, CALL_NAMES.values()))

    def first(self, counts: tuple[int, int, int]) -> "Cassette":
        """Return a cassette with only the first rows of each list, as many as `counts` says."""
        return Cassette(
            cassette_version="0.3",
            agent=self.agent,
            inputs=self.inputs,
            interactions=self.interactions[: counts[0]],
            tool_calls=self.tool_calls[: counts[1]],
            consultations=self.consultations[: counts[2]],
        )

    def save(self, path: files.PathLike) -> None:
        files.write_atomically(path, jsonio.document(self))


def load_cassette(path: files.PathLike) -> Cassette:
    return files.read_json(path, Cassette)


RowList: TypeAlias = Literal["interactions", "toolCalls", "consultations"]
AnyRow: TypeAlias = Interaction | ToolExchange | Consultation

NOUNS: dict[RowList, str] = {
    "interactions": "interaction",
    "toolCalls": "tool call",
    "consultations": "consultation",
}
"""What the format calls a row of each list."""
CALL_NAMES: dict[RowList, str] = {
    "interactions": "model call",
    "toolCalls": "tool call",
    "consultations": "question",
}
"""What messages call the request behind a row of each list."""


def lists_of(cassette: Cassette) -> dict[RowList, Sequence[AnyRow]]:
    return {
        "interactions": cassette.interactions,
        "toolCalls": cassette.tool_calls,
        "consultations": cassette.consultations,
    }


def digest_of(row: AnyRow) -> str:
    if isinstance(row, Interaction):
        return row.request_digest
    return row.invocation_digest if isinstance(row, ToolExchange) else row.question_digest
