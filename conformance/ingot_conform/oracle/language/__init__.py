"""Decides whether a compiler could have written a document, by the rules of the Language spec.

A backend may repeat a compiler's checks on load. The judge uses this package to tell whether such a
refusal was justified. `python -m corpus.compiler` checks every answer for the corpus against
Ingot's compiler.
"""

from collections.abc import Sequence

from ingot_conform.oracle.language import declarations
from ingot_conform.oracle.language.expressions import Objection
from ingot_conform.oracle.language.statements import Flow
from ingot_conform.suite.case import Run
from ingot_ref.document import check, ir
from ingot_ref.errors import IngotError, MalformedIr

__all__ = ["Objection", "objections", "well_formed_documents"]


def objections(run: Run) -> list[Objection]:
    """Return each reason why a compiler could not have written the documents of `run`."""
    try:
        return _objections(well_formed_documents(run))
    except IngotError as error:
        return [Objection("form", str(error))]


def _objections(documents: Sequence[ir.AgentIr]) -> list[Objection]:
    agents = {document.agent: document for document in documents}
    found: list[Objection] = []
    for document in documents:
        own = [*declarations.objections(document), *Flow(document, agents).objections]
        found += [objection._replace(agent=document.agent) for objection in own]
    return found


def well_formed_documents(run: Run) -> list[ir.AgentIr]:
    """Return the documents of `run`, the main one first, or raise the first problem found."""
    documents = [ir.parse_ir(data) for data in (run.artifact, *run.agents.values())]
    for document in documents:
        ir.check_version(document.ir_version)
        if any(isinstance(part, ir.Ref) and not part.path for _, part in ir.parts_of(document)):
            raise MalformedIr("a reference has an empty path")
        for problem in check.problems(document):
            raise problem.error()
    return documents
