"""Trying many cases at once, and reporting them in the suite's order."""

import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from ingot_conform.judge.results import CaseResult
from ingot_conform.suite.case import Case
from ingot_conform.suite.selection import Entry

_POLL_SECONDS = 0.05


def run_all(
    entries: Sequence[Entry],
    try_one: Callable[[Case], CaseResult],
    *,
    jobs: int,
    is_last: Callable[[CaseResult], bool],
    goes_first: Callable[[Entry], bool] = lambda entry: False,
    waiting: Callable[[], int] = lambda: 0,
) -> list[CaseResult]:
    """Try the cases on `jobs` threads, and return their results in the order of `entries`.

    The results end with the first for which `is_last` holds, so they do not depend on timing. Cases
    for which `goes_first` holds are started first. `waiting` returns how many running cases are
    only waiting, and an extra thread is started for each.
    """
    pending: SimpleQueue[tuple[int, Case] | None] = SimpleQueue()
    results: dict[int, CaseResult | BaseException] = {}
    last = [len(entries) - 1]

    threads: list[threading.Thread] = []
    all_begun = threading.Event()

    def spare_jobs() -> int:
        return jobs + waiting() - sum(thread.is_alive() for thread in threads)

    def fill_jobs() -> None:
        if all_begun.is_set():
            return
        for _ in range(min(spare_jobs(), len(entries))):
            threads.append(threading.Thread(target=work, daemon=True))
            threads[-1].start()

    def work() -> None:
        for index, case in iter(pending.get, None):
            if index > min(last):
                continue
            try:
                result = results[index] = try_one(case)
                if is_last(result):
                    last.append(index)
            except BaseException as error:
                results[index] = error
                last.append(index)
            if spare_jobs() < 0:
                return
        all_begun.set()
        pending.put(None)  # For the next thread.

    try:
        # Loading runs far ahead of the backend, so a broken case is found at once.
        for index, entry in sorted(enumerate(entries), key=lambda pair: not goes_first(pair[1])):
            pending.put((index, entry.load()))
            fill_jobs()
        pending.put(None)
        while entries and not all_begun.wait(_POLL_SECONDS):
            fill_jobs()
        for thread in threads:
            while thread.is_alive():
                thread.join(_POLL_SECONDS)  # On Windows, only a timed wait notices Ctrl-C.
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
