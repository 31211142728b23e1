"""The file that keeps an agent's persistent memory between runs (Runtime 0.5 §3)."""

from typing import Literal

from ingot_ref.jsonio import Json, Structure


class MemoryStore(Structure, frozen=True, forbid_unknown_fields=True):
    """An agent's persistent fields, with the types that they were declared with."""

    ingot_snapshot: Literal["0.1"]
    kind: Literal["memory"]
    agent: str
    shape: dict[str, str]
    fields: dict[str, Json]
