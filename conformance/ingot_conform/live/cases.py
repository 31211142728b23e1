"""The live cases of a suite, and their scripts."""

from collections.abc import Sequence

from ingot_conform.errors import CannotJudge
from ingot_conform.live.checks import refuse_unknown_checks
from ingot_conform.live.script import Script, parse_script
from ingot_conform.live.wire import over_the_wire
from ingot_conform.suite import layout
from ingot_conform.suite.case import WIRE_AREA, Case
from ingot_conform.suite.clauses import Basis
from ingot_conform.suite.selection import Entry, find_cases, select
from ingot_ref.io import files


class WireEntry(Entry, frozen=True, dict=True):
    """A replay case, under the name that it has over the wire."""

    def load(self, *, goldens: bool = True) -> Case:
        case = self.served()
        assert case
        return case

    def served(self) -> Case | None:
        if "case" not in vars(self):
            source = Entry(self.name.removeprefix(f"{WIRE_AREA}/"), self.folder)
            vars(self)["case"] = over_the_wire(source.load())
        case: Case | None = vars(self)["case"]
        return case


def live_cases(
    suite: files.PathLike | None,
    globs: Sequence[str] = (),
    clauses: Sequence[str] = (),
    basis: Basis | None = None,
    *,
    wire: bool = True,
) -> list[Entry]:
    """What `--live` runs: every case, and each replay case again over the wire."""
    entries = find_cases(suite, live=True)
    replays = [entry for entry in entries if wire and not entry.is_live]
    entries += [WireEntry(f"{WIRE_AREA}/{entry.name}", entry.folder, True) for entry in replays]
    chosen = select(entries, globs, clauses, basis)  # First, since only loading tells the rest.
    if served := [e for e in chosen if not isinstance(e, WireEntry) or e.served()]:
        return served
    raise CannotJudge(f"`{chosen[0].name}` has no answer that a server could give")


def may_take_seconds(entry: Entry) -> bool:
    """Return whether a script of `entry` invites a retry, or has a deadline pass."""
    if not entry.is_live or isinstance(entry, WireEntry):
        return False
    scripts = scripts_of(entry.load())
    replies = (reply for script in scripts for ask in script.models for reply in ask.replies)
    return any(reply.invites_retry for reply in replies) or any(s.tool_timeout for s in scripts)


def scripts_of(case: Case) -> list[Script]:
    scripts = []
    for number, run in enumerate(case.runs):
        with files.naming(f"{case.name}/{layout.run_prefix(number)}{layout.SCRIPT}"):
            scripts.append(parse_script(run.script or b"{}"))
            refuse_unknown_checks(scripts[-1])
    return scripts
