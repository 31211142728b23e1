"""A pool of worker processes that end when their parent does, even if it is killed."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from ingot_ref.errors import IngotError

Worker = Callable[[], AbstractContextManager[Callable[[Any], Any]]]
"""A context manager that sets up a worker process, yields its task function, then cleans up."""

_perform: Callable[[Any], Any]


def cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class ProcessPool:
    """A pool of `size` processes, each set up by `worker`.

    Pass `may_fork=False` if the parent process has threads.
    """

    def __init__(self, size: int, worker: Worker, *, may_fork: bool) -> None:
        import multiprocessing  # Slow to import, and a small job needs no pool.
        from concurrent.futures import ProcessPoolExecutor

        context = multiprocessing.get_context(None if may_fork else "spawn")
        stop_signal, self._stop = context.Pipe(duplex=False)
        self._executor = ProcessPoolExecutor(size, context, _start, (worker, stop_signal))
        self._is_closed = False

    def map(self, tasks: Iterable[Any]) -> Iterator[Any]:
        """Yield the result of each task, in order."""
        from concurrent.futures import BrokenExecutor

        try:
            yield from self._executor.map(_run, tasks)
        except (BrokenExecutor, RuntimeError) as error:
            if not (self._is_closed or isinstance(error, BrokenExecutor)):
                raise
            raise IngotError("a worker process ended before its work was done") from None

    def close(self) -> None:
        """End every process, also one that is in the middle of a task, and wait for them."""
        self._is_closed = True
        self._stop.send_bytes(b"")
        self._executor.shutdown(cancel_futures=True)


def _start(worker: Worker, stop_signal: Any) -> None:
    """Set up a worker process, and make it exit when the pool closes or its parent dies."""
    from multiprocessing import connection, parent_process

    global _perform
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # The parent gets the same signal, and closes us.
    cleanup = ExitStack()
    _perform = cleanup.enter_context(worker())
    parent = parent_process()
    assert parent

    def end_when_told() -> None:
        try:
            connection.wait([stop_signal, parent.sentinel])
            cleanup.close()
        finally:
            os._exit(0)

    # Not a daemon thread, so the cleanup always runs.
    threading.Thread(target=end_when_told).start()


def _run(task: Any) -> Any:
    return _perform(task)
