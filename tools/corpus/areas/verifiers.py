"""Checks."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import ANSWER, DONE
from ingot_conform.suite.builder import Form, agent, ask, binary, given, length, loop, ref, verify
from ingot_ref.errors import MalformedIr, TypeMismatch, VerificationFailed

_ENOUGH = binary(length(given("sources")), ">=", 2)


def _with_sources(*sources: str) -> Script:
    check = verify("EnoughSources", _ENOUGH, {"list": given("sources"), "least": 2})
    document = agent(check, ask("Write."), DONE, inputs={"sources": "string[]"})
    return run(document, inputs={"sources": sources}, answers=["Written."])


@case("verify.outcome", "budgets.step-charge")
def passes() -> Runs:
    """A check that holds reports `passed`, and costs no step."""
    return _with_sources("a", "b").finishes("done", events="verified EnoughSources passed", steps=1)


@case("verify.ends-run", "verify.outcome")
def fails() -> Runs:
    """A check that does not hold reports `failed`, and then nothing else runs."""
    events = "verified failed, runFailed"
    return _with_sources("a").fails(VerificationFailed, "n0", "EnoughSources", events=events)


@case("verify.not-performed")
def no_condition() -> Runs:
    """A check with no condition is `notPerformed`, and the run goes on."""
    script = run(agent(verify("Tone", args={"holds": False}), DONE))
    return script.finishes("done", events="verified notPerformed")


@case("verify.ends-run")
def second_of_two_fails() -> Runs:
    """Each check is evaluated, and the failure names the one that did not hold."""
    script = run(agent(verify("Spelling", True), verify("Grammar", False), DONE))
    return script.fails(
        VerificationFailed, "n1", "Grammar", events="verified passed, verified failed"
    )


@case("verify.outcome")
def evaluated_on_each_pass() -> Runs:
    """A check in a loop may hold once and fail the next time."""
    body = ask("Score?", "int", into="score"), verify("Positive", binary(ref("score"), ">", 0))
    script = run(agent(loop(2, *body), DONE), answers=[1, 0])
    return script.fails(
        VerificationFailed, "n2", "Positive", events="verified passed, verified failed"
    )


@case("verify.earlier-outputs", "verify.ends-run")
def fails_as_the_last_node() -> Runs:
    """A failed check fails a run whose outputs are all emitted, and `emitted` stays."""
    script = run(agent(DONE, verify("Thorough", False)))
    return script.fails(VerificationFailed, "n1", "Thorough", events="emitted, verified failed")


@case("verify.boolean")
def condition_of_a_string() -> Runs:
    """A condition of `"yes"` is malformed, and does not pass."""
    return run(agent(verify("Sound", "yes"), DONE)).fails(TypeMismatch, "n0", never="verified")


@case("verify.boolean")
def condition_of_zero() -> Runs:
    """A condition of `0` is malformed, and is not reported as `failed`."""
    return run(agent(verify("Sound", 0), DONE)).fails(TypeMismatch, "n0", never="verified")


@case("values.unresolved", "verify.boolean")
def condition_that_cannot_be_evaluated() -> Runs:
    """A condition with an unbound name has no outcome, not even `notPerformed`."""
    script = run(agent(verify("Sound", binary(ref("ghost"), "!=", 1)), DONE))
    return script.fails(MalformedIr, "n0", never="verified")


@case("verify.arguments")
def arguments_are_evaluated() -> Runs:
    """An argument of kind `unknown` ends the run, although the condition holds."""
    script = run(agent(verify("Sound", True, {"what": Form(kind="unknown")}), DONE))
    return script.fails(MalformedIr, "n0", never="verified")


@case("verify.own-bindings")
def parameters_are_not_bindings() -> Runs:
    """A parameter with a binding's name hides it neither in the condition nor afterwards."""
    check = verify("Positive", binary(ref("answer"), ">", 0), {"answer": -1})
    return run(agent(ask("Score?", "int", into="answer"), check, ANSWER), answers=[3]).finishes(3)


@case("verify.node-named")
def failure_names_the_node() -> Runs:
    """The failure of a check gives the node's id as well as the verifier."""
    script = run(agent(verify("Thorough", False) | {"id": "n4711"}, DONE), says=("n4711",))
    return script.fails(VerificationFailed, "n4711", "Thorough")
