"""What a test may compare with a snapshot, as a stream of events or as a set of artifacts."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias, cast

import msgspec

from ingot_conform.errors import CannotJudge
from ingot_conform.pytest_plugin import keys
from ingot_conform.suite.streams import fields_of, read_capture
from ingot_ref import Artifact, CollectingSink, Event, RunReport
from ingot_ref.interpreter.protocols import Request
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json

Artifacts: TypeAlias = dict[str, bytes]


class Replayed(msgspec.Struct, frozen=True):
    """What `ingot_replay` returns."""

    agent: str
    stream: bytes
    """The events, one on each line."""
    outputs: Artifacts
    """The bytes of each artifact, by the name of its file."""
    memory: dict[str, Json] | None
    """The persistent fields at the end. `None` if a backend does not say what they are."""
    failure: str | None
    left_over: str | None
    """The cassette's rows that were not played, in words."""
    requests: list[Request] = []
    """What the run asked of models, tools and people, in order, as the reference makes it."""

    @property
    def events(self) -> list[dict[str, Json]]:
        return [fields_of(line) for line in split(self.stream)]

    def __repr__(self) -> str:
        return f"<replay of {self.agent}>"


def joined(events: list[bytes]) -> bytes:
    return b"\n".join([*events, b""])


def split(stream: bytes) -> list[bytes]:
    return stream.split(b"\n")[:-1]


def read_subject(subject: object) -> list[bytes] | Artifacts:
    """Return the event lines or the artifacts of a value that a test compares with a snapshot."""
    found: list[bytes] | Artifacts
    if isinstance(subject, Artifact):
        subject = {subject.name: subject}
    if isinstance(subject, os.PathLike) and os.path.isdir(subject):
        subject = _folder(Path(subject))
    if isinstance(subject, Mapping):
        found = dict(_artifact(name, content) for name, content in subject.items())
        if not found:
            raise CannotJudge("there are no artifacts to snapshot")
        refuse_keys(*found.values())
    else:
        found = _events(subject)
        refuse_keys(joined(found))
    return found


def _folder(folder: Path) -> Artifacts:
    with files.naming(folder):
        paths = [path for path in folder.rglob("*") if path.is_file()]
        return {
            path.relative_to(folder).as_posix(): path.read_bytes()
            for path in paths
            if not path.name.startswith(".")
        }


def _artifact(name: object, content: object) -> tuple[str, bytes]:
    if isinstance(content, Artifact):
        return content.file_name, content.content
    if isinstance(name, str) and "." in name and isinstance(content, bytes | str):
        return name, _encoded(content)
    raise CannotJudge(
        "a mapping is taken as artifacts, so it must map file names to bytes or text, "
        f"and this one maps `{name}` to a {type(content).__name__}"
    )


def _events(subject: object) -> list[bytes]:
    if isinstance(subject, os.PathLike):
        source = os.fspath(subject)
        with files.naming(source), open(source, "rb") as file:
            events = read_capture(file)
    else:
        source, data = "the stream", _stream(subject)
        with files.naming(source):
            events = read_capture(io.BytesIO(data))
    if not events:
        advice = ""
        if isinstance(subject, bytes | str):
            advice = ". Give a file as a `pathlib.Path`, and an artifact as `{FILE_NAME: content}`"
        raise CannotJudge(f"{source} holds no events, so there is nothing to compare{advice}")
    return events


def _stream(subject: object) -> bytes:
    match subject:
        case Replayed():
            return subject.stream
        case CollectingSink():
            return subject.jsonl()
        case bytes() | bytearray() | str():
            return _encoded(subject)
        case [*items] if all(isinstance(item, Event | dict) for item in items):
            return jsonio.lines(cast(list[Event], items))
        case [*lines] if all(isinstance(line, bytes | str) for line in lines):
            return joined([_stream(line).removesuffix(b"\n") for line in lines])
        case RunReport():
            raise CannotJudge(
                "a RunReport holds no events. Run with `sink=CollectingSink()` and compare that "
                "sink, or compare `report.outputs` for the artifacts"
            )
    raise CannotJudge(
        f"this {type(subject).__name__} cannot be snapshotted. Give JSONL as bytes, text, lines or "
        "a path; a list of `ingot_ref.events`; a CollectingSink; the result of `ingot_replay`; "
        "or artifacts"
    )


def _encoded(text: bytes | bytearray | str) -> bytes:
    return text.encode(errors="surrogatepass") if isinstance(text, str) else bytes(text)


def refuse_keys(*contents: bytes) -> None:
    """Raise `CannotJudge` if any of `contents` holds an API key."""
    redactor = keys.redactor()
    for content in contents:
        text = content.decode(errors="replace")
        if redactor.value(text) != text:
            raise CannotJudge("this holds an API key from the environment, so it cannot be kept")
