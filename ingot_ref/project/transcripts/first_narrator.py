"""Writing the first transcript of a cassette, when there is no earlier one to read."""

from ingot_ref.events import ApprovalRequested
from ingot_ref.formats import transcript
from ingot_ref.formats.cassette import INTERRUPTED, Cassette, digest_of
from ingot_ref.hosts.replay import failed_attempt
from ingot_ref.interpreter.protocols import CompletionRequest, Request
from ingot_ref.project.transcripts.calls import CUT_OFF, UNANSWERED, Redact
from ingot_ref.project.transcripts.conditions import Conditions
from ingot_ref.project.transcripts.failures import why_unfinished
from ingot_ref.project.transcripts.narrator import Narrator


class FirstNarrator(Narrator):
    """A narrator for a cassette that has no transcript yet.

    The cassette's `unfinished` explains a call that has no row. `denied_gate` is the gate at which
    the run ended, if it did.
    """

    def __init__(
        self,
        conditions: Conditions,
        redact: Redact,
        cassette: Cassette,
        denied_gate: ApprovalRequested | None = None,
    ) -> None:
        super().__init__(conditions, redact)
        self._cassette, self._denied_gate = cassette, denied_gate

    def is_denied(self, gate: ApprovalRequested, heading: str) -> bool:
        return gate == self._denied_gate and not self._replay.left_over()

    def failure_without_a_row(
        self, request: Request, entry: transcript.Entry
    ) -> tuple[str, str] | None:
        row = self._replay.next_row(request)
        has_a_row = row is not None and digest_of(row) == request.digest()
        if has_a_row or self._cassette.unfinished in (None, INTERRUPTED):
            return None
        takes_any_answer = isinstance(request, CompletionRequest) and not failed_attempt(request)
        if takes_any_answer and self._has_a_fallback():
            return UNANSWERED, "the model gave no answer"
        if self._replay.left_over():
            return None
        return CUT_OFF, self.redact(why_unfinished(self._cassette))

    def _has_a_fallback(self) -> bool:
        stack = self._where.stack
        nodes = (self._hooks.program(self._agents[agent]).nodes[node] for agent, node in stack)
        return any(getattr(node, "fallback", None) is not None for node in nodes)
