"""The rows that a run can still take, found by their requests and not by their positions."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from ingot_ref.formats.cassette import (
    AnyRow,
    Cassette,
    Interaction,
    RowList,
    ToolExchange,
    digest_of,
    lists_of,
)
from ingot_ref.interpreter.protocols import CompletionRequest, Request, ToolInvocation
from ingot_ref.project.testing.call_stack import Site
from ingot_ref.project.testing.rows import Digests, list_for


class OldRow(msgspec.Struct, eq=False):
    rows: RowList
    index: int
    row: AnyRow
    is_from_journal: bool
    """Whether an unfinished mend fetched it. If not, it is the cassette's own."""
    is_taken: bool = False


class OldRows:
    """The rows of `cassette`, and then those of `journals`.

    Several steps may make equal requests. Each keeps to the rows of one old node, which is the one
    in `pinned`, or else the earliest that no other step has.
    """

    def __init__(
        self,
        cassette: Cassette,
        journals: Sequence[Cassette],
        agents: Iterable[str],
        pinned: Mapping[Site, str],
    ) -> None:
        self.rows = [
            OldRow(name, index, row, is_from_journal=source is not cassette)
            for source in (cassette, *journals)
            for name, rows in lists_of(source).items()
            for index, row in enumerate(rows)
        ]
        self._old_nodes = dict(pinned)
        self._first_requests: dict[Site, Request] = {}
        self._agents = list(agents)
        self._claimed = {(agent, old) for (agent, _), old in pinned.items()}
        self._nodes: dict[RowList, dict[str, None]] = defaultdict(dict)
        self._by_key: dict[tuple[str, str], deque[OldRow]] = defaultdict(deque)
        self._by_shape: dict[tuple[RowList, str], deque[OldRow]] = defaultdict(deque)
        self._in_order: dict[RowList, deque[OldRow]] = defaultdict(deque)
        for old in self.rows:
            self._in_order[old.rows].append(old)
            self._nodes[old.rows][old.row.node] = None
            self._by_key[old.row.node, digest_of(old.row)].append(old)
            self._by_shape[old.rows, shape_of(old.row)].append(old)

    @property
    def unused(self) -> list[OldRow]:
        """The cassette's own rows that no request has taken."""
        return [old for old in self.rows if not (old.is_taken or old.is_from_journal)]

    def take_next(self, request: Request) -> OldRow:
        """The row that a replay would play. The cassette must be one that passes."""
        old = self._in_order[list_for(request)].popleft()
        old.is_taken = True
        return old

    def take(
        self, site: Site, request: Request, is_usable: Callable[[OldRow], bool]
    ) -> OldRow | None:
        digests = Digests(request, self._agents)
        for node in self._nodes_to_try(site, list_for(request)):
            for digest in digests.at(node):
                queue = self._by_key.get((node, digest), deque())
                if old := next(filter(is_usable, queue), None):
                    queue.remove(old)
                    old.is_taken = True
                    self._first_requests.setdefault(site, request)
                    self._claimed.add((site[0], self._old_nodes.setdefault(site, node)))
                    return old
        return None

    def other_choices(self) -> Iterator[tuple[Site, str]]:
        """Each step that took a row, with each other old node that made its first request too."""
        unused = {(old.rows, old.row.node): None for old in self.rows if not old.is_taken}
        requests = self._first_requests
        keys = {site: replace(request, node="").digest() for site, request in requests.items()}
        taken = defaultdict(list)
        for site, key in keys.items():
            taken[key].append(self._old_nodes[site])
        for site, request in requests.items():
            digests = Digests(request, self._agents)
            free = (
                node
                for rows, node in unused
                if rows == list_for(request)
                and any((node, digest) in self._by_key for digest in digests.at(node))
            )
            for node in dict.fromkeys([*free, *taken[keys[site]]]):
                if node != self._old_nodes[site]:
                    yield site, node

    def displaced_by(self, request: Request) -> AnyRow | None:
        """The row that the step most likely had before it was edited. This is only a guess."""
        queue = self._by_shape[list_for(request), shape_of(request)]
        while queue:
            if not (old := queue.popleft()).is_taken:
                return old.row
        return None

    def _nodes_to_try(self, site: Site, rows: RowList) -> Iterator[str]:
        if site in self._old_nodes:
            yield self._old_nodes[site]
        for is_claimed in (False, True):
            for node in self._nodes[rows]:
                if ((site[0], node) in self._claimed) == is_claimed:
                    yield node


def shape_of(asked: AnyRow | Request) -> str:
    """What a row and a request have in common, even when the prompt or the arguments changed."""
    match asked:
        case Interaction() | CompletionRequest():
            return asked.response_type
        case ToolExchange():
            return asked.tool
        case ToolInvocation():
            return asked.tool.name
    return ""
