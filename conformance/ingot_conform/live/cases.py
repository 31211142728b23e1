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
    """A replay case that is run live, under a name in the `live-wire` area."""

    def load(self, *, goldens: bool = True) -> Case:
        case = self.served()
        assert case
        return case

    def served(self) -> Case | None:
        """Return the live form of the case, or `None` if it has none. It is built only once."""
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
    """Return the cases that `--live` runs. With `wire`, replay cases are also run live."""
    entries = find_cases(suite, live=True)
    if wire:
        replays = [entry for entry in entries if not entry.is_live]
        entries += [WireEntry(f"{WIRE_AREA}/{e.name}", e.folder, True) for e in replays]
    chosen = select(entries, globs, clauses, basis)  # Select first, since `served` is slow.
    if served := [e for e in chosen if not isinstance(e, WireEntry) or e.served()]:
        return served
    name = chosen[0].name
    raise CannotJudge(
        f"`{name}` has no answer that a server could give; "
        f"the case exists only as `{name.removeprefix(f'{WIRE_AREA}/')}`"
    )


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
