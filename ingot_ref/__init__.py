"""A reference interpreter for the Ingot Agent IR. docs/library.md is the guide.

Error classes are in `ingot_ref.errors`, and event classes in `ingot_ref.events`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ingot_ref.document.ir import AgentIr, load_ir, parse_ir
    from ingot_ref.errors import IngotError, RunError
    from ingot_ref.events import Event
    from ingot_ref.formats.artifacts import Artifact
    from ingot_ref.formats.cassette import Cassette, load_cassette
    from ingot_ref.formats.memory import open_memory
    from ingot_ref.formats.prices import Price, Spend
    from ingot_ref.formats.resumption import Resumption, load_resumption
    from ingot_ref.hosts.manifest import load_mcp_config, load_model_config
    from ingot_ref.hosts.models.catalogue import (
        CatalogueEntry,
        ModelConfig,
        ProviderConfig,
        ProviderKind,
    )
    from ingot_ref.hosts.models.live import HttpProvider
    from ingot_ref.hosts.models.routing import RoutingProvider
    from ingot_ref.hosts.overlap import Overlap
    from ingot_ref.hosts.recording import (
        Recorder,
        RecordingConsultant,
        RecordingProvider,
        RecordingTools,
    )
    from ingot_ref.hosts.replay import Replay
    from ingot_ref.hosts.scripted import (
        DenyAllTools,
        ScriptedAnswers,
        ScriptedApprovals,
        ScriptedProvider,
        StaticToolHost,
    )
    from ingot_ref.hosts.sinks import CollectingSink, TeeSink
    from ingot_ref.hosts.step_cap import run
    from ingot_ref.hosts.tools.config import McpConfig, McpServer
    from ingot_ref.hosts.tools.servers import McpTools
    from ingot_ref.interpreter import RunOptions, RunReport
    from ingot_ref.interpreter.protocols import (
        Approver,
        Completion,
        CompletionRequest,
        Consultant,
        EventSink,
        ModelProvider,
        NullSink,
        Question,
        ToolHost,
        ToolInvocation,
    )
    from ingot_ref.project.build_folder import load_agents, load_directory
    from ingot_ref.project.history import History
    from ingot_ref.usage import Usage
else:
    # Every command starts by importing this package, so each name loads on first use.
    _NAMES = {
        "document.ir": "AgentIr load_ir parse_ir",
        "errors": "IngotError RunError",
        "events": "Event",
        "formats.artifacts": "Artifact",
        "formats.cassette": "Cassette load_cassette",
        "formats.memory": "open_memory",
        "formats.prices": "Price Spend",
        "formats.resumption": "Resumption load_resumption",
        "hosts.models.catalogue": "CatalogueEntry ModelConfig ProviderConfig ProviderKind",
        "hosts.models.live": "HttpProvider",
        "hosts.models.routing": "RoutingProvider",
        "hosts.overlap": "Overlap",
        "hosts.recording": "Recorder RecordingConsultant RecordingProvider RecordingTools",
        "hosts.replay": "Replay",
        "hosts.scripted": (
            "DenyAllTools ScriptedAnswers ScriptedApprovals ScriptedProvider StaticToolHost"
        ),
        "hosts.sinks": "CollectingSink TeeSink",
        "hosts.step_cap": "run",
        "hosts.tools.config": "McpConfig McpServer",
        "hosts.tools.servers": "McpTools",
        "interpreter": "RunOptions RunReport",
        "interpreter.protocols": (
            "Approver Completion CompletionRequest Consultant EventSink ModelProvider NullSink "
            "Question ToolHost ToolInvocation"
        ),
        "project.build_folder": "load_agents load_directory",
        "project.history": "History",
        "hosts.manifest": "load_mcp_config load_model_config",
        "usage": "Usage",
    }

    def __getattr__(name):
        from importlib import import_module

        if name in ("errors", "events"):
            return import_module(f"ingot_ref.{name}")
        for module, names in _NAMES.items():
            if name in names.split():
                globals()[name] = getattr(import_module(f"ingot_ref.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'ingot_ref' has no attribute '{name}'")

    def __dir__():
        return __all__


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
    "McpConfig",
    "McpServer",
    "McpTools",
    "ModelConfig",
    "ModelProvider",
    "NullSink",
    "Overlap",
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
    "load_mcp_config",
    "load_model_config",
    "load_resumption",
    "open_memory",
    "parse_ir",
    "run",
]
