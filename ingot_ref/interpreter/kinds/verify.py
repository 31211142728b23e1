"""The `verify` node (Runtime 0.4). It costs no step."""

from ingot_ref import events
from ingot_ref.document import nodes
from ingot_ref.errors import VerificationFailed
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.values import evaluate_arguments, evaluate_condition


def verify(frame: Frame, node: nodes.Verify) -> None:
    """Evaluate a verifier's condition, and fail the run if it is false.

    The `verified` event is emitted first, so a failed check appears before `runFailed`.
    """
    evaluate_arguments(frame, node.args)  # [verify.arguments]
    if node.condition is None:  # [verify.not-performed]
        frame.emit(events.Verified(node.id, node.verifier, "notPerformed"))
    elif evaluate_condition(frame, node.condition):  # [verify.outcome] [verify.own-bindings]
        frame.emit(events.Verified(node.id, node.verifier, "passed"))
    else:
        frame.emit(events.Verified(node.id, node.verifier, "failed"))
        raise VerificationFailed(node.verifier)  # [verify.ends-run] [verify.earlier-outputs]
