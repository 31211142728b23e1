"""Makes a failing program as small as possible while it still fails in the same way.

Every attempt costs a run of the backend, which may take a tenth of a second. So the changes follow
the program's structure, the largest come first, and nothing is tried twice.
"""

from collections.abc import Callable, Iterator

from ingot_conform.fuzz.bugs import FailedProgram, Occurrence
from ingot_conform.fuzz.programs import data
from ingot_conform.fuzz.programs.sketch import Expr, Sketch, Step, expressions_of
from ingot_conform.fuzz.shrinking import removals
from ingot_conform.fuzz.shrinking.simplifications import folded

Try = Callable[[Sketch], FailedProgram | None]


def shrink(found: Occurrence, attempt: Try) -> Iterator[Occurrence]:
    """Yield ever smaller failures that have the same symptom as `found`."""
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
                    # Keep the position: the earlier candidates were just tried in nearly this form.
                    found, observed = smaller, removals.observe(sketch)
                    candidates = list(make(sketch, observed))
                    yield found
                else:
                    position += 1


def traced_to_value(found: Occurrence, attempt: Try) -> Occurrence | None:
    """Return a failure that emits the wrong value directly, if the last step only passes it on.

    A wrong sum can choose the wrong arm, change a digest or fail a check. Tracing each of those
    back to the sum shows that they are one bug.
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
