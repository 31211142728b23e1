"""The reference as a runtime that reads one IR version: `older_runtime.py IR REQUEST`.

It refuses any other stamp, and keys and kinds that came later, as a strict reader would.
"""

import json
import sys

from ingot_ref import adapter
from ingot_ref.document import program
from ingot_ref.errors import UnsupportedIrVersion
from ingot_ref.io import jsonio

VERSION, ARGUMENT = sys.argv[1:]
construct = program.Program.__init__


def refuse_what_it_cannot_read(self, ir):
    nodes = json.loads(jsonio.compact(ir))["nodes"]
    written = {word for node in nodes for word in (node["kind"], *node)}
    later = {"0.2": {"sourceSpan", "scope", "resumable"}, "0.3": {"consult"}, "0.4": {"fallback"}}
    unknown = [word for since in later if since > VERSION for word in later[since] & written]
    if ir.ir_version != VERSION or unknown:
        raise UnsupportedIrVersion(f"cannot read `irVersion` {ir.ir_version} {unknown}")
    construct(self, ir)


program.Program.__init__ = refuse_what_it_cannot_read
sys.exit(adapter.main(ARGUMENT))
