"""A reference interpreter for the Ingot Agent IR. docs/library.md is the guide.

Error classes are in `ingot_ref.errors`, and event classes in `ingot_ref.events`. What needs the
network or a folder on disk is in `ingot_ref.providers`, `ingot_ref.memory` and `ingot_ref.history`.
"""

from ingot_ref.artifacts import Artifact
from ingot_ref.cassette import Cassette, load_cassette
from ingot_ref.cost import Price, Spend
from ingot_ref.errors import IngotError, RunError
from ingot_ref.events import Event, Usage
from ingot_ref.folders import load_agents, load_directory
from ingot_ref.hosts import (
    DenyAllTools,
    ScriptedAnswers,
    ScriptedApprovals,
    ScriptedProvider,
    StaticToolHost,
)
from ingot_ref.interpreter import RunOptions, RunReport, run
from ingot_ref.ir import AgentIr, load_ir, parse_ir
from ingot_ref.protocols import (
    Approver,
    Completion,
    CompletionRequest,
    Consultant,
    ModelProvider,
    Question,
    ToolHost,
    ToolInvocation,
)
from ingot_ref.recording import Recorder, RecordingConsultant, RecordingProvider, RecordingTools
from ingot_ref.replay import Replay
from ingot_ref.resumption import Resumption, load_resumption
from ingot_ref.sinks import CollectingSink, EventSink, NullSink, TeeSink

__all__ = [
    "AgentIr",
    "Approver",
    "Artifact",
    "Cassette",
    "CollectingSink",
    "Completion",
    "CompletionRequest",
    "Consultant",
    "DenyAllTools",
    "Event",
    "EventSink",
    "IngotError",
    "ModelProvider",
    "NullSink",
    "Price",
    "Question",
    "Recorder",
    "RecordingConsultant",
    "RecordingProvider",
    "RecordingTools",
    "Replay",
    "Resumption",
    "RunError",
    "RunOptions",
    "RunReport",
    "ScriptedAnswers",
    "ScriptedApprovals",
    "ScriptedProvider",
    "Spend",
    "StaticToolHost",
    "TeeSink",
    "ToolHost",
    "ToolInvocation",
    "Usage",
    "load_agents",
    "load_cassette",
    "load_directory",
    "load_ir",
    "load_resumption",
    "parse_ir",
    "run",
]
