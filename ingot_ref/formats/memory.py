"""The file that keeps an agent's persistent memory between runs (Runtime 0.5 §3)."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from ingot_ref.document.ir import AgentIr
from ingot_ref.document.types import Types
from ingot_ref.errors import FormatError
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json, Structure


class MemoryStore(Structure, frozen=True, forbid_unknown_fields=True):
    """An agent's persistent fields, with the types that they were declared with."""

    ingot_snapshot: Literal["0.1"]
    kind: Literal["memory"]
    agent: str
    shape: dict[str, str]
    fields: dict[str, Json]


class Memory:
    """An agent's memory store, checked against its declarations. `open_memory` also locks it."""

    def __init__(self, path: files.PathLike, ir: AgentIr, migrate: bool) -> None:
        self._path, self._agent = os.path.abspath(path), ir.agent  # A tool may change folder.
        self._shape = {name: field.type for name, field in ir.persistent.items()}
        self.fields: dict[str, Json] = {}
        """For `RunOptions.memory`."""
        self.dropped: dict[str, str] = {}
        """Each stored field that migration left behind, and why."""
        if not os.path.exists(path):
            return

        store = files.read_json(path, MemoryStore)
        mismatches = self._mismatches(store, Types(ir.types))
        if mismatches and not migrate:
            faults = "; ".join(f"`{name}` {why}" for name, why in mismatches.items())
            raise FormatError(
                f"{path}: this memory store no longer fits `{ir.agent}`: {faults}. Pass "
                "--migrate-memory to keep the fields that still fit, or --no-memory to ignore it"
            )
        self.fields = {
            name: value for name, value in store.fields.items() if name not in mismatches
        }
        self.dropped = {name: why for name, why in mismatches.items() if name in store.fields}

    def save(self, fields: Mapping[str, Json]) -> None:
        """Replace the store with `RunReport.memory`."""
        files.write_atomically(self._path, self.document(fields))

    def document(self, fields: Mapping[str, Json]) -> bytes:
        return jsonio.document(MemoryStore("0.1", "memory", self._agent, self._shape, dict(fields)))

    def _mismatches(self, store: MemoryStore, types: Types) -> dict[str, str]:
        """Return each field that differs between the store and the agent, and how."""
        mismatches = {}
        for name in sorted({*self._shape, *store.shape, *store.fields}):
            declared, stored = self._shape.get(name), store.shape.get(name)
            if declared is None:
                mismatches[name] = "is no longer declared"
            elif stored is None:
                mismatches[name] = "is new"
            elif stored != declared:
                mismatches[name] = f"was `{stored}` and is now `{declared}`"
            elif name in store.fields and (fault := types.mismatch(store.fields[name], declared)):
                mismatches[name] = f"holds a value of another type: {fault}"
        return mismatches


@contextmanager
def open_memory(
    path: files.PathLike,
    ir: AgentIr,
    *,
    migrate: bool = False,
    on_wait: Callable[[], object] = lambda: None,
) -> Iterator[Memory]:
    """Lock the store and read it. `on_wait` is called if another run has it.

    The lock lasts the whole run, because a run writes back every field from what it read.
    """
    from filelock import FileLock, Timeout  # Slow to import, and most agents keep no memory.

    lock = FileLock(f"{os.path.realpath(path)}.lock")
    with files.naming(path):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            lock.acquire()
    try:
        yield Memory(path, ir, migrate)
    finally:
        lock.release()
