"""`ingot-ref runs`, which lists, shows or deletes the records of earlier runs."""

import time
from pathlib import Path

import msgspec

from ingot_ref.cli import terminal
from ingot_ref.cli.interrupts import recover_noted
from ingot_ref.cli.trace import Trace
from ingot_ref.hosts import manifest
from ingot_ref.io.text import printable
from ingot_ref.project import paths
from ingot_ref.project.history import NEWEST, History, RunSummary

_COLUMNS = ("id", "started", "state", "agent", "provider", "events", "steps", "tokens", "cost")


def list_runs(build: Path | None, as_json: bool, limit: int | None) -> None:
    history = _history(build)
    listing = history.list(limit or NEWEST)
    if as_json:
        _print_json(listing.runs)
    elif listing.runs:
        _print_table([tuple(map(str.upper, _COLUMNS)), *map(_cells, listing.runs)])
    else:
        terminal.say(f"no runs in {history.folder}")
    for fault in listing.faults:
        terminal.say(f"warning: not listed: {fault}")
    if listing.omitted:
        terminal.say(
            f"these are the newest {len(listing.runs)} of {len(listing.runs) + listing.omitted} "
            "runs; --limit shows more"
        )


def show_run(build: Path | None, run_id: str, as_json: bool) -> None:
    run = _history(build).show(run_id)
    if as_json:
        _print_json(run)
        return
    facts = [*zip(_COLUMNS, _cells(run), strict=True), ("reason", printable(run.reason or "-"))]
    _print_table([fact for fact in facts if fact[1] != "-"])
    terminal.out("".join(["\n", *map(Trace().line, run.events)]).encode())


def delete_run(build: Path | None, run_id: str, as_json: bool) -> None:
    _history(build).delete(run_id)
    if as_json:
        _print_json({"deleted": run_id})
    else:
        terminal.out(f"deleted {run_id}\n".encode())


def _history(build: Path | None) -> History:
    build = build or paths.build_folder(manifest.find_manifest())
    recover_noted(build)
    return History(build)


def _cells(run: RunSummary) -> tuple[str, ...]:
    tokens = run.usage.total if run.usage else None
    started = _local_time(run.started_unix)
    counts = run.event_count, run.steps, tokens, run.cost
    cells = run.id, started, run.state, run.agent, run.provider, *counts
    return tuple("-" if cell is None else printable(str(cell)) for cell in cells)


def _local_time(seconds: int) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
    except (OverflowError, OSError, ValueError):  # No calendar reaches that far.
        return str(seconds)


def _print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows]
    terminal.out("".join(lines).encode())


def _print_json(value: object) -> None:
    # Not `jsonio.document`, which would sort the keys of events.
    terminal.out(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
