"""Trying many cases at once, and reporting them in the suite's order."""

import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from ingot_conform.judge.results import CaseResult
from ingot_conform.suite.case import Case
from ingot_conform.suite.selection import Entry


def run_all(
    entries: Sequence[Entry],
    try_one: Callable[[Case], CaseResult],
    *,
    jobs: int,
    is_last: Callable[[CaseResult], bool],
) -> list[CaseResult]:
    """The results up to the first for which `is_last` holds, whichever thread met it when."""
    pending: SimpleQueue[tuple[int, Case] | None] = SimpleQueue()
    results: dict[int, CaseResult | BaseException] = {}
    last = [len(entries) - 1]

    def work() -> None:
        for index, case in iter(pending.get, None):
            if index > min(last):
                return
            try:
                result = results[index] = try_one(case)
                if is_last(result):
                    last.append(index)
            except BaseException as error:
                results[index] = error
                last.append(index)

    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(jobs, len(entries)))]
    for thread in threads:
        thread.start()
    try:
        # Loading runs far ahead of the backend, so a broken case is found at once.
        for index, entry in enumerate(entries):
            pending.put((index, entry.load()))
        for _ in threads:
            pending.put(None)
        for thread in threads:
            while thread.is_alive():
                thread.join(0.2)  # On Windows, only a timed wait notices Ctrl-C.
    except BaseException:
        last.append(-1)
        raise
    ordered = []
    for index in range(min(last) + 1):
        result = results[index]
        if isinstance(result, BaseException):
            raise result
        ordered.append(result)
    return ordered
