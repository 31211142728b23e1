"""Giving a case's output a type that a compiler would accept, where the case loses nothing by it.

A case shows a value by emitting it into a `json` output, which no compiler allows. That is needless
if the value is text, or if the run fails before it emits.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from corpus.claims import Claim
from ingot_conform.oracle import language
from ingot_conform.suite.builder import literal
from ingot_conform.suite.case import Run
from ingot_ref.io import jsonio

_JSON, _TEXT = b'"artifact<json>"', b'"artifact<text>"'


def with_typed_output(runs: Sequence[Run], claims: Sequence[Claim]) -> Sequence[Run]:
    """Return `runs` with a `text` output, if that is all that they need to be well typed."""
    has_other_endings = any(b'"alternatives"' in (run.script or b"") for run in runs)
    if has_other_endings or any(run.artifact.count(_JSON) != 1 for run in runs):
        return runs  # Another ending of a live run has its outputs written out already.
    if all(claim.outcome == "failed" for claim in claims):
        changed = [_emitting_done(run, claim) for run, claim in zip(runs, claims, strict=True)]
    else:
        changed = [replace(run, artifact=run.artifact.replace(_JSON, _TEXT)) for run in runs]
    return changed if _is_well_typed(changed) and not _is_well_typed(runs) else runs


def _emitting_done(run: Run, claim: Claim) -> Run:
    """Return `run` with a constant in place of a name that it fails before emitting.

    To emit the name as text would check it again, and so hide a runtime's missing check.
    """
    document = jsonio.parse(run.artifact.replace(_JSON, _TEXT))
    emits = [node for node in document["nodes"] if node["kind"] == "artifact.emit"]
    if len(emits) != 1 or emits[0]["id"] == claim.at:
        return run
    root = emits[0].get("value", {}).get("path", ["$"])[0]
    if root.startswith("$"):  # It is no name, or it is a read that the case is about.
        return run
    emits[0]["value"] = literal("done")
    return replace(run, artifact=jsonio.as_given(document))


def _is_well_typed(runs: Sequence[Run]) -> bool:
    return all(found.topic != "types" for run in runs for found in language.objections(run))
