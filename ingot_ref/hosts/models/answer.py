"""Assembles a model's reply, streamed or whole, and converts it to a value (Runtime 0.3 §3)."""

import re
from collections.abc import Callable

from ingot_ref.errors import Declined, FormatError, InvalidResponse, Truncated
from ingot_ref.hosts.models import server_table
from ingot_ref.hosts.models.exchange import ModelQuery, Part
from ingot_ref.hosts.models.server_table import THINK, Ending
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import NO_USAGE, Usage

_LONGEST_ANSWER = 2**24
"""The limit in characters, which is about fifty times what the output ceiling allows."""
_LONGEST_QUOTE = 500
_LONGEST_HELD = 1000
"""After this many characters of leading white space, stop looking for a reasoning tag."""
_SMALLEST_WINDOW = 256
_AT_LEAST_A_TOKEN = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+")
"""Matches a word, or two characters of Chinese or Japanese, which are written without spaces."""
_FENCED = re.compile(
    r"(```|~~~)[`~]*+[ \t]*+(?:json\w*+|[a-z]++(?=\r?\n))?(.*[^`~])\1[`~]*", re.DOTALL | re.I
)


def well_formed(text: str) -> str:
    """Join surrogate pairs that arrived as separate JSON escapes, and replace lone surrogates."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def quoted(text: str, keys: Redactor) -> str:
    """Return a server's text for use in a message: redacted, on one line and shortened."""
    return " ".join(keys.message(well_formed(text)).split())[:_LONGEST_QUOTE]


class IncomingAnswer:
    """Collects the text, usage and finish reason that one attempt has received so far."""

    def __init__(
        self,
        call: ModelQuery,
        keys: Redactor,
        on_delta: Callable[[str], None],
        warn: Callable[[str], None],
    ) -> None:
        self.call, self._keys, self._on_delta, self._warn = call, keys, on_delta, warn
        self.model, self.usage = call.model, NO_USAGE
        self.ending: Ending = "none"
        self.is_streamed = True
        self.parts = self.length = 0
        self._reason = self._explanation = self._half_character = self._may_be_key = ""
        self.asked = f"{call.system or ''}{call.message}"
        self._reasoning = _LeadingReasoning(self.asked)
        self._has_reasoning = False
        self._pieces: list[str] = []

    @property
    def has_streamed_text(self) -> bool:
        return self.is_streamed and self.length > 0

    @property
    def why(self) -> str:
        """The server's reason for ending the answer, ready for a message."""
        return quoted(": ".join(filter(None, [self._reason, self._explanation])), self._keys)

    def add(self, part: Part) -> None:
        """Take in one event, and pass on the new text that is not reasoning and is safe to show."""
        # [model.reported]
        self.model = self._keys.value(well_formed(part.model)) if part.model else self.model
        self.usage = Usage(
            max(self.usage.input_tokens, part.usage.input_tokens),
            max(self.usage.output_tokens, part.usage.output_tokens),
            max(self.usage.cache_read_tokens, part.usage.cache_read_tokens),
        )
        self._explanation += part.explanation
        # A refusal is followed by `stop`, which must not undo it.
        may_end = part.reason and self.ending in ("none", "finished")
        if may_end and (ending := _ending(part)) != "none":
            self.ending, self._reason = ending, part.reason
        self._has_reasoning |= part.has_reasoning
        self.parts += 1
        self.length += len(part.text)
        if self.length > _LONGEST_ANSWER:
            raise InvalidResponse(f"the answer is over {_LONGEST_ANSWER} characters long")
        text, self._half_character = self._half_character + part.text, ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._half_character = text[:-1], text[-1]
        text = self._reasoning.remove(well_formed(text))
        text, self._may_be_key = self._keys.split(self._redacted(self._may_be_key + text))
        self._keep(text)

    def value(self) -> Json:
        """Return the value of a finished answer, or raise the `ProviderError` that explains why
        not.
        """
        rest = self._may_be_key + self._reasoning.undecided + well_formed(self._half_character)
        self._keep(self._redacted(rest))
        if self.ending == "truncated":
            # Do not quote the ceiling, which depends on what other calls had spent or learnt.
            made = self.usage.output_tokens
            raise Truncated(f"the answer was cut off {f'after {made} tokens' if made else 'early'}")
        if self.ending == "declined":
            raise Declined(f"the model declined to answer: {self.why}")
        if self.ending != "finished":  # [model.partial]
            raise InvalidResponse(f"the model stopped before its answer was done: {self.why}")
        if self._reasoning.is_open:
            raise InvalidResponse("the model's reasoning never ends, so there is no answer")
        self._check_prompt_was_read()
        shown = "".join(self._pieces)
        text = self._after_unopened_reasoning(shown)
        if not text.strip() and (self._has_reasoning or self._reasoning.was_found or text != shown):
            raise InvalidResponse("the reply holds only reasoning, and no answer")
        if self.call.shape.is_prose:  # [model.prose]
            return text
        return self._redacted(self.call.shape.unwrap(_parse(text)))

    def _check_prompt_was_read(self) -> None:
        """Warn if the server counted suspiciously few input tokens.

        Ollama truncates long prompts.
        """
        counted = self.usage.input_tokens
        if not _SMALLEST_WINDOW <= counted < len(self.asked) // 2:
            return
        words = sum(1 for _ in _AT_LEAST_A_TOKEN.finditer(self.asked))
        if counted < words * 3 // 4:
            self._warn(
                f"`{self.model}` counted only {counted} tokens in a prompt of about {words} words, "
                "so its server has probably cut the prompt; raise the server's context length "
                "(for Ollama, OLLAMA_CONTEXT_LENGTH)"
            )

    def _redacted(self, value: Json) -> Json:
        return self._keys.result(value, f"the answer of `{self.model}`", self._warn)

    def _keep(self, text: str) -> None:
        if text:
            self._pieces.append(text)  # [model.streams]
            if self.is_streamed:
                self._on_delta(text)

    def _after_unopened_reasoning(self, text: str) -> str:
        """Remove reasoning that ends with `</think>` but has no opening tag.

        Some chat templates put the opening tag in the prompt, so the model sends only the closing
        one.
        """
        opening, closing = THINK
        may_quote_it = self.call.shape.is_prose or text.lstrip().startswith(tuple('{["`'))
        before, found, after = text.partition(f"{closing}\n" if may_quote_it else closing)
        is_reasoning = found and opening not in before and closing not in self.asked
        return after.lstrip("\r\n") if is_reasoning and not self._reasoning.was_found else text


