"""A pool of worker processes that end when their parent does, even if it is killed."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any

from ingot_ref.errors import IngotError

Worker = Callable[[], AbstractContextManager[Callable[[Any], Any]]]
"""A context manager that sets up a worker process, yields its task function, then cleans up."""

_SECONDS_TO_END = 5


def cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class ProcessPool:
    """`size` processes, each set up by `worker`. A parent that has threads must not let it fork.

    Each process has a pipe of its own. With `ProcessPoolExecutor`, which shares one, a process that
    dies halfway through sending a result leaves the parent waiting for ever.
    """

    def __init__(self, size: int, worker: Worker, *, may_fork: bool) -> None:
        import multiprocessing  # Slow to import, and a small job needs no pool.

        context: Any = multiprocessing.get_context(None if may_fork else "spawn")
        stop_signal, self._stop = context.Pipe(duplex=False)
        self._stop_signal = stop_signal  # Kept open, so that `close` can always write to it.
        self._processes: dict[Any, Any] = {}
        for _ in range(size):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(worker, theirs, stop_signal))
            with theirs:
                process.start()
            self._processes[ours] = process

    def map(self, tasks: Sequence[Any]) -> Iterator[Any]:
        """Yield the result of each task, in order."""
        from multiprocessing.connection import wait

        waiting, idle = deque(enumerate(tasks)), list(self._processes)
        busy: dict[Any, int] = {}
        results: dict[int, Any] = {}
        try:
            for wanted in range(len(tasks)):
                while wanted not in results:
                    while idle and waiting:
                        pipe = idle.pop()
                        busy[pipe], task = waiting.popleft()
                        pipe.send(task)
                    ready: list[Any] = wait(list(busy))
                    for pipe in ready:
                        results[busy.pop(pipe)] = pipe.recv()
                        idle.append(pipe)
                if isinstance(results[wanted], IngotError):
                    raise results[wanted]
                yield results.pop(wanted)
        except (EOFError, OSError):
            raise IngotError("a worker process ended before its work was done") from None

    def close(self) -> None:
        """End every process, also one that is in the middle of a task, and wait for them."""
        self._stop.send_bytes(b"")
        for process in self._processes.values():
            process.join(_SECONDS_TO_END)
            process.kill()


def _serve(worker: Worker, pipe: Any, stop_signal: Any) -> None:
    """Perform each task that comes through `pipe`, until the parent says stop or is gone."""
    from multiprocessing import connection, parent_process

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # The parent gets the same signal, and closes us.
    cleanup = ExitStack()
    perform = cleanup.enter_context(worker())
    parent = parent_process()
    assert parent

    def end_when_told() -> None:
        try:
            connection.wait([stop_signal, parent.sentinel])
            cleanup.close()
        finally:
            os._exit(0)

    threading.Thread(target=end_when_told).start()  # No daemon, so the cleanup always runs.
    with pipe, suppress(EOFError, OSError):
        while True:
            try:
                pipe.send(perform(pipe.recv()))
            except IngotError as error:
                pipe.send(IngotError(str(error)))  # A subclass may not survive pickling.
