"""The seeded faults patch the reference's internals, so they must be kept in step with it."""

import pytest

from ingot_conform.backend import Backend
from ingot_conform.suite.selection import find_cases, select
from ingot_conform.trial import try_case
from seeded_faults.backend import FAULTS, command

AREAS = {
    "absent-rule-allows": "policy",
    "only-first-effect-checked": "policy",
    "last-step-refused": "budgets",
    "one-token-too-many": "budgets",
    "cache-reads-counted": "budgets",
    "cache-rate-ignored": "cost",
    "callee-tokens-dropped": "agents",
    "resuming-forgets-steps": "resumption",
    "system-prompt-not-hashed": "digests",
    "context-sorted": "digests",
    "json-part-compact": "templates",
    "null-part-spelt-out": "templates",
    "floats-as-python-prints-them": "json",
    "keys-in-utf16-order": "json",
    "length-in-utf16-units": "operators",
    "one-equals-one-point-zero": "operators",
    "at-most-is-less-than": "operators",
    "a-boolean-is-an-int": "types",
    "prose-gets-a-newline": "artifacts",
    "one-pass-too-many": "loops",
    "fallback-absorbs-a-stale-row": "unabsorbable",
    "failed-check-goes-on": "verifiers",
    "write-unchecked": "state",
    "first-emit-wins": "artifacts",
    "tool-named-without-transport": "tools",
    "crash-on-empty-fan-out": "fan-out",
}
HANG = "hang-on-bound-of-zero"


@pytest.fixture(scope="module")
def entries():
    return find_cases()


@pytest.mark.parametrize("name", [name for name in FAULTS if name != HANG])
def test_each_fault_alone_shows_as_what_it_is(entries, name):
    wanted = "crash" if name.startswith("crash") else "fail"
    cases = (entry.load() for entry in entries if entry.name.startswith(AREAS[name]))
    with Backend(command(name), worker=True) as backend:
        verdicts = (try_case(backend, case).verdict for case in cases)
        assert next((verdict for verdict in verdicts if verdict != "pass"), "pass") == wanted


def test_the_hang_shows_as_a_timeout(entries):
    once, never = (e.load() for e in select(entries, ["loops/bound-of-one", "loops/no-bound"]))
    with Backend(command(HANG), worker=True) as backend:
        assert try_case(backend, once).verdict == "pass"
        backend.timeout = 0.3  # It has started by now.
        assert try_case(backend, never).verdict == "timeout"
