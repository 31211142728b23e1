"""What the corpus is measured against: the interpreter's semantics, and what is set aside."""

from corpus import ROOT

_PACKAGE = ROOT / "ingot_ref"
_BESIDE_THE_INTERPRETER = [
    "document/check",
    "document/nodes",
    "document/problems",
    "document/program",
    "document/types",
    "formats/artifacts",
    "formats/prices",
    "hosts/replay",
]

FILES = sorted(
    [
        *_PACKAGE.glob("interpreter/**/*.py"),
        *(_PACKAGE / f"{n}.py" for n in _BESIDE_THE_INTERPRETER),
    ]
)

NO_CASE = {
    "The specs are silent and Ingot 0.9.0 is unsafe or wrong": [
        r"raise IntegerOverflow",
        r"message = f\"the output name",
        r"yield Problem\(\(\"outputs\"",
        r"if \(first := outline.positions",
        r"class Outline",
        r"raise ApprovalDenied\(f\"the `\{effect\}` effect needs approval",
    ],
    "A limit of the reference, which no other runtime need share": [
        r"raise LimitExceeded",
        r"raise too_deep",
        r"def (too_deep|_measure)\(",
        r"check\(printed_size",
    ],
    "Only a live run, or a caller of the library, can reach it": [
        r"class (LiveText|Nobody|EventSink|NullSink)",
        r"def (problems|output_ceiling|check_scopes|_copied|left_over|cost|write_artifacts)\(",
        r"def failed_attempt\(",
        r"if self._unfinished == INTERRUPTED",
        r"if row.model == NO_ANSWER",
        r"if not options.allow_unenforced_scopes",
        r"raise ToolNotAvailable",
        r"raise NotImplementedError",
    ],
    "A case cannot spoil a snapshot, which is the backend's own, or state an invalid price": [
        r"except FormatError as error:\s+raise FormatError\(f\"the price of",
        r"raise UnusableSnapshot\(f?\"the snapshot's",
    ],
}
"""The statements that no case may reach, by the reason. Each pattern matches how one starts."""

SUPPORTING = [
    r"(_SIZE_OF_AN_ITEM|\w+_CEILING|PROSE|streams) = ",
    r"\w+\.(call|region)_depth \+?= ",
    r"if rule.decision == \"requireApproval\"",
    r"class (RunOptions|Completion)\(",
]
"""Statements that cases run, but whose values only the statements in `NO_CASE` use."""

DECLARATIONS = [r"__all__ = ", r"\w+ = TypeVar\(", r"\w+: TypeAlias = ", r"class \w+\("]
"""Lines for Python and its type checker. Of a class, only the line with its options."""

WORDING = [
    r"raise \w+\(",
    r"def (describe|spell|dangling)\(",
    r"(why|message|fault|place|exists|passed|key|unpriced\[model\]|TOOL_ERROR_PREFIX) = ",
    r"self\._\w+( = _Tape|\.expect)\(",
    r"if (error.node is None|isinstance\(expected, str\))",
    r"return (f\"expected|f?\"[^\"]*\", )",
    r"(value = getattr\(written|frame.emit\(events.RunFailed|name = \"replay)",
    r"def (parts|_named_values)\(",
]
"""Statements that word a failure, or label the parts of a digest. Only survivors are set aside."""
