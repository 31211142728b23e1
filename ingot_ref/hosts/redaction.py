"""Keeps secrets out of a run (Runtime 0.1 §11).

A secret in an input stops the run. A secret in a result is replaced before the run sees it. So
nothing that the run writes can contain a secret, and a recording holds exactly the values that the
run saw.
"""

import json
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import quote

import msgspec

from ingot_ref.errors import FormatError, HostError, SecretInInput, ToolError
from ingot_ref.hosts import secrets
from ingot_ref.hosts.wrapper import Wrapper
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.protocols import Consultant, Request, ToolHost, ToolInvocation
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
}
"""The variables in which each built-in provider looks for its key, in order."""

_IN_A_URL = re.compile(
    r"(://[^/:@\s]{,200}:)[^/@\s]++(?=@)"
    r"|([?&][\w.-]{,40}?(?:key|token|secret|password|signature)=)[^&#\s\"'<>\[]++",
    re.IGNORECASE,
)
_SHORTEST = 4


def key_in(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _spellings(key: str) -> list[str]:
    """Return the forms in which a server or tool may repeat `key`: plain, in JSON and in a URL."""
    in_json = json.dumps(key)[1:-1]
    in_url = re.sub(r"[+/=:@ ]", lambda found: f"%{ord(found[0]):02X}", key)
    return [key, in_json, in_json.replace("/", r"\/"), in_url, quote(os.fsencode(key), safe="")]


def _as_in_environment(names: Iterable[str]) -> set[str]:
    """Return the names as `os.environ` spells them, which on Windows is in capitals."""
    return {name.upper() if os.name == "nt" else name for name in names}


class Redactor:  # [model.secrets]
    """Finds secrets in the environment, and removes them from messages and values.

    The variables of well-known vendors hold keys, and so do those named in `variables`. Those in
    `passed` are given to a tool server, and each may hold either a secret or a setting.
    """

    def __init__(self, variables: Iterable[str] = (), passed: Iterable[str] = ()) -> None:
        self._declared, self._passed = _as_in_environment(variables), _as_in_environment(passed)
        self._variable_of = {
            spelling: name
            for name in sorted(os.environ)
            for secret in self._secrets_of(name)
            if len(secret) >= _SHORTEST
            for spelling in _spellings(secret)
        }
        # Replace the longest secret first, because it may contain a shorter one.
        self._in_messages = sorted(self._variable_of, key=len, reverse=True)
        self._in_values = [key for key in self._in_messages if not secrets.is_ordinary_text(key)]

    def _secrets_of(self, variable: str) -> list[str]:
        value = key_in(variable)
        is_a_key = variable in self._declared or secrets.is_vendor_variable(variable)
        if is_a_key or (variable in self._passed and secrets.is_secret(variable, value)):
            return [value, *secrets.secrets_inside(value)]
        return secrets.secrets_inside(value) if variable in self._passed else []

    def is_key(self, variable: str) -> bool:
        """Return whether the variable holds a secret, or has one inside it."""
        return bool(self._secrets_of(variable))

    def environment(self) -> dict[str, str]:
        """Return this process's environment without the keys, for a child process."""
        return {name: value for name, value in os.environ.items() if not self.is_key(name)}

    def message(self, text: str) -> str:
        """Return `text` without any key, and without the password or secret parameters of a URL."""
        return _IN_A_URL.sub(r"\1\2[redacted]", self._replace(text, self._in_messages))

    def value(self, value: Json) -> Json:
        """Return a JSON value with every secret in its strings and keys redacted."""
        if not self._in_values:
            return value
        if type(value) is list:
            return [self.value(item) for item in value]
        if type(value) is dict:
            return {self.value(name): self.value(item) for name, item in value.items()}
        return self._replace(value, self._in_values) if type(value) is str else value

    def split(self, text: str) -> tuple[str, str]:
        """Split streamed text into a part that is safe to show and a tail that may begin a key."""
        cut = len(text)
        for key in self._in_values:
            tail = max(0, len(text) - len(key))
            for match in re.compile(re.escape(key[0])).finditer(text, tail, cut):
                if key.startswith(text[match.start() :]):
                    cut = match.start()
                    break
        return text[:cut], text[cut:]

    def variables_in(self, value: Json) -> list[str]:
        """Return the names of the variables whose secrets `value` holds."""
        texts = list(_texts_in(value)) if self._in_values else []
        found = (key for key in self._in_values if any(key in text for text in texts))
        return sorted({self._variable_of[key] for key in found})

    def result(self, value: Json, source: str, warn: Callable[[str], None]) -> Json:
        """Return `value` with its secrets redacted, and warn about each.

        `source` names its origin.
        """
        variables = self.variables_in(value)
        for name in variables:
            warn(f"{source} held the secret in {name}, so the run got `{_mark(name)}` instead")
        return self.value(value) if variables else value

    def check_inputs(self, inputs: Mapping[str, Json]) -> None:
        """Refuse an input that holds a secret. Redacting it would change what the run does."""
        for name, value in inputs.items():
            try:
                variables = self.variables_in(jsonio.from_python(value)) if self._in_values else []
            except FormatError:
                continue  # The run will reject this input with its own message.
            if variables:
                raise SecretInInput(name, variables[0])

    def guard(
        self, tools: ToolHost, options: RunOptions, warn: Callable[[str], None] = warnings.warn
    ) -> tuple[ToolHost, RunOptions]:
        """Check the inputs, and return the tools and consultant with their results redacted."""
        self.check_inputs(options.inputs)
        guard = _Guard(self, tools, options.consultant, warn)
        return guard, msgspec.structs.replace(options, consultant=guard)

    def _replace(self, text: str, keys: list[str]) -> str:
        for key in keys:
            text = text.replace(key, _mark(self._variable_of[key]))
        return text


def _mark(variable: str) -> str:
    return f"[redacted {variable}]"


def _texts_in(value: Json) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) is list:
        for item in value:
            yield from _texts_in(item)
    elif type(value) is dict:
        yield from _texts_in([*value, *value.values()])


class _Guard(Wrapper):
    """Redacts the results and errors of tools, and the answers of people."""

    def __init__(
        self, keys: Redactor, tools: ToolHost, consultant: Consultant, warn: Callable[[str], None]
    ) -> None:
        super().__init__(tools=tools, consultant=consultant)
        self._keys, self._warn = keys, warn

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        source = "a person's answer"
        if isinstance(request, ToolInvocation):
            source = f"the result of `{request.tool.name}`"
        try:
            return self._keys.result(forward(), source, self._warn)
        except HostError as error:
            if (message := self._keys.message(str(error))) == str(error):
                raise
            kind = ToolError if error.absorbable else HostError
        # Raised outside `except`, so that no traceback prints the unredacted error.
        raise kind(message)
