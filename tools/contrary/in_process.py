"""The contrary runtime on whole cases, judged as the runner judges, with no process started."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from contrary.runtime import Answer, answer
from contrary.side import Side, taken
from ingot_conform.backend.observation import Observation
from ingot_conform.backend.process import ProcessEnding
from ingot_conform.backend.stderr import StderrReader
from ingot_conform.compare.events import Mode
from ingot_conform.judge import resumed
from ingot_conform.judge.attempts import Attempt, judge_attempt
from ingot_conform.suite.case import Case, Golden, Run, stored_memory


def answers(cases: Iterable[Case], sides: Sequence[Side]) -> dict[str, list[Answer]]:
    """By case, the answer to each of its runs, and last to the run without its stops."""
    with taken(sides):
        return {case.name: list(_answers(case, sides)) for case in cases}


def _answers(case: Case, sides: Sequence[Side]) -> Iterator[Answer]:
    snapshot = None
    for number, run in enumerate(_runs(case), 1):
        memory = stored_memory(case.runs[:number]) if number <= len(case.runs) else run.memory
        asked = replace(run, memory=memory, golden=Golden())
        yield (done := answer(asked, snapshot if run.terms.resume else None, sides))
        snapshot = done.snapshot or snapshot


def _runs(case: Case) -> list[Run]:
    return [*case.runs, *resumed.uninterrupted(case)]


def judged(case: Case, done: Sequence[Answer], mode: Mode) -> Attempt:
    seen = []
    for run, one in zip(_runs(case), done, strict=True):
        reader = StderrReader(run.golden.events, run.terms.names)
        reader.feed(one.stderr)
        ending = ProcessEnding(1 if one.failed else 0)
        seen.append(Observation(ending, reader, {**one.outputs}, one.hand_back))
    return judge_attempt(case, seen, mode, lambda: True)
