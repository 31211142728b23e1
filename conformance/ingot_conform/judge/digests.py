"""Finding the byte at which what a backend hashed differs from what it should have."""

from itertools import zip_longest

from msgspec.structs import replace

from ingot_conform.backend.stderr import Hashed
from ingot_conform.compare import json_differences
from ingot_conform.compare.findings import Finding, Place, first_difference, shown, side_by_side
from ingot_conform.suite.case import Case
from ingot_ref.interpreter.protocols import CompletionRequest, Parts, Question, ToolInvocation

_KINDS = {CompletionRequest: "llm.call", ToolInvocation: "tool.call", Question: "consult"}


def compare_hashed(case: Case, run: int, reported: list[Hashed]) -> list[Finding]:
    """Return the first difference between what the backend and the reference hashed, if any."""
    from ingot_conform.oracle import reference  # Few runs need it, and it is slow to import.

    by_node: dict[str, dict[bytes, Parts]] = {}
    kinds = {}
    for request in list(reference.play(case))[run].requests:
        parts = request.parts()
        kinds[request.node] = _KINDS[type(request)]
        by_node.setdefault(request.node, {})[b"\0".join(data for _, data in parts)] = parts
    for hashed in reported:
        got = [part.encode() for part in hashed.parts]
        joined, candidates = b"\0".join(got), by_node.get(hashed.node, {})
        if candidates and joined not in candidates:
            nearest = max(candidates, key=lambda wanted: first_difference(wanted, joined))
            found = _difference(hashed.node, candidates[nearest], got)
            return [replace(found, place=replace(found.place, node_kind=kinds[hashed.node]))]
    return []


def _difference(node: str, wanted: Parts, got: list[bytes]) -> Finding:
    pairs = enumerate(zip_longest(wanted, got), 1)
    number, (part, actual) = next((n, p) for n, p in pairs if p[0] is None or p[0][1] != p[1])
    at = Place(node=shown(node), field=part[0] if part else None)
    place = f"the digest at node `{shown(node)}`: part {number}"
    if part is None:
        cause, message = "a digest has a surplus part", f"{place} is one too many"
        return Finding(cause, message, (f"+ {shown(actual)}",), "digest", at)
    label, expected = part
    if actual is None:
        cause, message = f"a digest lacks the {label}", f"{place}, the {label}, is missing"
        return Finding(cause, message, (f"- {shown(expected)}",), "digest", at)
    owner = f" of `{shown(got[number - 2], width=40)}`" if label == "argument value" else ""
    message = f"{place}, the {label}{owner}, differs at byte {first_difference(expected, actual)}"
    diff, ways = side_by_side(expected, actual), json_differences.respelling(expected, actual)
    if not ways:
        return Finding(f"a digest has the wrong {label}", message, diff, "digest", at)
    how = f"the same value in different bytes: {', '.join(ways)}"
    # In a prompt, the difference could equally come from a rule about templates.
    clause = json_differences.clause_of(ways, "json.compact") if owner else None
    return Finding(f"a digest has {how}", f"{message}: {how}", diff, "digest", at, clause, ways)
