"""`ingot-conform diff`, which compares two cassettes or two runs."""

import codecs
import io
import os
import re
import sys
from collections import Counter
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import click

from ingot_conform.cli import options
from ingot_conform.compare.cassettes import compare_cassettes, usage_change
from ingot_conform.compare.events import Mode, each_difference
from ingot_conform.compare.findings import Finding
from ingot_conform.errors import CannotJudge
from ingot_conform.report.views import terminal
from ingot_conform.suite.streams import fields_of, read_capture
from ingot_ref import limits
from ingot_ref.errors import FormatError
from ingot_ref.formats import transcript
from ingot_ref.formats.cassette import Cassette, lists_of
from ingot_ref.formats.run_record import RUN_ID
from ingot_ref.hosts.manifest import find_manifest
from ingot_ref.io import files, jsonio, shell
from ingot_ref.io.text import counted
from ingot_ref.project.history import History
from ingot_ref.project.paths import build_folder
from ingot_ref.project.transcripts.calls import RecordedCalls, without_outcome
from ingot_ref.usage import NO_USAGE, Usage

_MOST_EVENT_FINDINGS = 1000
_HEAD_BYTES = 2**20
_NO_VALUES = (
    "note: events hold no inputs, answers or outputs, so equal events do not mean equal values; "
    "to compare those, diff the runs' cassettes"
)
# Inside a string its quotes would be escaped, so no event or run record has these bytes.
_CASSETTE_KEY = re.compile(rb'[{,]\s*"cassetteVersion"\s*:')


@click.command("diff")
@click.argument("expected", metavar="A")
@click.argument("actual", metavar="B")
@click.option(
    "--dir",
    "build",
    metavar="DIR",
    help="The build folder in which to look up a run id. By default, that of the nearest "
    "ingot.toml.",
)
@options.compare
@options.as_json
def command(expected: str, actual: str, build: str | None, compare: Mode, as_json: bool) -> None:
    """Compare two cassettes, or two runs.

    A run is a file of events, a run record or a run id. Only its events are compared. If the
    cassettes have transcripts beside them, changed requests are shown in full.

    A is treated as the expected side. Either may be `-` for standard input. Exits 0 if the two are
    the same and 1 if they are not.
    """
    left, right = _read(expected, build), _read(actual, build)
    if isinstance(left, Cassette) and isinstance(right, Cassette):
        requests = _requests(expected, left) | _requests(actual, right)
        findings, note = [*compare_cassettes(left, right, requests)], None
        same = f"the same inputs, {left.contents}"
    elif isinstance(left, Cassette) or isinstance(right, Cassette):
        cassette, other = (expected, actual) if isinstance(left, Cassette) else (actual, expected)
        replay = shell.join(["ingot-ref", "run", "--cassette", cassette])
        raise CannotJudge(
            f"{cassette} is a cassette, and {other} is not. To compare runs, first replay it in "
            f"its project with `{replay}`, which prints the path of its record"
        )
    elif left or right:
        findings, note = _compare_runs(left, right, compare), _NO_VALUES
        same = f"the same {counted(len(left), 'event')}"
    else:
        raise CannotJudge(f"neither {expected} nor {actual} holds an event")
    if as_json:
        result: dict[str, object] = {"same": not findings, "findings": findings}
        if note:
            result["note"] = note
        click.echo(jsonio.document(result), nl=False)
    else:
        click.echo("\n".join(terminal.findings(findings)) or same)
        if note:
            click.echo(note)
    sys.exit(1 if findings else 0)


def _read(path: str, build: str | None) -> Cassette | list[bytes]:
    if re.fullmatch(RUN_ID, path) and not os.path.lexists(path):
        runs = History(build or build_folder(find_manifest())).folder
        path = os.path.join(runs, f"{path}.jsonl")
    with files.naming(path), click.open_file(path, "rb") as file:
        source = file if file.seekable() else io.BytesIO(_within_limit(file))
        start, head = source.tell(), source.read(_HEAD_BYTES)
        source.seek(start)
        jsonio.refuse_lfs_pointer(head)
        if _CASSETTE_KEY.search(head):
            return jsonio.decode(_within_limit(source).removeprefix(codecs.BOM_UTF8), Cassette)
        return read_capture(source)


def _requests(path: str, cassette: Cassette) -> dict[int, str]:
    """Return each row's request from the transcript beside the cassette, by the row's `id`."""
    if not os.path.isfile(beside := transcript.path_for(path)):
        return {}
    recorded, requests = RecordedCalls(transcript.load_transcript(beside)), {}
    seen = Counter[int]()  # Calls that got equal answers are in the same order in both files.
    for row in chain(*lists_of(cassette).values()):
        if calls := recorded.of_row(row, lambda value: value):
            if seen[id(calls)] < len(calls):
                requests[id(row)] = without_outcome(calls[seen[id(calls)]]).text
            seen[id(calls)] += 1
    return requests


def _within_limit(file: IO[bytes]) -> bytes:
    data = file.read(limits.FILE_BYTES + 1)
    if len(data) > limits.FILE_BYTES:
        raise FormatError(f"larger than the limit of {limits.FILE_BYTES >> 20} MiB")
    return data


def _compare_runs(left: list[bytes], right: list[bytes], mode: Mode) -> list[Finding]:
    differences = each_difference(left, right, mode)
    findings = [*islice(differences, _MOST_EVENT_FINDINGS)]
    if next(differences, None):
        findings.append(Finding("more", f"… only the first {len(findings)} differences are shown"))
    if findings:
        findings += usage_change("the total usage", _usage(left), _usage(right))
    return findings


def _usage(stream: list[bytes]) -> Usage:
    total = NO_USAGE
    for fields in (fields_of(line) for line in stream if b"modelCall" in line):
        with suppress(FormatError):  # The comparison of events reports a corrupt line.
            if fields["event"] == "modelCall":
                total += jsonio.convert(fields.get("usage"), Usage)
    return total
