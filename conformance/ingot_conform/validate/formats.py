"""Maps each format to its class. `tools/schemas/generate.py` writes the schemas from these."""

from typing import Any

from ingot_conform.backend.stderr import Note
from ingot_conform.live.log import Log
from ingot_conform.live.script import Script
from ingot_conform.report.baseline import Baseline
from ingot_conform.report.model import Report
from ingot_conform.suite.case import Manifest
from ingot_conform.suite.clauses import Clause
from ingot_conform.validate.results import Summary
from ingot_ref import events
from ingot_ref.document import ir
from ingot_ref.formats import cassette, contract, run_record
from ingot_ref.formats.journal import JournalLine
from ingot_ref.formats.memory import MemoryStore
from ingot_ref.formats.resumption import Resumption
from ingot_ref.io.jsonio import Json
from ingot_ref.project.testing.results import ProjectReport

FORMATS: dict[str, Any] = {
    "ir": ir.AgentIr,
    "events": events.Event,
    "record": run_record.RecordLine,
    "cassette": cassette.Cassette,
    "journal": JournalLine,
    "snapshot": Resumption,
    "memory": MemoryStore,
    "request": contract.Request | contract.ExtendedRequest,
    "hand-back": contract.HandBack,
    "note": Note,
    "case": Manifest,
    "case-extra": Manifest,
    "script": Script,
    "traffic": Log,
    "inputs": dict[str, Json],
    "baseline": Baseline,
    "report": Report,
    "clauses": dict[str, Clause],
    "validation": Summary,
    "project-report": ProjectReport,
}
