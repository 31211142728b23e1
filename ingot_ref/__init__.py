"""A reference interpreter for the Ingot Agent IR. docs/library.md is the guide.

Error classes are in `ingot_ref.errors`, and event classes in `ingot_ref.events`.
"""

from typing import TYPE_CHECKING

from ingot_ref.artifacts import Artifact
from ingot_ref.cassette import Cassette, load_cassette
from ingot_ref.cost import Price, Spend
from ingot_ref.errors import IngotError, RunError
from ingot_ref.events import Event, Usage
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
from ingot_ref.replay import Replay
from ingot_ref.resumption import Resumption, load_resumption
from ingot_ref.sinks import CollectingSink, EventSink, NullSink, TeeSink

if TYPE_CHECKING:
    from ingot_ref.catalogue import CatalogueEntry, ModelConfig, ProviderConfig, ProviderKind
    from ingot_ref.folders import load_agents, load_directory
    from ingot_ref.history import History
    from ingot_ref.memory import open_memory
    from ingot_ref.project import load_model_config
    from ingot_ref.providers import HttpProvider, RoutingProvider
    from ingot_ref.recording import Recorder, RecordingConsultant, RecordingProvider, RecordingTools
else:
    # The adapter starts once for each case and needs none of these, so they load on first use.
    _LAZY = {
        "catalogue": ["CatalogueEntry", "ModelConfig", "ProviderConfig", "ProviderKind"],
        "folders": ["load_agents", "load_directory"],
        "history": ["History"],
        "memory": ["open_memory"],
        "project": ["load_model_config"],
        "providers": ["HttpProvider", "RoutingProvider"],
        "recording": ["Recorder", "RecordingConsultant", "RecordingProvider", "RecordingTools"],
    }

    def __getattr__(name):
        from importlib import import_module

        for module, names in _LAZY.items():
            if name in names:
                return getattr(import_module(f"ingot_ref.{module}"), name)
        raise AttributeError(f"module 'ingot_ref' has no attribute '{name}'")


__all__ = [
    "AgentIr",
    "Approver",
    "Artifact",
    "Cassette",
    "CatalogueEntry",
    "CollectingSink",
    "Completion",
    "CompletionRequest",
    "Consultant",
    "DenyAllTools",
    "Event",
    "EventSink",
    "History",
    "HttpProvider",
    "IngotError",
    "ModelConfig",
    "ModelProvider",
    "NullSink",
    "Price",
    "ProviderConfig",
    "ProviderKind",
    "Question",
    "Recorder",
    "RecordingConsultant",
    "RecordingProvider",
    "RecordingTools",
    "Replay",
    "Resumption",
    "RoutingProvider",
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
    "load_model_config",
    "load_resumption",
    "open_memory",
    "parse_ir",
    "run",
]