class _LeadingReasoning:
    """Removes a leading block of reasoning from text that arrives in pieces."""

    def __init__(self, asked: str) -> None:
        # The other tags are ordinary words. A prompt that has one may want it in the answer.
        others = [pair for pair in server_table.OTHER_REASONING_MARKS if pair[0] not in asked]
        self._marks = [THINK, *others]
        self._closing = self._held = ""
        self._is_past = self.was_found = False

    @property
    def is_open(self) -> bool:
        return bool(self._closing)

    @property
    def undecided(self) -> str:
        return "" if self.is_open else self._held

    def remove(self, piece: str) -> str:
        """Return the part of `piece` that is known to belong to the answer."""
        if self._is_past:
            return piece
        self._held += piece
        while True:
            if self.is_open:
                _, found, after = self._held.partition(self._closing)
                if not found:
                    self._held = self._held[-len(self._closing) :]
                    return ""
                self._held, self._closing = after, ""
            start = self._held.lstrip()
            pair = next((pair for pair in self._marks if start.startswith(pair[0])), None)
            if pair is None:
                break
            self._held, self._closing, self.was_found = start[len(pair[0]) :], pair[1], True
        if self.was_found:
            self._held = start
        if len(self._held) < _LONGEST_HELD and any(o.startswith(start) for o, _ in self._marks):
            return ""
        text, self._held, self._is_past = self._held, "", True
        return text


def _ending(part: Part) -> Ending:  # [model.rare-endings]
    for pattern, ending in server_table.ENDINGS:
        if re.search(pattern, part.reason, re.IGNORECASE):
            return ending
    return "finished" if part.may_be_finished else "unusable"


def _parse(text: str) -> Json:
    text = text.strip().removeprefix("\ufeff")
    if not text:
        raise InvalidResponse("the answer is blank")
    if fenced := _FENCED.fullmatch(text):
        text = fenced[2]
    try:
        value = jsonio.parse(text.encode())
        jsonio.from_python([[[value]]])  # It must still be readable three levels into a cassette.
    except FormatError as error:
        raise InvalidResponse(f"the answer is {error}") from None
    return value
