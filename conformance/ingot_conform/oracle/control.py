"""Builds the control case for a refusal on load: the same request with a trivially valid flow.

A backend may refuse a document that no compiler would write. If it refuses the control too, then it
rejected something else, such as a valid input or the cassette, and that is a failure.
"""

from msgspec.structs import replace

from ingot_conform.oracle import language, reference
from ingot_conform.suite import builder
from ingot_conform.suite.case import Case, Run, Terms
from ingot_conform.suite.versions.cases import well_typed
from ingot_ref.errors import FormatError
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_KEPT = ("irVersion", "language", "agent", "inputs", "types", "requirements", "state")


def control_for(run: Run) -> Case | None:
    """Return the control case, or `None` if a correct backend could refuse that too."""
    try:
        document = jsonio.decode(run.artifact, dict[str, Json])
    except FormatError:
        return None
    terms = Terms(outcome="finished", prices=run.terms.prices)
    # Try again without `persistent`, whose initial values a compiler might not write.
    for keys, memory in (((*_KEPT, "persistent"), run.memory), (_KEPT, None)):
        kept = {key: document[key] for key in keys if key in document}
        artifact = jsonio.as_given(builder.agent(builder.emit("out", "done", "text"), **kept))
        plain = replace(run, terms=terms, artifact=artifact, memory=memory, agents={}, script=None)
        plain = well_typed(plain)
        if not language.objections(plain):
            control = reference.make_case("control", "A flow that only emits.", plain)
            return control if control.manifest.outcome == "finished" else None
    return None
