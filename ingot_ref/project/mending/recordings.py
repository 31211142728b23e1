"""The rows of an earlier run, and the rule that says whether one may answer a request again."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Literal, TypeAlias

import msgspec

from ingot_ref.document.ir import WRITES, ExactModel, Tool
from ingot_ref.document.types import Types
from ingot_ref.formats.cassette import AnyRow, Consultation, Interaction, ToolExchange, digest_of
from ingot_ref.formats.transcript import Entry
from ingot_ref.hosts.replay import NO_ANSWER
from ingot_ref.interpreter.protocols import CompletionRequest, Request, ToolInvocation
from ingot_ref.project.testing.rows import Digests
from ingot_ref.project.transcripts import calls

Obstacle: TypeAlias = Literal[
    "request", "signature", "unknown-model", "type", "writes", "ambiguous", "failure", "refused"
]
"""Why a request gets no recorded answer. `cli/mend/views.py` has the message for each."""

_RELEASE = r"([-@:][0-9][0-9-]{2,}|:latest)?"
"""A version or date that a server may append to the requested model's name."""


class OldRow(msgspec.Struct, eq=False):
    """A recorded answer, and what the transcript or journal says about its request."""

    row: AnyRow
    signatures: Collection[str]
    """The model, types and effects of each call that got this answer. Empty if they are unknown."""
    prompts: Collection[str] = ()
    """The prompt of each such call. Empty if there is no transcript."""
    writes_before: int = 0
    is_taken: bool = False


class Recording:
    """The rows of one earlier run, from a cassette or a journal.

    `tools` are the tools that the project declares now. `agents` lists every name that the agent of
    a tool call may have had. `is_own` is true for the cassette that is being mended.
    """

    def __init__(
        self, rows: list[OldRow], tools: Mapping[str, Tool], agents: Iterable[str], is_own: bool
    ) -> None:
        self.rows, self.is_own, self._agents = rows, is_own, list(agents)
        self._writes: list[OldRow] = []
        self._writes_repeated: int | None = 0
        """How many of these writes the new run has replayed, or `None` once its writes differ."""
        self._by_digest: dict[str, list[int]] = defaultdict(list)
        self._nodes: dict[str, set[str]] = defaultdict(set)
        """For each prompt, the nodes that sent it. Nodes with an unknown prompt are under `""`."""
        for index, old in enumerate(rows):
            self._by_digest[digest_of(old.row)].append(index)
            if isinstance(old.row, Interaction):
                for prompt in old.prompts or [""]:
                    self._nodes[prompt].add(old.row.node)
            elif isinstance(old.row, ToolExchange):
                old.writes_before = len(self._writes)
                tool = tools.get(old.row.tool)
                # If a tool is gone and no transcript gives its effects, assume that it wrote.
                may_write = writes(tool) if tool else not old.signatures
                if may_write or any(map(calls.declares_a_write, old.signatures)):
                    self._writes.append(old)

    def rows_for(self, request: Request, prompt: str = "") -> list[OldRow]:
        """Return the rows that were recorded for an equal request, at any node."""
        digests = Digests(request, self._agents)
        nodes = {request.node}
        if isinstance(request, CompletionRequest):  # Its digest holds the node's id.
            nodes |= self._nodes[prompt] | self._nodes[""]
        found = {digest for node in nodes for digest in digests.at(node)}
        indexes = [index for digest in found for index in self._by_digest.get(digest, ())]
        return [self.rows[index] for index in sorted(indexes)]

    def obstacle(
        self, old: OldRow, request: Request, signature: str, types: Types
    ) -> Obstacle | None:
        """Return what has changed besides the request, or `None` if the row may be reused."""
        if isinstance(request, ToolInvocation) and old.writes_before != self._writes_repeated:
            return "writes"
        if signature in old.signatures:
            return None
        if is_ill_typed(old.row, types):
            return "type"
        if old.signatures:
            return "signature"
        return "unknown-model" if _is_from_another_model(old.row, request) else None

    def note_write(self, call: ToolInvocation, *, is_new: bool) -> None:
        """Record that the new run has reached a write, which it made live if `is_new`."""
        done = self._writes_repeated
        if done is None:
            return
        is_next = done < len(self._writes) and self._writes[done] in self.rows_for(call)
        self._writes_repeated = done + 1 if is_next and not is_new else None


def old_row(row: AnyRow, entries: list[Entry]) -> OldRow:
    """Return `row` with the signatures and prompts of its `entries` in the transcript."""
    return OldRow(row, {*map(calls.signature_of, entries)}, {*map(calls.prompt_of, entries)})


def writes(tool: Tool) -> bool:
    """Return whether the tool declares an effect that writes."""
    return any(effect in WRITES for effect in tool.effects)


def is_failure(row: AnyRow, types: Types) -> bool:
    """Return whether a replay of `row` would make its call fail."""
    if isinstance(row, Consultation):
        return bool(row.choices) and row.answer not in row.choices
    return _has_no_value(row) or is_ill_typed(row, types)


def is_ill_typed(row: AnyRow, types: Types) -> bool:
    """Return whether the row has a value that does not fit the current definition of its type."""
    if isinstance(row, Consultation) or _has_no_value(row):
        return False
    type_text = row.result_type if isinstance(row, ToolExchange) else row.response_type
    return types.mismatch(row.value, type_text) is not None


def _has_no_value(row: Interaction | ToolExchange) -> bool:
    return row.value is msgspec.UNSET if isinstance(row, ToolExchange) else row.model == NO_ANSWER


def _is_from_another_model(row: AnyRow, request: Request) -> bool:
    """Return whether the model that answered is not the one that the request pins.

    This is for a cassette with no transcript, which does not say what model was asked for.
    """
    if not (isinstance(row, Interaction) and isinstance(request, CompletionRequest)):
        return False
    if row.model in (None, NO_ANSWER) or not isinstance(request.model, ExactModel):
        return False
    asked = request.model.reference.rpartition("/")[2].removesuffix("-latest")
    return not re.fullmatch(f"(.*/)?{re.escape(asked)}(-latest)?{_RELEASE}", row.model or "")
