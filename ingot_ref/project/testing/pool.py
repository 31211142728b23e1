"""Testing many cassettes, on every core once there are enough to pay for the processes."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

from ingot_ref.errors import IngotError
from ingot_ref.project.testing.coverage import HitCounter, Hits
from ingot_ref.project.testing.results import CassetteResult
from ingot_ref.project.testing.tester import FoundCassette, Tester

Batch: TypeAlias = tuple[list[CassetteResult], Hits]

_BYTES_FOR_A_PROCESS = 2**20
_BATCHES_FOR_A_PROCESS = 24
_MOST_PROCESSES = 32
_RUNS_WITH_FAULTS = 10  # For a cassette, as a rough guess.
_job: tuple[Tester, bool]


def test_all(
    tester: Tester, cassettes: Sequence[FoundCassette], count_hits: bool
) -> Iterator[Batch]:
    """The results in order, a batch at a time."""
    share = _BYTES_FOR_A_PROCESS // (_RUNS_WITH_FAULTS if tester.tries_faults else 1)
    most = min(_cores(), len(cassettes))
    processes = min(most, _size(cassettes, up_to=most * share) // share)
    if processes < 2:
        yield _test(tester, cassettes, count_hits)
        return

    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    step = max(1, len(cassettes) // (processes * _BATCHES_FOR_A_PROCESS))
    batches = [cassettes[at : at + step] for at in range(0, len(cassettes), step)]
    pool = ProcessPoolExecutor(processes, initializer=_start_worker, initargs=(tester, count_hits))
    try:
        yield from pool.map(_test_in_worker, batches)
    except BrokenProcessPool:
        raise IngotError("a process that was replaying cassettes was killed") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _test(tester: Tester, cassettes: Sequence[FoundCassette], count_hits: bool) -> Batch:
    counter = HitCounter() if count_hits else None
    return [
        tester.test(file, counter) for file in cassettes
    ], counter.hits if counter else Counter()


def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_PROCESSES)


def _size(cassettes: Sequence[FoundCassette], up_to: int) -> int:
    total = 0
    for file in cassettes:
        if total >= up_to:
            break
        with suppress(OSError):  # Its test will say so.
            total += os.path.getsize(file.path)
    return total


def _start_worker(tester: Tester, count_hits: bool) -> None:
    global _job
    _job = tester, count_hits
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _test_in_worker(cassettes: Sequence[FoundCassette]) -> Batch:
    tester, count_hits = _job
    return _test(tester, cassettes, count_hits)
