"""Reading `--input name=value` by the type that the agent declares for `name`."""

import base64
import codecs
import os
from collections.abc import Iterable, Mapping

from ingot_ref import limits
from ingot_ref.document import types
from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import FormatError, InvalidInput
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json


def read_inputs(
    arguments: Iterable[str], ir: AgentIr, recorded: Mapping[str, Json] | None = None
) -> dict[str, Json]:
    """Return the values of the `--input` arguments, by name.

    A value of the wrong type is returned as it is, and the run then refuses it. `recorded` holds
    the inputs of the cassette that is being replayed.
    """
    known = types.Types(ir.types)
    inputs = {}
    for position, argument in enumerate(arguments, 1):
        name, equals, text = argument.partition("=")
        if not equals:
            raise FormatError(f"--input number {position} has no `=`; write NAME=VALUE")
        name, text = name.strip(), text.strip()
        declared = _Declared(name, ir.inputs.get(name, "string"), known)
        if text.startswith("@") and not text.startswith("@@"):
            path = os.path.expanduser(text[1:])  # A shell leaves a tilde after `=@` alone.
            inputs[name] = declared.from_file(path, (recorded or {}).get(name))
        else:
            inputs[name] = declared.as_typed(text.removeprefix("@"))
    return inputs


class _Declared:
    """Reads a value for one input, by the type that the agent declares for it."""

    def __init__(self, name: str, type_text: str, known: types.Types) -> None:
        self._name, self._type_text, self._known = name, type_text, known
        type_ = types.parse_type(type_text)
        members = type_.members if isinstance(type_, types.UnionType) else [type_]
        self._members = set(members) - {types.NULL}

    def as_typed(self, text: str) -> Json:
        """Return `text` parsed as JSON if that fits the type, and otherwise as a string."""
        looks_like_json = text.startswith(("{", "[", '"'))
        plain: Json = {"path": text} if "file" in self._members and not looks_like_json else text
        try:
            value = jsonio.parse(text.encode(errors="surrogatepass"))
        except FormatError as error:
            if self._takes(plain) and not ("json" in self._members and looks_like_json):
                return plain
            raise self._not_json(f"this is {error}") from None
        return plain if self._takes(plain) and not self._takes(value) else value

    def from_file(self, path: str, recorded: Json) -> Json:
        """Return the value of `NAME=@path`. `recorded` is the cassette's value for it, if any."""
        if self._members == {"file"}:
            with files.naming(path):
                os.stat(path)
            return {"path": path}
        data = files.read_bytes(path)
        if self._members == {"bytes"}:
            if len(data) > limits.INPUT_BYTES:
                raise FormatError(
                    f"{path}: larger than the limit of {limits.INPUT_BYTES >> 20} MiB"
                )
            value: Json = base64.b64encode(data).decode()
        else:
            with files.naming(path):
                value = self._from_text(data.decode(), path)
        # `ingot run` records every file as its text, and a checkout may change its line endings.
        is_recorded = type(recorded) is str and _clean(recorded.encode()) == _clean(data)
        return recorded if is_recorded and self._takes(recorded) else value

    def _from_text(self, text: str, path: str) -> Json:
        takes_text = "json" not in self._members and self._takes(text)
        try:
            value = jsonio.parse(text.removeprefix("\ufeff").encode())
        except FormatError as error:
            if takes_text:
                return text
            raise self._not_json(f"{path} is {error}") from None
        return text if takes_text and (type(value) is str or not self._takes(value)) else value

    def _takes(self, value: Json) -> bool:
        return self._known.mismatch(value, self._type_text) is None

    def _not_json(self, why: str) -> InvalidInput:
        return InvalidInput(
            f"the input `{self._name}` is a `{self._type_text}`, so write it as JSON; {why}"
        )


def _clean(data: bytes) -> bytes:
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
