"""Making a failing program as small as it can be while it fails in the same way.

Every try costs a run of the backend, which may take a tenth of a second. So the changes follow the
structure of the program, the largest first, and nothing is tried twice.
"""

from collections.abc import Callable, Iterator

from ingot_conform.fuzz.bugs import FailedProgram, Occurrence
from ingot_conform.fuzz.programs import data
from ingot_conform.fuzz.programs.sketch import Expr, Sketch, Step, expressions_of
from ingot_conform.fuzz.shrinking import removals
from ingot_conform.fuzz.shrinking.simplifications import folded

Try = Callable[[Sketch], FailedProgram | None]


def shrink(found: Occurrence, attempt: Try) -> Iterator[Occurrence]:
    """Ever smaller failures with the symptom of `found`."""
    tried = {repr(found.failure.sketch)}
    observed = removals.observe(found.failure.sketch)
    settled = None
    while found is not settled:
        settled = found
        for make in removals.PASSES:
            candidates, position = list(make(found.failure.sketch, observed)), 0
            while position < len(candidates):
                sketch = removals.without_dangling_reads(candidates[position], observed)
                smaller = None if repr(sketch) in tried else found.seen_in(attempt(sketch))
                tried.add(repr(sketch))
                if smaller:
                    # What came before this place has just been tried, in nearly the same form.
                    found, observed = smaller, removals.observe(sketch)
                    candidates = list(make(sketch, observed))
                    yield found
                else:
                    position += 1


def at_its_source(found: Occurrence, attempt: Try) -> Occurrence | None:
    """The same fault as an output, if the last step only shows a value that is already wrong.

    A wrong sum can take the wrong arm, spoil a digest or fail a check, and is one fault.
    """
    sketch = found.failure.sketch
    if not sketch.main.body or _is_json_output(sketch.main.body[-1]):
        return None
    *before, last = sketch.main.body
    observed = removals.observe(sketch)

    def shown(value: Expr) -> FailedProgram | None:
        return attempt(
            removals.with_flow(sketch, (*before, Step("artifact.emit", "a", value=value)))
        )

    for part in expressions_of(last):
        if repr(part) in observed and data.fits(part.type, "json") and (computed := shown(part)):
            written = shown(folded(part, observed))
            for symptom in computed.symptoms:
                if not written or symptom not in written.symptoms:
                    return Occurrence(symptom, computed)
    return None


def _is_json_output(step: Step) -> bool:
    return (step.kind, step.type) == ("artifact.emit", "json")
