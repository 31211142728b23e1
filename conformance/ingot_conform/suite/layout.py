"""Reads and writes a case as a folder. docs/suites.md describes the files."""

import os
from collections.abc import Mapping

import msgspec

from ingot_conform.errors import CannotJudge
from ingot_conform.suite import streams
from ingot_conform.suite.case import LAST_EVENT, Case, Golden, Manifest, Run, Terms
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json

MANIFEST = "case.toml"
MANIFEST_EXTRA = "case.extra.toml"
"""The file in an export that holds the keys that Ingot's runner would reject in `case.toml`."""

ARTIFACT = "agent.ir.json"
SCRIPT = "script.json"
"""The servers' script. Only a live case has this file, once for each of its runs."""

_IGNORED_FILES = (".DS_Store", "Thumbs.db", ".gitkeep")


def read_manifest(folder: str) -> Manifest:
    path, extra = os.path.join(folder, MANIFEST), os.path.join(folder, MANIFEST_EXTRA)
    keys = files.read_toml(path, dict[str, Json])
    if os.path.exists(extra):
        keys |= files.read_toml(extra, dict[str, Json])
    with files.naming(path):
        return jsonio.convert(keys, Manifest)


def read_case(name: str, folder: str, manifest: Manifest, *, goldens: bool = True) -> Case:
    """Read the case in `folder`. Without `goldens`, its expected results are left empty."""
    runs: list[Run] = []
    for number, terms in enumerate((manifest, *manifest.then)):
        if terms.resume and not any(run.terms.outcome == "stopped" for run in runs):
            raise CannotJudge(f"{folder}/{MANIFEST}: a run resumes, but none before it stops")
        path = os.path.join(folder, run_prefix(number))
        runs.append(_read_run(path, terms, runs[0] if runs else None, goldens))
    return Case(name, manifest, runs)


def run_prefix(number: int) -> str:
    return f"then-{number}/" if number else ""


def _read_run(folder: str, terms: Terms, first: Run | None, goldens: bool) -> Run:
    """Read one run's folder. A later run without its own IR uses that of the first run."""
    with files.naming(folder):
        present = os.listdir(folder)
    inherits = first is not None and ARTIFACT not in present
    return Run(
        terms=terms,
        artifact=first.artifact if first and inherits else files.read_text(folder + ARTIFACT),
        cassette=files.read_text(folder + terms.cassette),
        inputs=_read_object(folder + "inputs.json"),
        agents=first.agents if first and inherits else _read_agents(folder, present),
        memory=_read_object(folder + "memory.json") if "memory.json" in present else None,
        script=files.read_text(folder + SCRIPT) if SCRIPT in present else None,
        golden=read_golden(folder, terms) if goldens else _blank_golden(folder),
    )


def _read_agents(folder: str, present: list[str]) -> dict[str, bytes]:
    names = _file_names(folder + "agents") if "agents" in present else []
    return {name: files.read_text(f"{folder}agents/{name}") for name in names}


def _read_object(path: str) -> bytes:
    data = files.read_text(path)
    with files.naming(path):
        jsonio.decode(data, dict[str, Json])
    return data


def _blank_golden(folder: str) -> Golden:
    """Return an empty golden with the same parts, so that a broken one can be blessed again."""
    return Golden(memory={} if os.path.exists(folder + "expected/memory.json") else None)


def read_golden(folder: str, terms: Terms) -> Golden:
    """Read the `expected` folder of a run, and check that it ends as `terms` require."""
    folder += "expected/"
    has_memory = os.path.exists(folder + "memory.json")
    events = streams.read_golden(folder + "events.jsonl")
    ending = LAST_EVENT.get(terms.outcome)
    if ending and (not events or streams.fields_of(events[-1])["event"] != ending):
        raise CannotJudge(
            f"{folder}events.jsonl: the outcome is `{terms.outcome}`, "
            f"so the last event must be `{ending}`"
        )
    outputs = {}
    if os.path.exists(folder + "outputs"):
        for name in _file_names(folder + "outputs"):
            path = f"{folder}outputs/{name}"
            with files.naming(path), open(path, "rb", buffering=0) as file:
                outputs[name] = file.readall()
    memory = files.read_json(folder + "memory.json", dict[str, Json]) if has_memory else None
    return Golden(events, outputs, memory)


def _file_names(folder: str) -> list[str]:
    with files.naming(folder):
        return sorted(name for name in os.listdir(folder) if name not in _IGNORED_FILES)


def case_files(case: Case) -> dict[str, bytes]:
    """Return the contents of every file of `case`, by its path within the case's folder."""
    keys = msgspec.to_builtins(case.manifest)
    contents = {MANIFEST: toml({"what": keys.pop("what"), **keys})}
    first = case.runs[0]
    for number, run in enumerate(case.runs):
        own = {"inputs.json": run.inputs, run.terms.cassette: run.cassette}
        if run is first or (run.artifact, run.agents) != (first.artifact, first.agents):
            own[ARTIFACT] = run.artifact
            own |= {f"agents/{name}": data for name, data in run.agents.items()}
        if run.memory is not None:
            own["memory.json"] = run.memory
        if run.script is not None:
            own[SCRIPT] = run.script
        own |= golden_files(run.golden)
        contents |= {run_prefix(number) + path: data for path, data in own.items()}
    return contents


def golden_files(golden: Golden) -> dict[str, bytes]:
    contents = {"expected/events.jsonl": b"".join(line + b"\n" for line in golden.events)}
    contents |= {f"expected/outputs/{name}": data for name, data in golden.outputs.items()}
    if golden.memory is not None:
        contents["expected/memory.json"] = jsonio.pretty(golden.memory) + b"\n"
    return contents


def replace_golden(folder: str, golden: Golden) -> None:
    write_files(folder, golden_files(golden))
    outputs = folder + "expected/outputs/"
    with files.naming(outputs):
        for name in set(_file_names(outputs) if os.path.isdir(outputs) else ()) - {*golden.outputs}:
            os.unlink(outputs + name)


def toml(keys: Mapping[str, Json]) -> bytes:
    import tomlkit  # Only authoring writes TOML.

    return tomlkit.dumps(keys).encode()


def write_files(folder: files.PathLike, contents: Mapping[str, bytes]) -> None:
    for path, data in contents.items():
        files.write_atomically(os.path.normpath(os.path.join(folder, path)), data)
