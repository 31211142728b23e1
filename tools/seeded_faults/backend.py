"""The reference with faults in it, as a backend."""

import shlex
import sys
from pathlib import Path

from ingot_ref import adapter

from . import FAULTS as _ALL
from . import fuzzed
from .patching import seeded

FAULTS = [name for name, fault in _ALL.items() if fault.faulty.__module__ == fuzzed.__name__]
"""Those that the fuzzer is measured on."""

_START = (
    "import sys; sys.path.append(sys.argv[1]); from seeded_faults.backend import serve; serve()"
)


def command(*names: str) -> str:
    tools = str(Path(__file__).parent.parent)
    return shlex.join([sys.executable, "-c", _START, tools, ",".join(names)])


def serve() -> None:
    *_, names, request = sys.argv
    with seeded(*(_ALL[name] for name in names.split(","))):
        sys.exit(adapter.main(request))
