"""The request that a backend is given, in contract 0.1 and our extension. See docs/contract.md."""

from typing import Literal, TypeAlias, get_args

from ingot_ref import limits
from ingot_ref.formats.prices import Price
from ingot_ref.io.jsonio import Json, Structure
from ingot_ref.usage import Count

PLAIN = "0.1"
EXTENDED = "ingot-ref/1"

Extension: TypeAlias = Literal["agents", "approvals", "prices", "step-cap", "memory", "resumption"]
EXTENSIONS: tuple[Extension, ...] = get_args(Extension)

Dialect: TypeAlias = Literal["openai", "anthropic", "google", "openai-responses"]
DIALECTS: tuple[Dialect, ...] = get_args(Dialect)
LiveFeature: TypeAlias = Literal["mcp-stdio", "mcp-http", "recording", "people", "shared-snapshots"]
LIVE_FEATURES: tuple[str, ...] = ("openai", "anthropic", "google", *get_args(LiveFeature))
"""Those that the reference has. It does not speak OpenAI's Responses API."""


class _Run(
    Structure, frozen=True, kw_only=True, tag_field="conformance", forbid_unknown_fields=True
):
    artifact: str
    inputs: dict[str, Json]
    out_dir: str


class Request(_Run, frozen=True, kw_only=True, tag=PLAIN):  # [startup.contract-version]
    """One run: an artifact, the cassette that answers it, its inputs, and where its files go."""

    cassette: str


class ExtendedRequest(_Run, frozen=True, kw_only=True, tag=EXTENDED):
    """A run that needs more than contract 0.1 can say. It has a `cassette` or a `manifest`."""

    cassette: str | None = None
    manifest: str | None = None
    """An `ingot.toml` whose providers and tool servers answer the run."""
    record: str | None = None
    """Where a live run writes its cassette."""
    people: str | None = None
    """The URL to which a live run posts each gate and question."""
    hand_back: str
    """Where a run that finished or stopped writes a `HandBack`."""
    agents: tuple[str, ...] = ()
    approvals: tuple[bool, ...] = ()
    prices: tuple[Price, ...] = ()
    max_steps: Count = limits.DEFAULT_STEPS
    memory: dict[str, Json] = {}
    stop_at: str | None = None
    snapshot: str | None = None
    """Where a stopped run writes its snapshot, in any format."""
    resume: str | None = None

    def __post_init__(self) -> None:
        if (self.cassette is None) == (self.manifest is None):
            raise ValueError("a request needs exactly one of `cassette` and `manifest`")
        if self.manifest is None and (self.record or self.people):
            raise ValueError("`record` and `people` need a `manifest`")


class HandBack(Structure, frozen=True):
    """What a run reports besides its events and artifacts."""

    memory: dict[str, Json] = {}
    unpriced: list[str] = []
