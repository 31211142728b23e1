"""Stops a run at a checkpoint, and resumes it from there (Runtime 0.5 §2)."""

from ingot_ref.document.nodes import Checkpoint
from ingot_ref.document.program import Program
from ingot_ref.errors import InputsAfterResume, NotResumable, UnusableSnapshot
from ingot_ref.formats.resumption import Resumption
from ingot_ref.interpreter import budgets
from ingot_ref.interpreter.frame import Frame
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json


def find_checkpoint(program: Program, entry: str | None, label: str) -> Checkpoint:
    """Return the resumable checkpoint with this label that lies ahead of `entry`.

    Raise `NotResumable` if there is none, because a run that was asked to stop must not finish.
    """
    ahead = _resumable(program, entry)
    for checkpoint in ahead:
        if checkpoint.label == label:
            return checkpoint
    exists = any(n.kind == "checkpoint" and n.label == label for n in program.ir.nodes)
    passed = any(node.label == label for node in _resumable(program, program.ir.entry))
    # [resumption.refused-label]
    raise NotResumable(label, exists and not passed, [n.label for n in ahead if n.label])


def _resumable(program: Program, entry: str | None) -> list[Checkpoint]:
    # [resumption.only-resumable]
    return [n for n in program.region(entry) if isinstance(n, Checkpoint) and n.resumable]


def snapshot(frame: Frame, checkpoint: Checkpoint, inputs: dict[str, Json]) -> Resumption:
    """Return everything that is needed to resume the run.

    Persistent memory is left out, because it belongs to the agent and not to one run.
    """
    world = frame.world
    return Resumption(  # [resumption.carries] [resumption.memory]
        ingot_snapshot="0.1",
        kind="resumption",
        agent=frame.program.ir.agent,
        artifact=frame.program.ir.digest(),
        label=checkpoint.label or "",
        stopped_at=checkpoint.id,
        resume_at=checkpoint.next,
        inputs=inputs,
        bindings=frame.bindings,
        state=frame.state,
        outputs=frame.outputs,
        steps=frame.steps,
        usage=frame.usage,
        spend=budgets.spend(frame),
        model_calls=world.model_calls,
        tool_calls=world.tool_calls,
        consultations=world.consultations,
        delegated_consultations=world.consultations - frame.questions,
        approved=tuple(frame.approved),
    )


def inputs_of_run(supplied: dict[str, Json], resumption: Resumption | None) -> dict[str, Json]:
    if resumption is None:
        return supplied
    if supplied and not jsonio.equal(supplied, resumption.inputs):  # [resumption.inputs]
        raise InputsAfterResume("a resumed run keeps the inputs in its snapshot; supply none")
    return resumption.inputs


def restore(frame: Frame, resumption: Resumption) -> str | None:
    """Restore the run's state and counters from a snapshot, and return the id of the next node."""
    _check_belongs(frame.program, resumption)
    frame.bindings = dict(resumption.bindings)
    frame.state = dict(resumption.state)
    frame.outputs = dict(resumption.outputs)
    frame.approved = list(resumption.approved)
    frame.steps = resumption.steps  # [resumption.counters]
    frame.usage = resumption.usage
    frame.spent_before = resumption.spend
    frame.questions = resumption.consultations - resumption.delegated_consultations
    frame.world.unpriced.update(resumption.spend.unpriced)
    frame.world.model_calls = resumption.model_calls
    frame.world.tool_calls = resumption.tool_calls
    frame.world.consultations = resumption.consultations
    return resumption.resume_at


def _check_belongs(program: Program, resumption: Resumption) -> None:
    if resumption.artifact != program.ir.digest():  # [resumption.same-artifact]
        raise UnusableSnapshot(
            f"the artifact has changed since the snapshot of `{resumption.agent}` was taken; "
            "resume with the same artifact, or start again"
        )
    if resumption.resume_at not in [node.next for node in _resumable(program, program.ir.entry)]:
        raise UnusableSnapshot("the snapshot's `resumeAt` does not follow a resumable checkpoint")
    for name, output in resumption.outputs.items():
        declared = (output.name, output.content_type) == (name, program.content_types.get(name))
        if not declared or program.types.mismatch(output.value, output.content_type):
            raise UnusableSnapshot(f"the snapshot's output `{name}` is not as the agent declares")
