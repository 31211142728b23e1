import shlex
import sys
from pathlib import Path

import pytest
from support import ROOT

from ingot_conform.backend import Backend
from ingot_conform.live.cases import live_cases
from ingot_conform.trial import try_case


def load(name):
    area, _, rest = name.partition("/")
    suite = ROOT / "conformance/cases" / (rest if area == "live-wire" else name)
    (entry,) = (e for e in live_cases(suite) if e.is_live)
    return entry.load()


@pytest.fixture(scope="session")
def judge(tmp_path_factory):
    """`judge(name, code)` tries a case on the reference, with a fault as tampering.py takes it."""
    fault = tmp_path_factory.mktemp("live") / "fault.py"
    argv = [sys.executable, str(Path(__file__).with_name("tampering.py")), str(fault)]
    with Backend(shlex.join(argv), worker=True, live=True) as backend:

        def judge(name, code, **options):
            fault.write_text(code)
            return try_case(backend, load(name), **options)

        yield judge
