"""When `mend --live` may call a tool. A tool that writes is called only after a yes."""

from collections.abc import Collection
from typing import Literal

import msgspec

from ingot_ref.document.ir import WRITES
from ingot_ref.errors import HostError
from ingot_ref.events import ApprovalRequested
from ingot_ref.formats.cassette import AnyRow, ToolExchange
from ingot_ref.interpreter.protocols import Approver, ToolInvocation
from ingot_ref.project.mending.recordings import writes
from ingot_ref.project.mending.run import MendingRun


class NotFetched(HostError):
    """A live call failed. No fallback may absorb this, or the cassette would record an outage."""


class NotCalled(HostError):
    """A tool was not called, because that is not allowed or not possible."""

    def __init__(self, call: ToolInvocation, why: str) -> None:
        super().__init__(f"`{call.tool.name}` was not called, since {why}")


class StartAgain(Exception):
    """The run reused `rows` that it should not have, and must be started again without them."""

    def __init__(self, rows: list[AnyRow]) -> None:
        self.rows = rows


class Consent(msgspec.Struct, frozen=True):
    """The user's decisions about gates and writes during a live mend."""

    approver: Approver
    earlier_writes: Literal["repeat", "skip"] | None = None
    """What to do about writes that an earlier run made, or may have made."""


def check_call(
    played: MendingRun, call: ToolInvocation, consent: Consent, interrupted: Collection[str]
) -> None:
    """Raise an error unless the tool may be called now.

    `interrupted` names the tools that an earlier mend was calling when it was interrupted.
    """
    tool = call.tool
    replaces_one = any(getattr(old.row, "tool", None) == tool.name for old in played.unused)
    if played.job.must_fail and writes(tool) and not replaces_one:
        raise NotCalled(
            call,
            "this run is meant to fail and did not make this write before; record the test again, "
            "or mend it with --keep-answers",
        )
    _check_earlier_writes(played, call, consent)
    gates = [gate for gate in played.open_gates if {*gate.effects} & {*tool.effects}]
    objection = "its gate was not approved"
    if writes(tool):
        _check_rows_so_far(played)
        if tool.name in interrupted and consent.earlier_writes != "repeat":
            raise NotCalled(
                call,
                "an earlier mend was interrupted while calling it, so the write may have been "
                "made; check that, and pass `--earlier-writes repeat` to call it again",
            )
        objection = "it writes"
        effects = {effect for gate in gates for effect in gate.effects}
        effects.update(effect for effect in tool.effects if effect in WRITES)
        again = " again" if _was_called(played, tool.name) else ""
        reason = f"mending this cassette calls `{tool.name}`{again}, which writes"
        gates = [ApprovalRequested(call.node, tuple(sorted(effects)), reason)]
    if not all(consent.approver.approve(gate) is True for gate in gates):
        raise NotCalled(call, f"{objection}; --yes allows the call")


def _check_earlier_writes(played: MendingRun, call: ToolInvocation, consent: Consent) -> None:
    """Raise an error if the call may depend on a write that was replayed and not really made.

    `StartAgain` makes the run repeat every tool call. `NotCalled` asks the operator to choose.
    """
    skipped = [write.request for write, _, source in played.replayed_writes if source.is_own]
    tools = [write.tool for write in skipped if isinstance(write, ToolInvocation)]
    if not tools or consent.earlier_writes == "skip":
        return
    external = [tool.name for tool in tools if "external_write" in tool.effects]
    if external and consent.earlier_writes is None:
        raise NotCalled(
            call,
            f"its answer may depend on the recorded call of `{external[0]}` before it; pass "
            "`--earlier-writes skip` if that write still holds, or `--earlier-writes repeat` to "
            "make it again",
        )
    own = (old.row for source in played.recordings if source.is_own for old in source.rows)
    raise StartAgain([row for row in own if isinstance(row, ToolExchange)])


def _check_rows_so_far(played: MendingRun) -> None:
    """Start again if an earlier tool call got an ambiguous row.

    This must come before a write, after which the tool may answer differently.
    """
    for call, rows in played.ambiguous():
        if isinstance(call.request, ToolInvocation):
            raise StartAgain([old.row for old in rows])


def _was_called(played: MendingRun, tool: str) -> bool:
    rows = (old.row for recording in played.recordings for old in recording.rows)
    return any(getattr(row, "tool", None) == tool for row in rows)
