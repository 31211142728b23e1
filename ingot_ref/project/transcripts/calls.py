"""The transcript's entry for a call to a model, a tool or a person."""

from collections.abc import Callable

from msgspec import UNSET

from ingot_ref.document.ir import WRITES, CapableModel, ExactModel, ModelRequirement
from ingot_ref.document.types import Types, spell
from ingot_ref.formats.cassette import AnyRow, Consultation, ToolExchange
from ingot_ref.formats.transcript import Entry, field, label_of
from ingot_ref.hosts.replay import NO_ANSWER, TOOL_ERROR_PREFIX
from ingot_ref.interpreter.protocols import CompletionRequest, Question, Request, ToolInvocation
from ingot_ref.io.jsonio import Json
from ingot_ref.io.text import printable

Redact = Callable[[Json], Json]

UNANSWERED, CUT_OFF = "unanswered", "cut-off"
"""The labels of a call that has no row. A fallback may absorb the first, but not the second."""
_SIGNATURE = ("model", "type", "effects")
_OUTCOME = ("answer", "answered", "result", "failed", UNANSWERED, CUT_OFF)


def request_entry(request: Request, types: Types, redact: Redact) -> Entry:
    """Return the entry for a call, up to its answer. `types` are those of the calling agent."""
    parts: list[tuple[str, Json]] = []
    if isinstance(request, CompletionRequest):
        heading = f"ask<{request.response_type}>"
        parts += [("model", _model(request.model)), *_definitions(types, request.response_type)]
        if request.system:
            parts.append(("system", request.system))
        parts += [("prompt", request.prompt), *_context(request)]
    elif isinstance(request, ToolInvocation):
        tool = request.tool
        heading = f"call {tool.name} -> {tool.signature.result}"
        parts.append(("effects", ", ".join(tool.effects) or "none"))
        parts += _definitions(types, tool.signature.result)
        parts += [(f"argument {name}", value) for name, value in sorted(request.arguments.items())]
    else:
        assert isinstance(request, Question)
        heading = "consult"
        parts.append(("question", request.text))
        if request.choices:
            parts.append(("choices", list(request.choices)))
        parts += _context(request)
    return Entry(printable(heading), [field(label, redact(value)) for label, value in parts])


def outcome_fields(row: AnyRow, redact: Redact) -> list[str]:
    """Return the fields that show the answer in `row`."""
    if isinstance(row, Consultation):
        return [field("answer", redact(row.answer))]
    if isinstance(row, ToolExchange):
        if row.error is not None or row.value is UNSET:
            return [field("failed", redact((row.error or "").removeprefix(TOOL_ERROR_PREFIX)))]
        return [field("result", redact(row.value))]
    if row.model == NO_ANSWER:
        return [field("failed", "the model gave no answer")]
    usage = row.usage
    cached = f" ({usage.cache_read_tokens} cached)" if usage.cache_read_tokens else ""
    tokens = f"{usage.input_tokens} tokens in{cached}, {usage.output_tokens} out"
    author = f"{row.model or 'an unnamed model'}, {tokens}"
    return [field("answer", redact(row.value)), field("answered by", redact(author))]


def without_outcome(entry: Entry) -> Entry:
    return entry.without(_OUTCOME)


def signature_of(entry: Entry) -> str:
    """Return a call's signature: the model asked for, the type definitions and the effects.

    An answer depends on these, but the digest in the cassette does not cover them.
    """
    return "\n".join(entry.labelled(_SIGNATURE))


def prompt_of(entry: Entry) -> str:
    """Return the field that holds a call's prompt or question, or nothing if it has none."""
    return "".join(entry.labelled(["prompt", "question"]))


def declares_a_write(signature: str) -> bool:
    """Return whether a call's signature has an effect that writes."""
    effects = [line for line in signature.split("\n") if label_of(line) == "effects"]
    return any(effect in line for line in effects for effect in WRITES)


def heading_of(row: AnyRow) -> str:
    """Return the heading of the transcript's entry for `row`."""
    if isinstance(row, Consultation):
        return "consult"
    if isinstance(row, ToolExchange):
        return printable(f"call {row.tool} -> {row.result_type}")
    return printable(f"ask<{row.response_type}>")


class RecordedCalls:
    """The calls in a transcript, looked up by their answers.

    Their positions are not reliable, since the cassette may have been merged or recorded again.
    """

    def __init__(self, entries: list[Entry]) -> None:
        self._by_answer: dict[str, list[Entry]] = {}
        for entry in entries:
            if outcome := entry.labelled(_OUTCOME):
                self._by_answer.setdefault(Entry(entry.heading, outcome).text, []).append(entry)

    def of_row(self, row: AnyRow, redact: Redact) -> list[Entry]:
        """Return the calls that got the answer in `row`."""
        return self.like(Entry(heading_of(row), outcome_fields(row, redact)))

    def like(self, call: Entry) -> list[Entry]:
        """Return the calls that got the same answer as `call`."""
        return self._by_answer.get(Entry(call.heading, call.labelled(_OUTCOME)).text, [])


def _context(request: CompletionRequest | Question) -> list[tuple[str, Json]]:
    return [
        (name if name == "context" else f"argument {name}", value)
        for name, value in request.context
    ]


def _model(requirement: ModelRequirement) -> str:
    if isinstance(requirement, ExactModel):
        return requirement.reference
    if not isinstance(requirement, CapableModel):
        return "the default"
    needs = list(requirement.capabilities)
    if requirement.context_tokens:
        needs.append(f"context >= {requirement.context_tokens.min}")
    return f"any with {', '.join(needs) or 'no special capability'}"


def _definitions(types: Types, type_text: str) -> list[tuple[str, Json]]:
    definitions: list[tuple[str, Json]] = []
    for name in types.reachable_names(type_text):
        if name in types.records:
            fields = [f"{key}: {spell(type_)}" for key, type_ in types.records[name]]
            definitions.append((f"type {name}", f"{{ {', '.join(fields)} }}"))
    return definitions
