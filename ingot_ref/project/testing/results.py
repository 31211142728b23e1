"""What testing a project found. `ingot-ref test --json` prints a `ProjectReport`."""

from typing import Literal, TypeAlias

from ingot_ref.formats.cassette import RowList
from ingot_ref.io.jsonio import Structure, always_written
from ingot_ref.project.source.lines import SourcePlace
from ingot_ref.usage import Count

Cause: TypeAlias = Literal[
    "run",
    "stale",
    "left-over",
    "unknown-agent",
    "finished",
    "unreadable",
    "transcript",
    "inputs",
    "conflict",
]
FaultOutcome: TypeAlias = Literal["absorbed", "ends", "unrecorded"]
PointKind: TypeAlias = Literal["node", "then", "else", "body", "fallback", "failed-check"]


class StaleRow(Structure, frozen=True):
    """The first request of a run that its cassette does not answer."""

    rows: RowList
    """The cassette's list for this kind of request."""
    index: Count
    """The position in that list at which the answer was looked for."""
    node: str
    """The node that asks."""
    request: list[tuple[str, str]]
    """The parts of the request as it is now, each as a label and a text."""
    recorded_node: str | None = None
    """The node of the row at `index`. Absent if the list has ended."""
    same_request: Count | None = None
    """The first row from `index` on that is of this very request, at whatever node."""


class TranscriptChange(Structure, frozen=True):
    """One way in which a replay differs from its transcript."""

    summary: str
    """The change in words, which may change."""
    diff: list[str]
    """Lines of the transcript. Those of the old one start with `-`, and of the new with `+`."""
    place: SourcePlace | None = None
    """The node of the new entry or, for an entry that is gone, of the one after it."""
    is_gone: bool = False
    """Whether only the old transcript has the entry."""
    is_of_the_result: bool = False
    """Whether the entry is an output, a field of the final memory or the ending."""


class TestFailure(Structure, frozen=True):
    """Why a cassette did not pass."""

    cause: Cause
    """The run failed; a row does not fit; rows were not played; the project has no such agent;
    a run that is meant to fail finished; a file cannot be read; the run differs from its
    transcript; the agent refuses the recorded inputs; or a merge left conflict markers."""
    message: str
    """The same in words, which may change."""
    places: list[SourcePlace] = []
    """The node at which the run failed, and then that of each agent called there."""
    stale: StaleRow | None = None
    """Present if a row does not fit."""
    advice: str | None = None
    """What mends the cassette, in words."""
    changes: list[TranscriptChange] = []
    """The first differences from the transcript, if there is one."""


class FaultResult(Structure, frozen=True):
    """What a run does when one of its recorded calls fails."""

    rows: RowList
    """The cassette's list for this kind of call."""
    index: Count
    """The call's position in that list."""
    places: list[SourcePlace]
    """The node of each call that is under way, from the outermost to this one."""
    outcome: FaultOutcome
    """A fallback absorbs it and the run finishes; the run fails; or a fallback absorbs it, and the
    run then makes a request that was not recorded."""
    fallback: SourcePlace | None = None
    """The node whose fallback was taken, if one was."""
    end: SourcePlace | None = None
    """Where the run fails or goes past the recording, if that is after a fallback."""


class CassetteResult(Structure, frozen=True):
    """The test of one cassette."""

    name: str
    """The file's name without `.json`, after any subfolders such as `failing/`."""
    agent: str | None = None
    """The agent that it was recorded from. Absent if it cannot be read."""
    failure: TestFailure | None = None
    """Absent if it passed."""
    expected_failure: str | None = None
    """How a run that is meant to fail did so."""
    steps: Count | None = None
    """The steps of a run that finished."""
    tokens: Count | None = None
    """The tokens of a run that finished."""
    cost: str | None = None
    """Such as `0.018 USD`, if the agent has a cost budget and a call had a price."""
    unpriced: dict[str, str] = {}
    """Each model that kept a cost budget from being enforced, and why."""
    faults: list[FaultResult] = []
    """One for each recorded call, if they were asked for and the cassette passed."""
    transcript: Literal["compared", "written"] | None = None
    """What was done with its transcript. Absent if it has none."""


class CoveragePoint(Structure, frozen=True):
    """Something that a run can do at a node."""

    kind: PointKind
    """Start it, take an arm, enter a loop's or a fan-out's body, fall back, or fail its check."""
    place: SourcePlace
    """The node."""
    hits: Count
    """How often the runs did it."""


class ProjectCoverage(Structure, frozen=True):
    """What the cassettes reach, of all the project's agents."""

    reached: Count
    """How many points have a hit."""
    points: list[CoveragePoint]
    """Every point, in the order of the source."""

    @property
    def percent(self) -> float:
        return 100 * self.reached / len(self.points) if self.points else 100.0


class ProjectReport(Structure, frozen=True, kw_only=True):
    """The tests of one project."""

    project_report: Literal["0.1"]
    """The version of this format."""
    source: str
    """The project's entry file."""
    compiled: bool
    """Whether the source was compiled for this run. If not, an earlier build was used."""
    passed: Count
    """How many cassettes passed."""
    failed: Count
    """How many did not."""
    results: list[CassetteResult] = always_written([])
    """One for each cassette that the filter chose."""
    coverage: ProjectCoverage | None = None
    """Present if it was asked for."""
    fail_under: float | None = None
    """The least share of points to reach, in percent, if one was set."""

    @property
    def lacks_coverage(self) -> bool:
        return self.coverage is not None and self.coverage.percent < (self.fail_under or 0)
