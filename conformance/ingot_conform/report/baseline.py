"""Baselines: files that list what a backend is known to fail or to lack."""

import os
from collections.abc import Collection, Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from ingot_conform.compare.findings import in_general
from ingot_conform.judge.results import CaseResult
from ingot_conform.report.model import Report
from ingot_conform.suite.versions import RUNTIMES, UNSTATED
from ingot_ref.errors import FormatError, listing
from ingot_ref.formats.contract import DIALECTS
from ingot_ref.io import files, jsonio, locks
from ingot_ref.io.jsonio import Json, Structure

_NO_ANSWER = ("crash", "timeout")
_NEW_FILE = """\
# Cases that this backend is known to fail, each with the reason.

spec = "{}"

[failures]
"""


class KnownCause(Structure, frozen=True, forbid_unknown_fields=True):
    """One way in which a case fails, in terms that do not depend on the wording of a message."""

    kind: str
    """The kind of the finding, or the verdict if that is `crash` or `timeout`."""
    event: str | None = None
    node: str | None = None
    field: str | None = None
    artifact: str | None = None
    way: str | None = None
    """How a value is written differently."""
    said: str | None = None
    """If the run ends too soon, the backend's own error, with names and numbers left out."""


class Baseline(Structure, frozen=True, forbid_unknown_fields=True):
    """What a backend is known to fail or to lack. Each table is keyed by the name of a case."""

    failures: dict[str, Annotated[str, Meta(pattern=r"\S")]] = {}
    """The reason for each known failure."""
    causes: dict[str, list[KnownCause]] = {}
    """How each of those cases failed when the baseline was last updated."""
    unsupported: dict[str, list[str]] | None = None
    """The missing features of each unsupported case. If absent, any case may be unsupported."""
    dialects: dict[str, Annotated[list[str], Meta(min_length=1)]] = {}
    """For a live case that fails in some dialects only, which they are."""
    spec: str = UNSTATED
    """The version of the Runtime spec that the backend was judged on."""

    def why_stale(self, case: CaseResult, strict: bool) -> str | None:
        """Return why the baseline's entry for `case` is out of date, or `None` if it is not.

        A new failure does not make the baseline stale, since it is reported as a failure.
        """
        if case.basis == "advice":
            return None
        is_known, is_unsupported = case.case in self.failures, case.verdict == "unsupported"
        was_unsupported = case.case in (self.unsupported or ())
        if is_known and (why := self.why_worse(case)):
            return why
        listed = self.dialects.get(case.case, ()) if is_known else ()
        if fixed := [name for name in listed if case.dialects.get(name) == "pass"]:
            return f"passes now in {listing(fixed)}"
        if case.passed:  # A dialect that is listed and did not run says nothing.
            return "passes now" if (is_known and not listed) or was_unsupported else None
        if self.unsupported is None or (case.falls_short(strict) and not is_known):
            return None
        if is_unsupported and not was_unsupported:
            return f"no longer runs, or is new: the backend does not have {listing(case.lacks)}"
        return "runs now" if was_unsupported and not is_unsupported else None

    def why_worse(self, case: CaseResult) -> str | None:
        """Return how `case` fails beyond what its entry excuses, if it does."""
        listed = self.dialects.get(case.case, case.failing_dialects)
        if others := [name for name in case.failing_dialects if name not in listed]:
            return f"is listed for {listing(listed)}, and now fails in {listing(others)}"
        recorded = {cause.kind for cause in self.causes.get(case.case, ())}
        if case.verdict in _NO_ANSWER and recorded and recorded.isdisjoint(_NO_ANSWER):
            return f"is listed as an ordinary failure, and is now a {case.verdict}"
        return None

    def new_cause(self, case: CaseResult) -> str | None:
        """Return a cause of the failure of `case` that its entry does not record, if any."""
        if case.case not in self.causes or case.case not in self.failures:
            return None
        recorded = self.causes[case.case]
        return next((words for cause, words in _causes(case) if cause not in recorded), None)


def _causes(case: CaseResult) -> Iterator[tuple[KnownCause, str]]:
    """Yield each cause of the failure of `case`, with the title of its finding."""
    for finding in case.details:
        place, kind = finding.place, finding.kind
        ends_early = kind in ("no-answer", "fails-early")
        cause = KnownCause(
            kind=case.verdict if case.verdict in _NO_ANSWER else kind or case.verdict,
            event=place.event,
            node=None if place.field else place.node,  # A wrong field is one cause at every node.
            field=place.field,
            artifact=place.artifact,
            said=in_general(case.backend_said[0]) if ends_early and case.backend_said else None,
        )
        if not finding.ways:
            yield cause, finding.title
        for way in finding.ways:
            yield replace(cause, way=way), finding.title


def load_baseline(path: files.PathLike, spec: str | None = None) -> Baseline:
    """Read a baseline. With `spec`, refuse one that was made for another version."""
    keys = files.read_toml(path, dict[str, Json])
    failures = keys.get("failures")
    with files.naming(path):
        if type(failures) is dict:
            _check_reasons(failures)
        if keys.get("spec", UNSTATED) not in list(RUNTIMES):
            raise FormatError(f"`spec` must be one of {listing(RUNTIMES)}, in quotes")
        baseline = jsonio.convert(keys, Baseline)
        for name, dialects in baseline.dialects.items():
            if name not in baseline.failures:
                raise FormatError(
                    f"`{name}` is under [dialects], so it needs a reason under [failures]"
                )
            if unknown := set(dialects).difference(DIALECTS):
                raise FormatError(f"`{name}`: `{min(unknown)}` is not one of {listing(DIALECTS)}")
        if spec not in (None, baseline.spec):
            raise FormatError(
                f"this baseline is for Runtime {baseline.spec}, and the run is for {spec}. Pass "
                f'--spec {baseline.spec}, or put spec = "{spec}" at the top of the file'
            )
    return baseline


