"""The errors of a run and of everything that it depends on.

Runtime 0.7 §2.1 lists the only failures that a fallback may replace. Those classes set
`absorbable`. It is false by default, so any other failure ends the run.
"""

from collections.abc import Iterable
from typing import Self

from ingot_ref.usage import Usage


def listing(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names)) or "none"


class IngotError(Exception):
    """The base class of every error that this package raises on purpose."""

    absorbable = False
    is_operator_error = False
    """Whether whoever started the run can fix it without changing the agent."""
    names: tuple[str, ...] = ()
    """The names that the error is about, such as an input or a version, if no node identifies it.
    """

    def about(self, *names: str) -> Self:
        self.names = names
        return self

    @property
    def root_cause(self) -> "IngotError":
        """The innermost error, if this one was passed up through calls. Otherwise this error."""
        return self


class FormatError(IngotError):
    """A file cannot be read or written, or some data is not in the expected format."""

    def __init__(self, message: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(f"{message}: line {line} column {column}" if column else message)
        self.line = line
        self.within_line = f"{message} (column {column})" if column else message
        """The message without the line number, for a caller that prints the line number itself."""


# Errors that a provider, a tool host or a consultant raises.


class HostError(IngotError):
    """A failure of something outside the interpreter."""


class ReplayMismatch(HostError):  # [fallback.not-stale]
    """The cassette does not hold what the run asked for."""


class NoAnswer(HostError):
    """Nobody answered a question."""


class ToolError(HostError):
    """A tool ran and failed, or returned something that is not its declared type."""

    absorbable = True


class ToolServerUnusable(HostError):
    """An MCP server cannot be started, reached or routed to, or the policy does not grant it."""

    is_operator_error = True


class ProviderMisconfigured(HostError):
    """A missing or refused credential, or a model that cannot be used."""

    is_operator_error = True


class Abandoned(HostError):
    """The caller cancelled the call."""


class NotRecorded(HostError):
    """A call was not made, because its answer could not have been saved to disk."""

    is_operator_error = True


class ProviderError(HostError):  # [fallback.provider-faults]
    """An attempt to reach a model failed."""

    absorbable = True
    usage: Usage | None = None
    """The usage that the service reported for an answer that could not be used, if any."""
    model: str | None = None
    """The model that gave that unusable answer."""


class Unreachable(ProviderError):
    """The connection failed, stalled or broke off."""


class RateLimited(ProviderError):
    """The service asked for fewer requests."""


class RequestRejected(ProviderError):
    """The service answered with an error."""


class Declined(ProviderError):
    """The model would not answer."""


class Truncated(ProviderError):
    """The answer was cut off at the output ceiling."""


class InvalidResponse(ProviderError):
    """The answer is not of the type that was asked for."""


# Errors that `run` raises.


class RunError(IngotError):
    """A run was refused or failed. `node` is the id of the node where it failed, if any."""

    node: str | None = None

    def __str__(self) -> str:
        # [verify.node-named] [digests.call-named]
        place = "" if self.node is None else f"at node `{self.node}`: "
        return place + super().__str__()


class UnsupportedIrVersion(RunError):
    """The document's major version is not 0."""


class MalformedIr(RunError):  # [fallback.not-malformed]
    """The document breaks a rule of the IR."""


class LimitExceeded(MalformedIr):
    """The document, or a value that it builds, exceeds a limit in `ingot_ref.limits`."""


class InputError(RunError):
    """Something is wrong with the inputs."""

    is_operator_error = True


class MissingInput(InputError):
    """A declared input was not supplied."""


class InvalidInput(InputError):
    """An input is not of its declared type."""


class UnknownInput(InputError):
    """The inputs hold a name for which the agent has no parameter."""


class InputsAfterResume(InputError):
    """A resumed run was given inputs other than those it started with."""


class SecretInInput(RunError):
    """An input holds a secret, which the run would send on and write to its files."""

    is_operator_error = True

    def __init__(self, name: str, variable: str) -> None:
        super().__init__(
            f"the input `{name}` holds the secret in {variable}, so the run was not started; "
            "take the secret out of the input"
        )
        self.names = (name,)


class InvalidMemoryField(RunError):
    """A stored value is not of its field's declared type."""


class UnknownMemoryField(RunError):
    """A value is stored for a field that the agent does not declare."""


class UnusableSnapshot(RunError):
    """A snapshot does not belong to this artifact."""


class NotResumable(RunError):
    """The run cannot stop at the label it was given."""

    def __init__(self, label: str, nested: bool, available: list[str]) -> None:
        why = (
            f"the checkpoint `{label}` is nested or not marked resumable"
            if nested
            else f"no checkpoint labelled `{label}` lies ahead"
        )
        super().__init__(f"{why}; this run can stop at: {listing(available)}")
        self.label, self.nested, self.available = label, nested, available
        self.names = (label,)


class UnenforcedScope(RunError):
    """A tool declares a reach that no tool host will enforce (Language 0.2 §9.5)."""

    is_operator_error = True


class CapabilityDenied(RunError):  # [fallback.not-policy]
    """The policy denies an effect, explicitly or by having no rule for it."""

    def __init__(self, effect: str, explicit: bool) -> None:
        # [policy.told-apart]
        why = "denies it" if explicit else "has no rule for it, and an absent rule is a denial"
        super().__init__(f"the `{effect}` effect is needed, but the policy {why}")
        self.effect, self.explicit, self.names = effect, explicit, (effect,)


class ApprovalDenied(RunError):  # [fallback.not-people]
    """The operator denied an approval, or a call lacked the approval that it needs."""

    is_operator_error = True


class ConsultationFailed(RunError):
    """A question got no answer, or one outside its choices."""

    is_operator_error = True


class VerificationFailed(RunError):  # [fallback.not-verify]
    """A verifier's condition was false."""

    def __init__(self, verifier: str) -> None:
        super().__init__(f"the check `{verifier}` did not hold")
        self.verifier = verifier


class BudgetExceeded(RunError):  # [fallback.not-budget]
    """The run exceeded its `steps`, `tokens` or `cost` budget."""

    def __init__(self, budget: str, limit: object) -> None:
        super().__init__(f"the run went past its `{budget}` limit of {limit}")  # [budgets.named]
        self.budget, self.limit, self.names = budget, limit, (budget,)


class BilledPastBudget(BudgetExceeded):
    """A live run's real usage exceeded a budget, although its events show less."""

    def __init__(self, budget: str, limit: object, why: str) -> None:
        super().__init__(budget, f"{limit}: {why}")


class PriceMissing(RunError):
    """A cost budget cannot be enforced: the requested model has a price, but `model` answered and
    has none.
    """

    is_operator_error = True

    def __init__(self, model: str, asked: str, table: list[str]) -> None:
        super().__init__(
            f"the cost budget cannot be enforced: ingot.toml prices `{asked}`, and the answer came "
            f'from `{model}`; add a `[[model.price]]` with `model = "{model}"`'
        )
        self.table = table
        """The lines to add to ingot.toml to give `model` the same price as `asked`."""


class CallFailed(RunError):
    """A call failed because of `cause`. `absorbable` and `is_operator_error` are copied from it."""

    def __init__(self, callee: str, cause: IngotError) -> None:
        super().__init__(f"{callee} failed: {cause}")
        self.cause = cause
        self.absorbable = cause.absorbable  # [fallback.recursive]
        self.is_operator_error = cause.is_operator_error

    @property
    def root_cause(self) -> IngotError:
        return self.cause.root_cause


class ProviderFailed(CallFailed):
    """A model call failed."""


class ToolFailed(CallFailed):
    """A tool call failed."""


class SubAgentFailed(CallFailed):
    """A called agent's run failed."""


class ToolNotAvailable(RunError):  # [fallback.not-setup]
    """No host provides a tool that the agent calls."""

    is_operator_error = True


class AgentNotAvailable(RunError):
    """A called agent is not in the registry."""

    is_operator_error = True


class UnsupportedResponseType(RunError):
    """A model was asked for a type that it cannot produce."""


class StateNotSet(RunError):
    """A field was read before it was written."""


class TypeMismatch(RunError):
    """A value is not of the type that a field, an output or a node needs."""


class IntegerOverflow(TypeMismatch):
    """A sum or a difference does not fit in 64 bits."""


class OutputNotProduced(RunError):
    """The flow ended without emitting a declared output."""
