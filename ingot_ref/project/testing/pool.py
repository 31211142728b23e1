"""Testing many cassettes, in several processes if there are enough to make that faster."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from functools import partial
from typing import Any, TypeAlias

from ingot_ref.io.process_pool import ProcessPool, cores
from ingot_ref.project.testing.coverage import HitCounter, Hits
from ingot_ref.project.testing.finding import FoundCassette
from ingot_ref.project.testing.results import CassetteResult
from ingot_ref.project.testing.tester import Tester

Batch: TypeAlias = tuple[list[CassetteResult], Hits]

_BYTES_FOR_A_PROCESS = 2**20
_BATCHES_FOR_A_PROCESS = 24
_MOST_PROCESSES = 32
_RUNS_WITH_FAULTS = 10  # For a cassette, as a rough guess.


def test_all(
    tester: Tester, cassettes: Sequence[FoundCassette], count_hits: bool
) -> Iterator[Batch]:
    """Yield the cassettes' results in order, a batch at a time."""
    share = _BYTES_FOR_A_PROCESS // (_RUNS_WITH_FAULTS if tester.tries_faults else 1)
    most = min(cores(), _MOST_PROCESSES, len(cassettes))
    processes = min(most, _size(cassettes, up_to=most * share) // share)
    if processes < 2:
        yield _test(tester, count_hits, cassettes)
        return

    step = max(1, len(cassettes) // (processes * _BATCHES_FOR_A_PROCESS))
    batches = [cassettes[at : at + step] for at in range(0, len(cassettes), step)]
    worker: Any = partial(nullcontext, partial(_test, tester, count_hits))
    with closing(ProcessPool(processes, worker, may_fork=True)) as pool:
        yield from pool.map(batches)


def _test(tester: Tester, count_hits: bool, cassettes: Sequence[FoundCassette]) -> Batch:
    counter = HitCounter() if count_hits else None
    results = [tester.test(file, counter) for file in cassettes]
    return results, counter.hits if counter else Counter()


def _size(cassettes: Sequence[FoundCassette], up_to: int) -> int:
    """Return the total size of the files, counting no further than `up_to` bytes."""
    total = 0
    for file in cassettes:
        if total >= up_to:
            break
        with suppress(OSError):  # Its test will say so.
            total += os.path.getsize(file.path)
    return total
