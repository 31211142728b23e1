"""The state of a run."""

from collections.abc import Mapping, Sequence

import msgspec

from ingot_ref import limits
from ingot_ref.document.ir import AgentIr
from ingot_ref.document.nodes import Node
from ingot_ref.document.program import Program
from ingot_ref.formats.artifacts import Artifact
from ingot_ref.formats.prices import Price, Spend
from ingot_ref.formats.resumption import Resumption
from ingot_ref.interpreter.hooks import Hooks
from ingot_ref.interpreter.protocols import (
    Approver,
    Consultant,
    EventSink,
    ModelProvider,
    Nobody,
    ToolHost,
)
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import NO_USAGE, Usage


class RunOptions(msgspec.Struct, frozen=True, kw_only=True):
    """The operator's settings for a run.

    By default, approvals are denied and questions go unanswered.
    """

    inputs: Mapping[str, Json] = {}
    approvals: Approver = msgspec.field(default_factory=Nobody)
    consultant: Consultant = msgspec.field(default_factory=Nobody)
    max_steps: int = limits.DEFAULT_STEPS
    memory: Mapping[str, Json] = {}
    """Stored values of persistent fields. Any other field starts from its `initial`."""
    stop_at: str | None = None
    resume: Resumption | None = None
    prices: Sequence[Price] = ()
    allow_unenforced_scopes: bool = False
    """Whether to run tools that declare a reach (`scopes`), although nothing here enforces it."""
    hooks: Hooks | None = None


class World(msgspec.Struct):
    """The state that a run shares with its sub-agents."""

    agents: Mapping[str, AgentIr]
    provider: ModelProvider
    tools: ToolHost
    sink: EventSink
    options: RunOptions
    hooks: Hooks
    consulting: dict[str, bool] = {}
    unpriced: dict[str, str] = {}
    # These count attempts, so that a resumed replay knows where to continue in the cassette's
    # lists.
    model_calls: int = 0
    tool_calls: int = 0
    consultations: int = 0


class Frame:
    """The state of one agent's run. Each call to a sub-agent gets a new frame."""

    def __init__(self, program: Program, world: World, step_cap: int) -> None:
        self.program = program
        self.world = world
        self.emit = world.sink.emit

        self.bindings: dict[str, Json] = {}  # [json.any-key]
        """Inputs and bindings, in one table."""
        self.state: dict[str, Json] = {}
        self.memory: dict[str, Json] = {}
        self.outputs: dict[str, Artifact] = {}

        self.step_cap = step_cap
        self.steps = 0
        self.usage = NO_USAGE
        self.billable: dict[str, Usage] = {}
        """Usage by model, since the run started or resumed."""
        self.spent_before = Spend(0)

        self.approved: list[str] = []
        """The effects that an `approval` node has granted and that no call has used yet."""
        self.questions = 0
        self.stop_at: Node | None = None
        self.call_depth = 0
        self.region_depth = program.region_depth

    def bind(self, node: Node, value: Json) -> None:
        if node.binding is not None:
            self.bindings[node.binding] = value
