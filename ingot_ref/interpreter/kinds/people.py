"""The nodes that wait for a person. Each emits an event before it waits."""

from ingot_ref import events
from ingot_ref.document import nodes
from ingot_ref.errors import ApprovalDenied, ConsultationFailed, HostError, NoAnswer, listing
from ingot_ref.interpreter import budgets
from ingot_ref.interpreter.frame import Frame
from ingot_ref.interpreter.policy import check_effects
from ingot_ref.interpreter.protocols import Question
from ingot_ref.interpreter.values import evaluate, evaluate_arguments, render


def approval(frame: Frame, node: nodes.Approval) -> None:
    """Ask the operator to approve the node's effects, and fail the run if they refuse."""
    reason = "approval required" if node.label is None else node.label  # [events.defaults]
    gate = events.ApprovalRequested(node.id, node.effects, reason)
    frame.emit(gate)
    allowed = frame.world.options.approvals.approve(gate) is True  # [approvals.each-time]
    frame.emit(events.ApprovalDecided(node.id, allowed))
    if not allowed:  # [approvals.denied]
        raise ApprovalDenied(f"approval was denied for {listing(node.effects)}: {reason}")
    frame.approved += node.effects


def consult(frame: Frame, node: nodes.Consult) -> None:
    """Ask a person a question and bind the answer (Agent IR 0.3 §2.1).

    The run fails if nobody answers, because no default answer would be safe.
    """
    check_effects(frame, ["human", *node.effects])  # [consult.policy]
    budgets.charge_step(frame)  # [consult.step]
    question = _question(frame, node)
    index = frame.questions  # [consult.index]
    frame.questions += 1
    frame.world.consultations += 1
    # [consult.asked]
    frame.emit(events.ConsultationAsked(node.id, index, question.text, question.choices))
    try:
        answer = frame.world.options.consultant.answer(question)
        if question.choices and answer not in question.choices:  # [consult.choices]
            raise NoAnswer(f"`{answer}` is not among the choices {listing(question.choices)}")
    except HostError as error:
        message = f"the question `{question.text}` was not answered: {error}"
        raise ConsultationFailed(message) from error
    frame.emit(events.ConsultationAnswered(node.id, index, answer))
    frame.bind(node, answer)  # [consult.verbatim]


def _question(frame: Frame, node: nodes.Consult) -> Question:
    text = render(evaluate(frame, node.prompt))
    arguments = evaluate_arguments(frame, node.args)
    offered = dict(arguments).get("choices")
    choices = [item for item in offered if type(item) is str] if type(offered) is list else []
    context = [pair for pair in arguments if pair[0] != "choices"]
    return Question(node.id, text, tuple(choices), context)
