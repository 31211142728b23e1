"""Finds the parts of an Agent IR document that the first version of the specs did not have.

Documents are read as plain JSON, because those of a case may be malformed on purpose.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ingot_conform.suite.versions import OLDEST, first_runtime, latest
from ingot_ref.document.ir import Path
from ingot_ref.document.nodes import KINDS
from ingot_ref.io.jsonio import Json, entries


class Feature(NamedTuple):
    """One use of something that a later version added."""

    path: Path
    name: str
    ir: str = OLDEST
    """The version of the Agent IR that added it."""
    runtime: str = OLDEST
    """The Runtime version that gave it a meaning, if that came later than its IR version."""

    @property
    def since(self) -> str:
        """The first Runtime version that can run it."""
        return latest([self.runtime, first_runtime("ir", self.ir)])


_NODE_KEYS = {
    "sourceSpan": ("0.2", "0.2"),
    "scope": ("0.2", "0.5"),
    "resumable": ("0.2", "0.5"),
    "fallback": ("0.4", "0.7"),
}
"""For each key that nodes gained later, the IR version and the Runtime version that added it."""


def features(document: Json) -> Iterator[Feature]:
    """Yield each use in `document` of a feature that came after Runtime 0.1."""
    if type(document) is not dict:
        return
    if document.get("persistent"):
        yield Feature(("persistent",), "`persistent`", "0.2", "0.5")
    if "human" in entries(document.get("policy")):
        yield Feature(("policy", "human"), "a rule for `human`", "0.3")
    yield from _human_effect((), document)
    for at, tool in _objects(document, "tools"):
        yield from _human_effect(("tools", at), tool)
        if tool.get("scopes"):  # The Language spec added it, and no IR version did.
            yield Feature(("tools", at, "scopes"), "`scopes`", runtime="0.3")
    for at, node in _objects(document, "nodes"):
        yield from _of_node(("nodes", at), node)
    if any(re.search(r"[?|]", str(text)) for text in _declared_types(document)):
        yield Feature((), "an optional or union type", runtime=first_runtime("language", "0.2"))


def _of_node(path: Path, node: dict[str, Json]) -> Iterator[Feature]:
    kind = str(node.get("kind"))
    if kind in KINDS and KINDS[kind].since != OLDEST:
        yield Feature((*path, "kind"), f"a `{kind}` node", KINDS[kind].since)
    else:
        yield from _human_effect(path, node)
    if kind == "verify" and node.get("condition"):
        yield Feature((*path, "condition"), "a `condition` on a `verify` node", "0.2", "0.4")
    for key, (ir, runtime) in _NODE_KEYS.items():
        if node.get(key):
            yield Feature((*path, key), f"`{key}`", ir, runtime)


def _human_effect(path: Path, part: dict[str, Json]) -> Iterator[Feature]:
    for at, effect in entries(part.get("effects")).items():
        if effect == "human":
            yield Feature((*path, "effects", at), "the `human` effect", "0.3")


def _declared_types(document: dict[str, Json]) -> Iterator[Json]:
    for key in ("inputs", "outputs", "types", "state"):
        yield from entries(document.get(key)).values()
    yield from (tool.get("signature") for _, tool in _objects(document, "tools"))
    yield from (node.get("responseType") for _, node in _objects(document, "nodes"))


def _objects(part: dict[str, Json], key: str) -> list[tuple[str | int, dict[str, Json]]]:
    return [(at, item) for at, item in entries(part.get(key)).items() if type(item) is dict]
