"""Validates one file."""

import codecs
import os
import re
from typing import get_args

from ingot_conform.suite.case import LAST_EVENT, Outcome
from ingot_conform.validate.documents import check_document
from ingot_conform.validate.kinds import STREAMS, cassette_beside, is_project_cassette
from ingot_conform.validate.results import Findings, Kind, Validation
from ingot_conform.validate.stored import Agents
from ingot_conform.validate.streams.lines import Lines
from ingot_ref import limits
from ingot_ref.errors import FormatError
from ingot_ref.formats import transcript
from ingot_ref.io import files, jsonio
from ingot_ref.project.transcripts.conditions import read_conditions

_UTF_16 = re.compile(rb"\xff\xfe|\xfe\xff|[^\0]\0|\0[^\0]")


def check_file(
    path: str,
    name: str,
    kind: Kind | None,
    agents: Agents | None,
    max_errors: int,
    outcome: Outcome | None = None,
) -> Validation:
    """Validate the file at `path`, which messages call `name`.

    `outcome` is given for a case's golden stream, which may hold nothing but events.
    """
    findings = Findings(max_errors)
    with files.naming(name), open(path, "rb") as file:
        try:
            if _UTF_16.match(file.peek(2)):
                raise FormatError("this is UTF-16, not UTF-8; save the file as UTF-8")
            jsonio.refuse_lfs_pointer(file.peek(1))
            if kind is None:
                kinds = ", ".join(get_args(Kind))
                what = "of no known kind" if file.peek(1) else "empty"
                raise FormatError(f"this file is {what}; give `--kind`, one of {kinds}")
            if kind in STREAMS:
                lines = Lines(kind, agents, findings, is_capture=kind == "events" and not outcome)
                lines.check(file)
                if outcome and not findings.errors:
                    _check_golden(lines, outcome, findings)
            elif os.fstat(file.fileno()).st_size > limits.FILE_BYTES:
                raise FormatError(f"larger than the limit of {limits.FILE_BYTES >> 20} MiB")
            elif kind == "transcript":
                _check_transcript(file.read().decode("utf-8-sig"), name if path == name else None)
            else:
                check_document(file.read().removeprefix(codecs.BOM_UTF8), kind, agents, findings)
        except FormatError as error:
            findings.add(error.line or 1, (), str(error))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            findings.add(line, (), "this line is not UTF-8; save the file as UTF-8")
    return findings.result(name, kind)


def _check_transcript(text: str, path: str | None) -> None:
    """Check a transcript's syntax. Only `ingot-ref test` can tell if it matches the cassette."""
    transcript.parse(text)
    read_conditions(text)
    if path and path.endswith(transcript.SUFFIX) and is_project_cassette(cassette_beside(path)):
        with files.naming(f"its cassette {os.path.basename(cassette_beside(path))}"):
            os.stat(cassette_beside(path))


def _check_golden(lines: Lines, outcome: Outcome, findings: Findings) -> None:
    """Check that a golden stream ends as the case's outcome requires.

    A failed run may have no events, or may end on `runFinished`, as Ingot's can.
    """
    due, ending = LAST_EVENT.get(outcome), lines.order.ending or {}
    if findings.unfinished or (due and ending.get("event") != due):
        message = f"the case's outcome is `{outcome}`, so this must end in `{due or 'runFailed'}`"
        findings.add(lines.last_number, (), message)
