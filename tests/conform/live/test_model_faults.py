"""Each runtime of model_faults.py is caught, and the rule that it breaks is blamed first."""

import pytest
from conform.live.model_faults import FAULTS

from ingot_conform.judge.blame import blame


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_in_calling_a_model_is_caught_and_rightly_blamed(judge, name):
    code = (
        f"from model_faults import FAULTS\nfault = FAULTS[{name!r}]\n"
        "wrap(fault.owner, fault.attribute)(fault.wrapper)"
    )
    result = judge(FAULTS[name].case, code)
    assert result.verdict == "fail"
    assert blame([result], "0.7")[0].guilty[0] == FAULTS[name].clause
