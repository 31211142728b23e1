"""From a node to its line in the source, by the node's `sourceSpan` (Agent IR 0.2 §2)."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate
from pathlib import Path, PureWindowsPath

from ingot_ref.document import nodes
from ingot_ref.document.ir import AgentIr, Node
from ingot_ref.errors import FormatError
from ingot_ref.io import files
from ingot_ref.io.jsonio import Structure
from ingot_ref.io.text import escaped_path
from ingot_ref.project.call_stack import failed_sites

_FIRST_WORD = re.compile(rb"(?:\(\s*)*(\w*)")


class SourcePlace(Structure, frozen=True):
    """A node, and its line if the IR has spans and the source is at hand."""

    agent: str
    """The agent's full name."""
    node: str
    """The node's id."""
    file: str | None = None
    """From the working folder, if it lies below that."""
    line: int | None = None
    """The line on which the node starts, from 1."""
    text: str | None = None
    """The line itself, without its indentation."""

    def __str__(self) -> str:
        if self.file is None:
            return f"node `{self.node}` of {self.agent}"
        return f"{self.file}:{self.line}: {self.text}"


class SourceLines:
    """Finds the source line of a node of `agents`. `folder` is the entry file's folder."""

    def __init__(self, agents: Mapping[str, AgentIr], folder: Path | None) -> None:
        self._agents, self._folder = agents, folder
        self._nodes: dict[str, dict[str, Node]] = {}
        self._files: dict[str, _SourceFile | None] = {}
        self._fitting: dict[str, bool] = {}

    def place(self, agent: str, node: str) -> SourcePlace:
        written = self._node(agent, node)
        span = written.source_span if written else None
        source = self._file(span.source) if span else None
        if span is None or source is None or not self._fits_its_source(agent):
            return SourcePlace(agent, node)
        line = min(bisect_right(source.starts, span.start), len(source.lines))
        text = source.lines[line - 1].decode().strip()
        return SourcePlace(agent, node, source.name, line, text)

    def of_failure(self, agent: str, error: BaseException | None) -> Iterator[SourcePlace]:
        """Yield the place at which a run of `agent` failed, and then the place in each callee."""
        for site in failed_sites(self._agents, agent, error):
            yield self.place(*site)

    def _fits_its_source(self, agent: str) -> bool:
        """Return whether the agent's spans still match the source text.

        They do not after an edit or a change of line endings, and would then give wrong lines.
        """
        if agent not in self._fitting:
            self._fitting[agent] = all(map(self._is_at_its_span, self._agents[agent].nodes))
        return self._fitting[agent]

    def _is_at_its_span(self, node: Node) -> bool:
        span = node.source_span
        if span is None or (source := self._file(span.source)) is None:
            return True
        if not 0 <= span.start <= span.end <= len(source.text):
            return False
        word = _FIRST_WORD.match(source.text, span.start)
        keyword = nodes.KINDS[node.kind].keyword
        return keyword is None or bool(word and word[1] == keyword.encode())

    def _node(self, agent: str, node: str) -> Node | None:
        if agent not in self._nodes and agent in self._agents:
            self._nodes[agent] = {written.id: written for written in self._agents[agent].nodes}
        return self._nodes.get(agent, {}).get(node)

    def _file(self, name: str) -> "_SourceFile | None":
        if name not in self._files:
            self._files[name] = _SourceFile.read(self._folder, name) if self._folder else None
        return self._files[name]


class _SourceFile:
    def __init__(self, path: Path) -> None:
        self.name = near(path)
        self.text = files.read_text(path)
        self.lines = self.text.splitlines(keepends=True) or [b""]
        self.starts = list(accumulate(map(len, self.lines), initial=0))

    @classmethod
    def read(cls, folder: Path, name: str) -> "_SourceFile | None":
        # A document may come from anyone, and must not have us print a line of just any file.
        path = PureWindowsPath(name)  # It knows both separators, and drives.
        if path.anchor or ".." in path.parts or path.suffix != ".ing":
            return None
        try:
            return cls(folder / name) if os.path.isfile(folder / name) else None
        except FormatError:
            return None


def near(path: files.PathLike) -> str:
    """Return `path` for display: relative to the working folder if it is below that."""
    whole = Path(os.path.abspath(path))
    shown = whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole
    return escaped_path(shown.as_posix())
