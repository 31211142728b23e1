"""The seeded faults patch the reference's internals, so they must be kept in step with it."""

import pytest

from ingot_conform.backend import Backend
from ingot_conform.suite.selection import find_cases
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
    "hang-on-bound-of-zero": "loops",
}


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_alone_shows_as_what_it_is(name):
    wanted = {"crash": "crash", "hang": "timeout"}.get(name.partition("-")[0], "fail")
    cases = (entry.load() for entry in find_cases() if entry.name.startswith(AREAS[name]))
    with Backend(command(name), worker=True, timeout=5 if wanted == "timeout" else 30) as backend:
        verdicts = (try_case(backend, case).verdict for case in cases)
        assert next((verdict for verdict in verdicts if verdict != "pass"), "pass") == wanted
