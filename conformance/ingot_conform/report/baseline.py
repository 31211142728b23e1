"""A backend's known failures, each with a reason. A baseline that no longer holds is a failure."""

import os
from collections.abc import Collection
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from ingot_conform.report.model import Report
from ingot_ref.errors import FormatError
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json, Structure

_NEW_FILE = "# Cases that this backend is known to fail, each with the reason.\n\n[failures]\n"


class Baseline(Structure, frozen=True, forbid_unknown_fields=True):
    """Known failures: the reason for each, by the name of its case."""

    failures: dict[str, Annotated[str, Meta(pattern=r"\S")]] = {}


def load_baseline(path: files.PathLike) -> Baseline:
    keys = files.read_toml(path, dict[str, Json])
    failures = keys.get("failures")
    with files.naming(path):
        for name, reason in failures.items() if type(failures) is dict else ():
            if type(reason) is not str or not reason.strip():
                raise FormatError(f'`{name}` needs a reason, as in "{name}" = "why it fails"')
        return jsonio.convert(keys, Baseline)


def apply_baseline(report: Report, baseline: Baseline, suite: Collection[str]) -> Report:
    """Mark the failures that are known, and list the entries that are stale."""
    known = baseline.failures
    stale = {name: "no such case" for name in known if name not in suite}
    stale |= {
        case.case: "passes now" for case in report.cases if case.passed and case.case in known
    }
    cases = [
        replace(case, known=known.get(case.case)) if case.falls_short(report.strict) else case
        for case in report.cases
    ]
    return replace(report, cases=cases, stale=stale)


def update_baseline(path: files.PathLike, report: Report) -> None:
    """Add the new failures in `report` and drop its stale entries. All else stays as it is."""
    import tomlkit  # It keeps comments and order, and only this needs that.

    text = files.read_text(path).decode() if os.path.exists(path) else _NEW_FILE
    document = tomlkit.parse(text)
    failures = document.setdefault("failures", tomlkit.table())
    for name in report.stale:
        del failures[name]
    for case in report.failures:
        failures[case.case] = case.cause
    files.write_atomically(path, tomlkit.dumps(document).encode())
