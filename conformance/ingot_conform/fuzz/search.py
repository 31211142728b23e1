"""Runs a fuzzing session: tries programs until one fails in a new way, shrinks it, and goes on."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from itertools import count, islice
from typing import Any

from msgspec.structs import replace

from ingot_conform.backend import DEFAULT_TIMEOUT, probes
from ingot_conform.fuzz.bugs import Bugs, FailedProgram, Occurrence, Traits
from ingot_conform.fuzz.jobs import JobProcess, ProgramResult, Target, try_program
from ingot_conform.fuzz.programs.assemble import assemble
from ingot_conform.fuzz.programs.sketch import ScriptedReply, Sketch, Step, literal, program_of
from ingot_conform.fuzz.shrinking.shrink import Try, shrink, traced_to_value
from ingot_ref.io.process_pool import cores

_TICK_SECONDS = 0.1
_RUNS_TO_SHRINK = 30
"""The search stops early enough for this many runs, so that its last failure can be shrunk too."""
_ONE_TRIED_IN = 4
"""Of the programs that would probably repeat a known bug, only one in this many is tried."""
_LEAST_TIMEOUT = 3
_MOST_FIRST_TIMEOUT = 10
_TIMEOUT_IN_RUNS = 20
_LEAST_SHRINKING_TIMEOUT = 0.5
_SHRINKING_TIMEOUT_IN_RUNS = 4
_TEXT = literal("a", "string")
_SIMPLEST_PROGRAMS = (
    program_of(Step("artifact.emit", "a", value=_TEXT)),
    program_of(Step("llm.call", type="text", into="a", value=_TEXT, replies=(ScriptedReply("a"),))),
)


class Search:
    """One fuzzing session. Call `run` once, then read `bugs` and `counts`, even after Ctrl-C.

    With `adapts_timeout`, the timeout is lowered to suit the backend's measured speed.
    """

    def __init__(
        self, target: Target, *, seconds: float, programs: int | None, adapts_timeout: bool
    ) -> None:
        self.bugs = Bugs()
        self.counts: Counter[str] = Counter()
        """The number of programs with each outcome, not counting the shrinker's attempts."""
        self.failed_within_specs = 0
        """How many of the failed programs differ only in ways that no spec states."""
        self.target = target
        self.runs_nothing = False
        """Whether the backend cannot answer even the simplest programs."""
        self._seconds, self._adapts_timeout = seconds, adapts_timeout
        self._deadline = self._last_search = time.monotonic() + seconds
        self._shrinking_timeout = target.timeout
        self._numbers: Iterator[int] = islice(count(), programs)
        self._waiting: list[Occurrence] = []
        self._shrinking: dict[JobProcess, Occurrence] = {}
        self._lock = threading.Lock()
        self._is_over = False

    @property
    def tried(self) -> int:
        return self.counts["passed"] + self.counts["other-bytes"] + self.counts["failed"]

    def run(self, jobs: int, tick: Callable[[], None]) -> None:
        """Fuzz with `jobs` worker processes until the time is up, calling `tick` regularly."""
        with ExitStack() as stack:  # It unwinds from the last line to the first.
            threads = stack.enter_context(ThreadPoolExecutor(jobs + len(_SIMPLEST_PROGRAMS)))
            workers: list[JobProcess] = []
            stack.callback(self._end, workers)
            if self._probe_backend(threads, jobs, tick):
                workers += (JobProcess(self.target) for _ in range(jobs))
                self._await([threads.submit(self._work, job) for job in workers], tick)

    def _await(self, futures: "list[Future[Any]]", tick: Callable[[], None]) -> bool:
        """Wait for `futures`, calling `tick` meanwhile. Return whether they beat the deadline."""
        while (left := self._deadline - time.monotonic()) > 0:
            done, running = wait(futures, min(left, _TICK_SECONDS))
            for future in done:
                future.result()
            if not running:
                return True
            tick()
        return False

    def _probe_backend(
        self, threads: ThreadPoolExecutor, jobs: int, tick: Callable[[], None]
    ) -> bool:
        """Measure the backend's speed and ask for its extensions.

        Return whether it can be fuzzed.
        """
        self._set_timeout(min(_MOST_FIRST_TIMEOUT, self._seconds * 0.8))
        with self.target.backend() as backend:
            started = time.monotonic()

            def timed(sketch: Sketch) -> tuple[ProgramResult, float]:
                outcome = try_program(backend, assemble(sketch), self.target.compare)
                return outcome, time.monotonic() - started

            firsts = [threads.submit(timed, sketch) for sketch in _SIMPLEST_PROGRAMS]
            can_run = threads.submit(probes.can_run, backend)
            if not self._await([*firsts, can_run], tick):
                return False
            outcomes, latencies = zip(*(first.result() for first in firsts), strict=True)
            if not can_run.result() or all(
                isinstance(outcome, FailedProgram) and outcome.is_no_answer for outcome in outcomes
            ):
                self.runs_nothing = True
                self.counts["failed"] = len(outcomes)
                self._add_simplest(outcomes[0])
                return False
            asked = threads.submit(probes.extensions, backend)
            if not self._await([asked], tick):
                return False
            extensions = asked.result() - {*self.target.unsupported}
            if probes.failure(backend, extended=True):  # Report this once, and use no extensions.
                extensions = frozenset()
                self.counts["failed"] += 1
                extended = assemble(replace(_SIMPLEST_PROGRAMS[0], prices=()))
                self._add_simplest(try_program(backend, extended, self.target.compare))
        self.target = replace(self.target, extensions=extensions)
        latency = min(latencies) * max(1, jobs / cores())
        self._set_timeout(min(DEFAULT_TIMEOUT, latency * _TIMEOUT_IN_RUNS))
        self._shrinking_timeout = min(
            self.target.timeout,
            max(_LEAST_SHRINKING_TIMEOUT, round(latency * _SHRINKING_TIMEOUT_IN_RUNS, 1)),
        )
        self._last_search -= min(latency * _RUNS_TO_SHRINK, self._seconds / 8)
        return True

    def _add_simplest(self, outcome: ProgramResult) -> None:
        assert isinstance(outcome, FailedProgram)
        found = Occurrence(outcome.symptoms[0], outcome)
        self.bugs.add_unshrunk(found, "it is one of the simplest programs")

    def _set_timeout(self, seconds: float) -> None:
        """Adapt the timeout, so that a hang is cut short but a slow answer is not taken for one."""
        if self._adapts_timeout:
            self.target = replace(self.target, timeout=round(max(_LEAST_TIMEOUT, seconds)))

    def _work(self, job: JobProcess) -> None:
        while True:
            if found := self._next_to_shrink(job):
                self._shrink(job, found)
            elif (number := self._next_number()) is not None:
                self._note(job.try_number(number, self._traits_to_skip(number)))
            else:
                return

    def _next_number(self) -> int | None:
        with self._lock:
            return next(self._numbers, None) if time.monotonic() < self._last_search else None

    def _traits_to_skip(self, number: int) -> list[Traits]:
        """Return the traits of known hangs and diverging bugs, which would hide any new bug."""
        return [
            found.failure.traits
            for found in self.bugs.shrunk()
            if found.failure.result.verdict == "timeout"
            or (number % _ONE_TRIED_IN != 0 and found.symptom.diverges)
        ]

    def _note(self, outcome: ProgramResult) -> None:
        with self._lock:
            if self._is_over:
                return
            self.counts[outcome if isinstance(outcome, str) else "failed"] += 1
            if isinstance(outcome, FailedProgram):
                self._waiting += (Occurrence(symptom, outcome) for symptom in outcome.symptoms)
                if outcome.result.against_specs == ():
                    self.failed_within_specs += 1

    def _next_to_shrink(self, job: JobProcess) -> Occurrence | None:
        """Return the smallest new failure to shrink.

        One whose symptom is being shrunk must wait.
        """
        with self._lock:
            self._shrinking.pop(job, None)
            self._waiting = [found for found in self._waiting if not self.bugs.explains(found)]
            busy = {found.symptom for found in self._shrinking.values()}
            ready = [found for found in self._waiting if found.symptom not in busy]
            if self._is_over or not ready:
                return None
            found = self._shrinking[job] = min(ready, key=lambda found: len(found.failure.traits))
            self._waiting = [other for other in self._waiting if other is not found]
            return found

    def _shrink(self, job: JobProcess, found: Occurrence) -> None:
        """Confirm that a failure repeats, shrink it, and add it to `bugs`."""
        hangs = found.failure.result.verdict == "timeout"
        # Each attempt that hangs costs a timeout, so shrink with a short one and confirm at the
        # end.
        attempt = partial(
            self._attempt, job, self._shrinking_timeout if hangs else self.target.timeout
        )
        if not found.seen_in(attempt(found.failure.sketch)):
            if not hangs:  # A busy machine explains a single timeout.
                with self._lock:
                    self.bugs.add_unshrunk(found, "it did not fail like this a second time")
            return
        found = self._smallest(job, found, attempt)
        if hangs:
            confirmed = found.seen_in(self._attempt(job, self.target.timeout, found.failure.sketch))
            occurrences = [confirmed] if confirmed else []
        else:
            source = None if self.bugs.explains(found) else traced_to_value(found, attempt)
            occurrences = [found, self._smallest(job, source, attempt)] if source else [found]
        if occurrences:
            with self._lock:
                self.bugs.add(*occurrences)

    def _attempt(self, job: JobProcess, timeout: float, sketch: Sketch) -> FailedProgram | None:
        failure = job.try_sketch(sketch, timeout)
        if self._is_over:  # We ended the backend ourselves, so this is not a crash.
            raise CancelledError
        return failure

    def _smallest(self, job: JobProcess, found: Occurrence, attempt: Try) -> Occurrence:
        smaller = shrink(found, attempt)
        while not self.bugs.explains(found) and (smaller_one := next(smaller, None)):
            found = self._shrinking[job] = smaller_one
        return found

    def _end(self, workers: list[JobProcess]) -> None:
        with self._lock:
            self._is_over = True
            waiting = sorted(self._waiting, key=lambda found: found.failure.size)
            for found in (*self._shrinking.values(), *waiting):
                self.bugs.add_unshrunk(found, "the run ended before it was fully shrunk")
        for job in workers:
            job.close()
