"""`python -m corpus.compiler`: Ingot's compiler confirms which documents a compiler would write.

Each program of the corpus is written back as source and compiled. The result must be the same
program exactly when `oracle/language` has no objection to it.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from corpus.source import source_of
from ingot_conform.oracle import language
from ingot_conform.suite.case import Run
from ingot_conform.suite.selection import find_cases
from ingot_ref.document import ir
from ingot_ref.errors import IngotError
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

_LINKS = ("then", "else", "body")


def why_not_compiled(run: Run) -> str | None:
    """Return why Ingot's compiler does not write the documents of `run`, if it does not."""
    try:
        documents = language.well_formed_documents(run)
        source = source_of(documents)
    except IngotError as error:
        return f"no source stands for it: {error}"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "main.ing")
        path.write_bytes(source.encode())
        argv = ["ingot", "build", str(path), "--out-dir", folder]
        built = subprocess.run(argv, capture_output=True, encoding="utf-8", check=False)
        if built.returncode:
            return next(line for line in built.stderr.splitlines() if line.startswith("error"))
        for document in documents:
            ours = _essence(document)
            theirs = _essence(ir.load_ir(Path(folder, f"{document.agent.split('.')[-1]}.ir.json")))
            for key in {**ours, **theirs}:
                if jsonio.compact(ours.get(key)) != jsonio.compact(theirs.get(key)):
                    return f"it compiles to another `{key}`: {theirs.get(key)} {ours.get(key)}"
    return None


def _essence(document: ir.AgentIr) -> dict[str, Json]:
    """Return `document` less what another compiler may choose differently.

    That is the stamp, comments, spans, node ids, a gate's label, the names that it makes up for
    bindings, unused records, and `model_access` among the effects of a flow that asks no model.
    """
    fields: dict[str, Json] = jsonio.parse(jsonio.compact(document).replace(b'"$tmp', b'"_tmp'))
    fields["effects"] = [effect for effect in document.effects if effect != ir.MODEL_ACCESS]
    nodes = {node["id"]: node for node in fields.pop("nodes")}

    def region(node_id: str | None, collects: bool = False) -> Iterator[Json]:
        while node_id is not None:
            node = dict(nodes.pop(node_id, {"next": None, "kind": "in two regions"}))
            node_id = node.pop("next")
            for key in ("id", "sourceSpan", "label" if node["kind"] == "approval" else ""):
                node.pop(key, None)
            if collects and node_id is None and "binding" in node:
                node["binding"] = "collected"
            for key in node.keys() & _LINKS:
                node[key] = list(region(node[key], node["kind"] == "parallel"))
            yield node

    fields["entry"] = list(region(fields["entry"]))
    fields["out of the flow"] = list(nodes)
    return {key: fields[key] for key in fields if key not in ("irVersion", "doc", "types")}


def disagreements() -> Iterator[str]:
    """Yield each case on which `oracle/language` and Ingot's compiler disagree."""
    seen = set()
    for entry in find_cases(live=True):
        for run in entry.load().runs:
            if (program := (run.artifact, *run.agents.values())) in seen:
                continue
            seen.add(program)
            ours, theirs = language.objections(run), why_not_compiled(run)
            if ours and not theirs:
                yield f"{entry.name}: it compiles, although {ours[0].message}"
            elif theirs and not ours:
                yield f"{entry.name}: we have no objection, but {theirs}"


@click.command()
def main() -> None:
    """Check against `ingot build` which documents of the corpus a compiler would write."""
    if found := list(disagreements()):
        raise click.ClickException("\n".join(found))
    click.echo("Ingot's compiler agrees on every document")


if __name__ == "__main__":
    main(prog_name="python -m corpus.compiler")
