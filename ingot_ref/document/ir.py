"""The classes that an Agent IR document is parsed into (Agent IR 0.1-0.4).

Fields are declared in canonical order, because the artifact digest depends on that order. Parsing
checks only the document's shape. `check.py` checks its meaning.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Literal, TypeAlias, final

from msgspec import field

from ingot_ref.errors import FormatError, MalformedIr, UnsupportedIrVersion
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json, Structure, always_written

Scope: TypeAlias = Literal["input", "binding", "state", "memory"]
NodeKind: TypeAlias = Literal[
    "llm.call",
    "tool.call",
    "agent.call",
    "branch",
    "parallel",
    "loop",
    "approval",
    "consult",
    "verify",
    "state.read",
    "state.write",
    "artifact.emit",
    "checkpoint",
]
Path: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to a part of a document."""

MODEL_ACCESS = "model_access"
"""The one effect that needs no rule."""
SUBJECTS = {
    "external_write": "external_write",
    "filesystem_read": "filesystem_read",
    "filesystem_write": "filesystem_write",
    "human": "human",
    "network": "network",
    "secret_access": "secrets",  # [policy.secrets]
}
"""Maps every other effect to the subject under which the policy has its rule."""
WRITES = frozenset({"filesystem_write", "external_write"})
"""The effects of a tool that changes what later calls see."""


class _Form(Structure, frozen=True, tag_field="kind"):
    """One of several forms, told apart by `kind`."""


class Constant(_Form, frozen=True, tag="literal"):
    """A JSON value, used as it is."""

    type: str
    value: Json


class Ref(_Form, frozen=True, tag="ref"):
    """A reference. `path` holds a name in `scope`, followed by any record fields to read."""

    scope: Scope
    path: list[str]


class ListOf(_Form, frozen=True, tag="list"):
    """A list of values."""

    items: "list[Value]"


@final
class Text(_Form, frozen=True, tag="text"):
    """Fixed text in a template."""

    value: str


class Substitution(_Form, frozen=True, tag="value"):
    """A value in a template, with the type that decides how it is rendered."""

    value: "Value"
    type: str


class Template(_Form, frozen=True, tag="template"):
    """A string made of parts."""

    parts: list[Text | Substitution]


class Unary(_Form, frozen=True, tag="unary"):
    """A unary operation: `!` or `-`."""

    op: str
    operand: "Value"


class Binary(_Form, frozen=True, tag="binary"):
    """A comparison, a logical operator, `+` or `-`."""

    op: str
    lhs: "Value"
    rhs: "Value"


class Builtin(_Form, frozen=True, tag="builtin"):
    """A built-in function. There is one: `len`."""

    name: str
    args: "list[Value]"


class Unknown(_Form, frozen=True, tag="unknown"):
    """A placeholder that the compiler leaves after a type error. It cannot be evaluated."""


# [startup.unknown-value-kind]
Value: TypeAlias = Constant | Ref | ListOf | Template | Unary | Binary | Builtin | Unknown


class Argument(Structure, frozen=True):
    """A named argument of a call."""

    name: str
    value: Value


class SourceSpan(Structure, frozen=True):
    """Where in the source a node came from. It has no effect on a run."""

    source: str
    start: int
    end: int


class Node(Structure, frozen=True):
    """A node as written. `nodes.py` says which fields each kind uses."""

    id: str
    kind: NodeKind  # [startup.unknown-node] [startup.future-minor]
    source_span: SourceSpan | None = None  # [startup.descriptive-fields]
    binding: str | None = None
    tool: str | None = None
    agent: str | None = None
    verifier: str | None = None
    prompt: Value | None = None
    response_type: str | None = None
    args: tuple[Argument, ...] = ()
    fallback: Value | None = None
    condition: Value | None = None
    then: str | None = None
    otherwise: str | None = field(default=None, name="else")
    body: str | None = None
    binder: str | None = None
    source: Value | None = None
    mode: str | None = None
    max_iterations: int | None = None
    guard: Value | None = None
    field: str | None = None
    scope: Scope | None = None
    value: Value | None = None
    output: str | None = None
    label: str | None = None
    resumable: bool = False
    effects: tuple[str, ...] = ()
    next: str | None = always_written(None)


class Field(Structure, frozen=True):
    """A field of a record, or a parameter of a tool."""

    name: str
    type: str


class Record(Structure, frozen=True):
    """A record type."""

    fields: list[Field]


class Signature(Structure, frozen=True):
    """What a tool takes and returns."""

    params: list[Field]
    result: str


class Tool(Structure, frozen=True, kw_only=True):
    """A tool that the agent may call. Nodes identify it by `ref`, hosts and cassettes by `name`."""

    ref: str
    name: str
    transport: str
    effects: list[str]
    scopes: dict[str, list[str]] = {}
    signature: Signature


