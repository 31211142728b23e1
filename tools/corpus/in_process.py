"""The reference as a backend in this process, where it can be traced, mutated or seeded."""

import importlib
import io
import sys
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import IO

from corpus import ROOT, semantics
from ingot_conform.backend import Backend, panics
from ingot_conform.backend.observation import Observation
from ingot_conform.backend.process import ProcessEnding
from ingot_conform.backend.stderr import StderrReader
from ingot_conform.oracle import reference
from ingot_conform.suite.case import Run
from ingot_ref.formats.contract import EXTENSIONS, HandBack
from ingot_ref.io import jsonio


class Copy(Backend):
    """The adapter of a second import of `ingot_ref`. The runner goes on using the first.

    All that the copy does, its import included, is done inside `around()`. So a case never gets
    the credit for a line that only the runner reaches, or for a mutant that breaks the runner.
    """

    def __init__(self, around: Callable[[], AbstractContextManager[object]] = nullcontext) -> None:
        super().__init__()
        self.extensions, self.can_run = frozenset(EXTENSIONS), True  # A probe is not a case.
        self._around = around
        self._first = _imported()
        for name in self._first:
            del sys.modules[name]
        try:
            with around():
                self._serve = importlib.import_module("ingot_ref.adapter").serve
                for path in semantics.FILES:  # One imported later would not be the copy's own.
                    parts = path.relative_to(ROOT).with_suffix("").parts
                    importlib.import_module(".".join(parts).removesuffix(".__init__"))
            self._second = _imported()
        finally:
            sys.modules.update(self._first)

    def answer(
        self,
        request: str,
        reader: StderrReader,
        excess: Callable[[], str | None],
        stdout: IO[bytes] | None = None,
    ) -> ProcessEnding:
        stderr = io.BytesIO()
        sys.modules.update(self._second)  # msgspec looks up quoted annotations there.
        try:
            with self._around():
                code = self._serve(request, stderr)
        except Exception:
            code = 1
            stderr.write(traceback.format_exc().encode())
        finally:
            sys.modules.update(self._first)
        reader.feed(stderr.getvalue())
        return ProcessEnding(code, panic=panics.find(reader.final_text) if code == 1 else None)

    def clear_caches(self) -> None:
        for module in self._second.values():
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


def _imported() -> dict[str, ModuleType]:
    return {n: module for n, module in sys.modules.items() if n.partition(".")[0] == "ingot_ref"}


def observed(run: Run, played: reference.Played) -> Observation:
    """What the runner would see of a backend that did as `played` with `run`."""
    done = played.run.golden
    reader = StderrReader(run.golden.events, run.terms.names)
    said = [f"error: {played.error}".encode()] if played.error else []
    unpriced = [f"no price for {model}: {why}".encode() for model, why in played.unpriced.items()]
    reader.feed(b"".join(line + b"\n" for line in [*done.events, *unpriced, *said]))
    hand_back = jsonio.document(HandBack(done.memory or {}, list(played.run.terms.unpriced)))
    return Observation(ProcessEnding(len(said)), reader, {**done.outputs}, hand_back)
