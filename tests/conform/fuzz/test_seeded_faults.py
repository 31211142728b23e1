"""The seeded faults patch the reference's internals, so they must be kept in step with it."""

from ingot_conform.backend import Backend
from ingot_conform.fuzz.programs.generate import numbered
from ingot_conform.trial import try_case
from seeded_faults.backend import FAULTS, command


def test_no_fault_of_behaviour_has_decayed_into_a_crash():
    names = [name for name in FAULTS if not name.startswith(("crash", "hang"))]
    with Backend(command(*names), worker=True) as backend:
        cases = (
            numbered(1, number, ["agents", "prices", "resumption"]).case for number in range(100)
        )
        assert {try_case(backend, case).verdict for case in cases} == {"pass", "fail"}