def _check_reasons(failures: dict[str, Json]) -> None:
    for name, reason in failures.items():
        if type(reason) is not str or not reason.strip():
            raise FormatError(f'`{name}` needs a reason, as in "{name}" = "why it fails"')


def unknown_cases(baseline: Baseline, suite: Collection[str]) -> list[str]:
    """Return the listed cases that `suite` does not have."""
    listed = baseline.failures | (baseline.unsupported or {})
    return [name for name in listed if name not in suite]


def apply_baseline(report: Report, baseline: Baseline, suite: Collection[str]) -> Report:
    """Mark the failures that are known, and list the entries that are stale or have a new cause."""
    known = baseline.failures | _left_out_by_first_release(report, baseline)
    stale = dict.fromkeys(unknown_cases(baseline, suite), "no such case")
    stale |= {c.case: why for c in report.cases if (why := baseline.why_stale(c, report.strict))}
    cases = [
        replace(case, known=known.get(case.case))
        if case.falls_short(report.strict) and not baseline.why_worse(case)
        else case
        for case in report.cases
    ]
    new_causes = {c.case: why for c in cases if c.known and (why := baseline.new_cause(c))}
    return replace(report, cases=cases, stale=stale, new_causes=new_causes)


def _left_out_by_first_release(report: Report, baseline: Baseline) -> dict[str, str]:
    """Return the failures that a baseline of release 0.1.0 excuses without listing them.

    That release did not run the extended cases on a backend that failed the probe, so its baselines
    lack them. They are excused while they fail for a cause that the baseline records.
    """
    if baseline.unsupported is not None:
        return {}
    recorded = {c.cause for c in report.cases if baseline.failures.get(c.case) == c.cause}
    not_run = (case for case in report.cases if case.lacks and case.falls_short())
    return {c.case: baseline.failures.get(c.case, c.cause) for c in not_run if c.cause in recorded}


def update_baseline(
    path: files.PathLike, report: Report, suite: Collection[str]
) -> dict[str, tuple[int, int]]:
    """Update the file's entries for the cases in `report`, and leave the rest as it is.

    Returns how many entries each table gained and lost.
    """
    import tomlkit  # It keeps the file's comments and order, but is slow to import.

    # Other shards may update the same file, so it is read again under the lock.
    with locks.exclusive(os.path.dirname(os.path.realpath(path))):
        exists = os.path.exists(path)
        before = load_baseline(path, report.spec) if exists else Baseline()
        text = files.read_text(path).decode() if exists else _NEW_FILE.format(report.spec)
        document = tomlkit.parse(text)
        old, new = msgspec.to_builtins(before), msgspec.to_builtins(_updated(before, report, suite))
        counts = {}
        for name in ("failures", "causes", "unsupported", "dialects"):
            if name == "dialects" and name not in old | new:
                continue
            table = document.setdefault(name, tomlkit.table())
            counts[name] = _change(table, old.get(name, {}), new.get(name, {}))
        files.write_atomically(path, tomlkit.dumps(document).encode())
    return counts


def _updated(baseline: Baseline, report: Report, suite: Collection[str]) -> Baseline:
    failures = {name: why for name, why in baseline.failures.items() if name in suite}
    unsupported = {name: of for name, of in (baseline.unsupported or {}).items() if name in suite}
    causes, dialects = dict(baseline.causes), dict(baseline.dialects)
    for case in report.cases:
        unsupported.pop(case.case, None)
        if case.basis == "advice":  # It may have had another basis when it was listed.
            failures.pop(case.case, None)
            continue
        if case.verdict == "unsupported":
            unsupported[case.case] = list(case.lacks)
        not_run = [name for name in dialects.pop(case.case, ()) if name not in case.dialects]
        if not_run or "pass" in case.dialects.values():
            dialects[case.case] = [*case.failing_dialects, *not_run]
        if case.passed and not not_run:
            failures.pop(case.case, None)
        elif case.falls_short(report.strict):
            failures.setdefault(case.case, case.title)
            causes[case.case] = list(dict.fromkeys(cause for cause, _ in _causes(case)))
    causes = {name: own for name, own in causes.items() if name in failures}
    dialects = {name: own for name, own in dialects.items() if name in failures and own}
    return Baseline(failures, causes, unsupported, dialects)


def _change(table: Any, old: dict[str, Json], new: dict[str, Json]) -> tuple[int, int]:
    """Make a table of the file hold `new` in place of `old`, with each entry on one line."""
    import tomlkit

    added = [name for name in new if old.get(name) != new[name]]
    removed = [name for name in old if old[name] != new.get(name)]
    for name in removed:
        if name not in new:
            del table[name]
    for name in added:
        value = new[name]
        if type(value) is list:
            value = tomlkit.array()
            value.extend(new[name])
        table[name] = value
    return len(added), len(removed)
