"""Keeping API keys out of a run (Runtime 0.1 §11).

A key is replaced where it would enter, so nothing that the run writes can hold one, and a
recording has the very values that the run saw.
"""

import json
import os
import re
from collections.abc import Callable, Iterable

import msgspec

from ingot_ref.errors import FormatError, HostError, ToolError
from ingot_ref.hosts.wrapper import Wrapper
from ingot_ref.interpreter import RunOptions
from ingot_ref.interpreter.protocols import Consultant, Request, ToolHost
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
}
"""Where each built-in provider looks for its key, in order."""

_WELL_KNOWN = re.compile(
    r"(ANTHROPIC|OPENAI|AZURE_OPENAI|GEMINI|GOOGLE|GOOGLE_GENERATIVE_AI|CEREBRAS|COHERE|CO|DEEPSEEK"
    r"|FIREWORKS|GROQ|MISTRAL|OPENROUTER|PERPLEXITY|TOGETHER|XAI)_(API_KEY|ADMIN_KEY|AUTH_TOKEN)"
    r"|HF_TOKEN|AWS_BEARER_TOKEN_BEDROCK",
    re.IGNORECASE,
)
_IN_A_URL = re.compile(
    r"(://[^/:@\s]{,200}:)[^/@\s]++(?=@)"
    r"|([?&][\w.-]{,40}?(?:key|token|secret|password|signature)=)[^&#\s\"'<>\[]++",
    re.IGNORECASE,
)
_SHORTEST = 4
# Local servers are given stand-ins such as `ollama`, and an answer may well use that word.
_ORDINARY_TEXT = re.compile(
    r"[A-Za-z][a-z]{,6}|[A-Z]{,7}|[0-9]{,5}|(?i:anything|something|whatever|placeholder|password"
    r"|required|localhost|llamafile|llama[.-]?cpp|lm-?studio|not-?needed|no-key|api-key)"
)


def key_in(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _spellings(key: str) -> list[str]:
    """As it is, and as it stands in JSON or a URL that a server or a tool repeats."""
    in_json = json.dumps(key)[1:-1]
    in_url = re.sub(r"[+/=:@ ]", lambda found: f"%{ord(found[0]):02X}", key)
    return [key, in_json, in_json.replace("/", r"\/"), in_url]


class Redactor:  # [model.secrets]
    """The one list of keys: those of well-known vendors, and those in any other `variables`."""

    def __init__(self, variables: Iterable[str] = ()) -> None:
        # Windows keeps the names of variables in capitals.
        self._declared = {name.upper() if os.name == "nt" else name for name in variables}
        names = sorted(filter(self.is_key, os.environ))
        self._marks = {
            spelling: f"[redacted {name}]"
            for name in names
            if len(key_in(name)) >= _SHORTEST
            for spelling in _spellings(key_in(name))
        }
        self._in_messages = sorted(self._marks, key=len, reverse=True)  # One may hold another.
        self._in_values = [key for key in self._in_messages if not _ORDINARY_TEXT.fullmatch(key)]

    def is_key(self, variable: str) -> bool:
        return variable in self._declared or bool(_WELL_KNOWN.fullmatch(variable))

    def environment(self) -> dict[str, str]:
        """Ours, for a child process: without any key."""
        return {name: value for name, value in os.environ.items() if not self.is_key(name)}

    def message(self, text: str) -> str:
        """Errors often repeat a URL, so its password and its secret parameters go too."""
        return _IN_A_URL.sub(r"\1\2[redacted]", self._replace(text, self._in_messages))

    def value(self, value: Json) -> Json:
        if not self._in_values:
            return value
        if type(value) is list:
            return [self.value(item) for item in value]
        if type(value) is dict:
            return {self.value(name): self.value(item) for name, item in value.items()}
        return self._replace(value, self._in_values) if type(value) is str else value

    def split(self, text: str) -> tuple[str, str]:
        """Of text that is still arriving: what can be shown, and an end that may begin a key."""
        text = self.value(text)
        cut = len(text)
        for key in self._in_values:
            tail = max(0, len(text) - len(key))
            for match in re.compile(re.escape(key[0])).finditer(text, tail, cut):
                if key.startswith(text[match.start() :]):
                    cut = match.start()
                    break
        return text[:cut], text[cut:]

    def guard(self, tools: ToolHost, options: RunOptions) -> tuple[ToolHost, RunOptions]:
        """The same tools, inputs and consultant, with keys taken out of what they give."""
        guard = _Guard(self, tools, options.consultant)
        inputs = {name: self._input(value) for name, value in options.inputs.items()}
        return guard, msgspec.structs.replace(options, inputs=inputs, consultant=guard)

    def _input(self, value: Json) -> Json:
        try:
            return self.value(jsonio.from_python(value)) if self._in_values else value
        except FormatError:
            return value  # The run refuses it, by name.

    def _replace(self, text: str, keys: list[str]) -> str:
        for key in keys:
            text = text.replace(key, self._marks[key])
        return text


class _Guard(Wrapper):
    def __init__(self, keys: Redactor, tools: ToolHost, consultant: Consultant) -> None:
        super().__init__(tools=tools, consultant=consultant)
        self._keys = keys

    def serve(self, request: Request, forward: Callable[[], Json]) -> Json:
        try:
            return self._keys.value(forward())
        except HostError as error:
            if (message := self._keys.message(str(error))) == str(error):
                raise
            kind = ToolError if error.absorbable else HostError
        raise kind(message)  # With no cause, since a traceback would print that too.
