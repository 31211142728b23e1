"""What the corpus is measured against: the code that decides what a run does."""

import ast
from collections.abc import Collection
from pathlib import Path

from corpus import ROOT

_PACKAGE = ROOT / "ingot_ref"
_WHOLE = [
    "interpreter/**/*.py",
    "document/declared_types.py",
    "document/ir.py",
    "document/nodes.py",
    "document/problems.py",
    "document/program.py",
    "document/types.py",
    "events.py",
    "formats/prices.py",
    "formats/resumption.py",
    "hosts/replay.py",
    "io/json_text.py",
    "limits.py",
]
_IN_PART = {
    "document/check.py": "Outline on_load at_node",
    "errors.py": "IngotError ToolError ProviderError CallFailed CapabilityDenied "
    "VerificationFailed",
    "formats/artifacts.py": "_EXTENSIONS Artifact",
    "formats/cassette.py": "Interaction ToolExchange Consultation Cassette",
    "hosts/scripted.py": "ScriptedApprovals",
    "io/jsonio.py": "Structure always_written equal "
    "compact pretty lines _print _with_signed_exponent _with_each _LEAST_WITH_EXPONENT _encoder "
    "_sorting_encoder parse decode _parse _parse_again _integer _INTEGERS _TOO_SHORT_TO_NEST "
    "_mark_repeats",
}
"""Files that also hold plumbing, with the top-level names that are measured."""

FILES = sorted(path for pattern in [*_WHOLE, *_IN_PART] for path in _PACKAGE.glob(pattern))


def lines(path: Path) -> set[int]:
    """The lines that are measured. Of a file that is not listed in part, that is all."""
    source = path.read_text(encoding="utf-8")
    names = next((n for file, n in _IN_PART.items() if _PACKAGE / file == path), None)
    if names is None:
        return set(range(1, source.count("\n") + 1))
    spans = {}
    for node in ast.parse(source).body:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
                spans[name] = range(node.lineno, (node.end_lineno or 0) + 1)
    return {line for name in names.split() for line in spans[name]}


NO_CASE = {
    "The specs are silent and Ingot 0.9.0 is unsafe or wrong": [
        r"raise IntegerOverflow",
        r"message = f\"the output name",
        r"yield Problem\(\(\"outputs\"",
        r"if \(first := outline.positions",
        r"class Outline",
        r"for _ in self._nodes:",
        r"raise ApprovalDenied\(f\"the `\{effect\}` effect needs approval",
    ],
    "A limit of the reference, which no other runtime need share": [
        r"raise LimitExceeded",
        r"raise too_deep",
        r"def (too_deep|_measure|is_deeper_than)\(",
        r"check\(printed_size",
        r"raise FormatError\(_TOO_DEEP",
        r"except RecursionError",
    ],
    "Only a live run, another command or a caller of the library can reach it": [
        r"class (LiveText|Nobody|EventSink|NullSink)",
        r"def (output_ceiling|check_scopes|_copied|left_over|cost|failed_attempt)\(",
        r"def (parts_of|root_cause|contents|first|save|accept_any_request)\(",
        r"def (next_row|last_row|_tape_for)\(",
        r"return len\(self.interactions\)",
        r"if self._unfinished == INTERRUPTED",
        r"if row.model == NO_ANSWER",
        r"if not options.allow_unenforced_scopes",
        r"if (approves_gates|not checks_requests):",
        r"raise ToolNotAvailable",
        r"raise NotImplementedError",
    ],
    "A case cannot spoil a snapshot, which is the backend's own, or state an invalid price": [
        r"except FormatError as error:\s+raise FormatError\(f\"the price of",
        r"raise UnusableSnapshot\(f?\"the snapshot's",
        r"except FormatError as error:\s+raise UnusableSnapshot",
    ],
    "A list that mixes objects with computed values fails on a runtime without the check too": [
        r"return set\(\)\n",
    ],
}
"""The statements that no case may reach, by the reason. Each pattern matches how one starts."""


def score(results: Collection[bool]) -> str:
    return f"{sum(results):,} of {len(results):,} ({sum(results) / max(len(results), 1):.1%})"
