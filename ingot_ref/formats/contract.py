"""The request that a backend is given, in contract 0.1 and our extension. See docs/contract.md."""

from typing import Literal, TypeAlias, get_args

from ingot_ref import limits
from ingot_ref.events import Count
from ingot_ref.formats.prices import Price
from ingot_ref.io.jsonio import Json, Structure

PLAIN = "0.1"
EXTENDED = "ingot-ref/1"

Extension: TypeAlias = Literal["agents", "approvals", "prices", "step-cap", "memory", "resumption"]
EXTENSIONS: tuple[Extension, ...] = get_args(Extension)


class Request(
    Structure, frozen=True, tag_field="conformance", tag=PLAIN, forbid_unknown_fields=True
):
    """One run: an artifact, the cassette that answers it, its inputs, and where its files go."""

    artifact: str
    cassette: str
    inputs: dict[str, Json]
    out_dir: str


class ExtendedRequest(Request, frozen=True, tag=EXTENDED):
    """A run that needs more than contract 0.1 can say."""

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


class HandBack(Structure, frozen=True):
    """What a run reports besides its events and artifacts."""

    memory: dict[str, Json] = {}
    unpriced: list[str] = []