class ContextTokens(Structure, frozen=True):
    """The smallest context window that the model may have."""

    min: int


class _Requirement(Structure, frozen=True, tag_field="mode"):
    """One way of choosing a model, told apart by `mode`."""


class CapableModel(_Requirement, frozen=True, tag="capabilities"):
    """Any model with these capabilities."""

    capabilities: list[str]
    context_tokens: ContextTokens | None = None


class ExactModel(_Requirement, frozen=True, tag="exact"):
    """The model `vendor/name`."""

    reference: str


class AnyModel(_Requirement, frozen=True, tag="unspecified"):
    """The provider's default model."""


ModelRequirement: TypeAlias = CapableModel | ExactModel | AnyModel  # [startup.model-requirements]


class Requirements(Structure, frozen=True):
    """What the agent needs of its deployment."""

    model: ModelRequirement


class PersistentField(Structure, frozen=True):
    """A field that outlives the run, with its value on a first run."""

    type: str
    initial: Json


@lru_cache(maxsize=256)
def micros(amount: str) -> int:
    """Convert a decimal string to a whole number of millionths."""
    match = re.fullmatch(r"([0-9]{1,30})(?:\.([0-9]{1,6}))?", amount)  # [cost.six-digits]
    if not match:
        raise FormatError(f"`{amount}` is not a decimal amount with at most six fraction digits")
    return int(match[1] + (match[2] or "").ljust(6, "0"))


class Cost(Structure, frozen=True):
    """An amount of money, as a decimal string."""

    amount: str
    currency: str


class Budget(Structure, frozen=True):
    """What one run may spend."""

    steps: int | None = None
    tokens: int | None = None
    cost: Cost | None = None


class Rule(Structure, frozen=True):
    """The policy's decision on one subject."""

    decision: Literal["allow", "deny", "requireApproval"]  # [startup.unknown-decision]
    values: tuple[str, ...] = ()
    qualifier: str | None = None


class AgentIr(Structure, frozen=True, kw_only=True):
    """One compiled agent."""

    ir_version: str
    language: str
    agent: str
    doc: str | None = None
    inputs: dict[str, str]
    outputs: dict[str, str]
    types: dict[str, Record] = {}
    requirements: Requirements
    tools: tuple[Tool, ...] = ()
    state: dict[str, str] = {}
    persistent: dict[str, PersistentField] = {}
    budget: Budget
    policy: dict[str, Rule]
    effects: list[str]
    entry: str | None = always_written(None)
    nodes: list[Node]

    def rule_for(self, effect: str) -> Rule | None:
        return self.policy.get(SUBJECTS.get(effect, effect))

    def digest(self) -> str:
        """Return the digest by which a snapshot identifies its artifact (Runtime 0.5 §2.4)."""
        return "sha256:" + hashlib.sha256(jsonio.document(self)).hexdigest()


def content_type(output_type: str) -> str:
    """Return the `T` of `artifact<T>`. Any other type is returned unchanged."""
    match = re.fullmatch(r"artifact<(.*)>", output_type)
    return match[1] if match else output_type


def parts_of(part: Any, path: Path = ()) -> Iterator[tuple[Path, Structure]]:
    """Yield `part` and every structure inside it, with its path. Literal JSON data is skipped."""
    children: Iterable[tuple[str | int, object]]
    if isinstance(part, Structure):
        yield path, part
        keys = zip(part.__struct_fields__, part.__struct_encode_fields__, strict=True)
        holds_data = isinstance(part, (Constant, PersistentField))
        children = [] if holds_data else [(key, getattr(part, name)) for name, key in keys]
    else:
        children = part.items() if isinstance(part, dict) else enumerate(part)
    for key, child in children:
        if child and isinstance(child, (Structure, list, tuple, dict)):
            yield from parts_of(child, (*path, key))


def check_version(version: str) -> None:
    if version.partition(".")[0] != "0":  # [startup.major-version] [startup.minor-versions]
        message = f"`irVersion` is {version}, and only version 0.x can be run"
        raise UnsupportedIrVersion(message).about("irVersion", version)


class _Versioned(Structure, frozen=True):
    ir_version: str


def parse_ir(data: bytes, source: files.PathLike = "the artifact") -> AgentIr:
    """Parse an IR document. `source` is the name to give it in error messages."""
    try:
        with files.naming(source):
            try:
                return jsonio.decode(data, AgentIr)
            except FormatError:
                # A later major version may have another shape. If so, report the version.
                check_version(jsonio.decode(data, _Versioned).ir_version)
                raise
    except FormatError as error:
        raise MalformedIr(str(error)).about(*error.names) from None  # [startup.named]


def load_ir(path: files.PathLike) -> AgentIr:
    """Read and parse the IR document at `path`."""
    return parse_ir(files.read_text(path), path)
