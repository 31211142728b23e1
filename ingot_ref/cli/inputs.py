"""Reading `--input name=value` by the type that the agent declares for `name`."""

import base64
import os
from collections.abc import Iterable

from ingot_ref import limits
from ingot_ref.document import types
from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import FormatError, InvalidInput
from ingot_ref.io import files, jsonio
from ingot_ref.io.jsonio import Json


def read_inputs(arguments: Iterable[str], ir: AgentIr) -> dict[str, Json]:
    """A value that is not of its type is passed on, for the run to refuse in its own words."""
    known = types.Types(ir.types)
    inputs = {}
    for position, argument in enumerate(arguments, 1):
        name, equals, text = argument.partition("=")
        if not equals:
            raise FormatError(f"--input number {position} has no `=`; write NAME=VALUE")
        name = name.strip()
        inputs[name] = _read(name, text, ir.inputs.get(name, "string"), known)
    return inputs


def _read(name: str, text: str, type_text: str, known: types.Types) -> Json:
    type_ = types.parse_type(type_text)
    members = set(type_.members if isinstance(type_, types.UnionType) else [type_]) - {types.NULL}
    source = ""
    if text.startswith("@@"):
        text = text[1:]
    elif text.startswith("@"):
        path = os.path.expanduser(text[1:])  # A shell leaves a tilde after `=@` alone.
        if members == {"bytes"}:
            return _base64_of(path)
        if members == {"file"}:
            with files.naming(path):
                os.stat(path)
            return {"path": path}
        source, text = f"{path}: ", files.read_text(path).decode().replace("\r\n", "\n")

    looks_like_json = text.lstrip().startswith(("{", "[", '"'))
    plain: Json = {"path": text} if "file" in members and not looks_like_json else text
    takes_plain = known.mismatch(plain, type_text) is None
    try:
        value = jsonio.parse(text.encode(errors="surrogatepass"))
    except FormatError as error:
        if takes_plain and not (type_ == "json" and looks_like_json):
            return plain
        raise InvalidInput(
            f"the input `{name}` is a `{type_text}`, so write it as JSON; {source}this is {error}"
        ) from None
    # Quotes are part of a string, and so is `42`, unless the type also takes numbers.
    is_plain = type_ != "json" and (type(value) is str or known.mismatch(value, type_text))
    return plain if takes_plain and is_plain else value


def _base64_of(path: str) -> str:
    with files.naming(path), open(path, "rb") as file:
        data = file.read(limits.VALUE_SIZE + 1)
        if len(data) > limits.VALUE_SIZE:
            raise FormatError(f"larger than the limit of {limits.VALUE_SIZE >> 20} MiB")
    return base64.b64encode(data).decode()
