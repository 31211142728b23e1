"""Tracks what a model does not support, and adapts each call to that."""

import re
from collections.abc import Iterator
from typing import TypeAlias, get_args

import msgspec
from msgspec.structs import replace

from ingot_ref.hosts.models import server_table as table
from ingot_ref.hosts.models.exchange import Effort, Feature, ModelQuery
from ingot_ref.hosts.models.http.refusals import Refusal
from ingot_ref.interpreter.budgets import WHOLE_BODY_CEILING

_EFFORTS: tuple[Effort, ...] = get_args(Effort)
_MARGIN = 64
"""A margin in tokens for later prompts, and the lowest ceiling that halving may reach."""


class Restrictions(msgspec.Struct, frozen=True):
    """What one model is known to refuse, from `server_table` or from its earlier errors."""

    without: frozenset[Feature] = frozenset()
    refused_schemas: frozenset[str] = frozenset()
    """The response types whose schemas the server refused."""
    ceiling: int | None = None
    window: int | None = None
    """The context window: the most tokens in a prompt and its answer together."""
    added_tokens: int = 0
    """How many more tokens the server counts in a prompt than we estimate."""

    @classmethod
    def known_of(cls, kind: str, host: str, model: str, window: int | None) -> "Restrictions":
        server = f"{kind} {host} {model}".lower()
        rows = [features for pattern, features in table.LACKS if re.search(pattern, server)]
        return cls(frozenset[Feature]().union(*rows), window=window or None)

    def __or__(self, other: "Restrictions") -> "Restrictions":
        return Restrictions(
            self.without | other.without,
            self.refused_schemas | other.refused_schemas,
            min(filter(None, [self.ceiling, other.ceiling]), default=None),
            min(filter(None, [self.window, other.window]), default=None),
            max(self.added_tokens, other.added_tokens),
        )

    def fit(self, call: ModelQuery, room: int | None = None) -> ModelQuery:
        """Return `call` adapted to these restrictions.

        `room` is the number of output tokens that the server said are left after this prompt.
        """
        without = self.without
        if call.shape.type_text in self.refused_schemas:
            without |= {"schema"}
        if self.window and room is None:
            # The estimate is high, so a long prompt still asks for a quarter of the window.
            room = max(self.window - _prompt_tokens(call) - self.added_tokens, self.window // 4, 1)
        whole_body = WHOLE_BODY_CEILING if "stream" in without else None
        ceiling = min(filter(None, [call.max_tokens, self.ceiling, room, whole_body]))
        return replace(call, max_tokens=ceiling, effort=self._nearest(call.effort), without=without)

    def _nearest(self, effort: str | None) -> str | None:
        if effort not in _EFFORTS:
            return effort
        wanted = _EFFORTS.index(effort)
        ranks = [rank for rank, level in enumerate(_EFFORTS) if level not in self.without]
        return _EFFORTS[min(ranks, key=lambda r: (abs(r - wanted), -r))] if ranks else None


def lacking(*features: Feature) -> Restrictions:
    return Restrictions(frozenset(features))


Lowered: TypeAlias = tuple[Restrictions, int | None]
"""The limits that a refusal states, and the output tokens that they leave this call, if known."""


def lower_ceiling(refusal: Refusal, call: ModelQuery) -> Lowered | None:
    """Return the lower token limits that `refusal` implies, or `None` if it implies none."""
    window = refusal.number(table.WINDOW)
    ceiling = refusal.number(table.AFFORDABLE_TOKENS) or _stated_ceiling(refusal)
    if not window and not ceiling:
        number = _likeliest_limit(refusal, call)
        window, ceiling = (
            (number, None) if refusal.says(table.SHARED_WITH_PROMPT) else (None, number)
        )
    if ceiling and ceiling < min(call.max_tokens, window or call.max_tokens):
        return Restrictions(ceiling=ceiling, window=window), None
    return _within_window(refusal, call, window) if window else None


def _within_window(refusal: Refusal, call: ModelQuery, window: int) -> Lowered | None:
    prompt = refusal.number(table.PROMPT_TOKENS)
    if (total := refusal.number(table.TOTAL_TOKENS)) and total > call.max_tokens:
        prompt = total - call.max_tokens
    if prompt is not None and prompt >= window:
        return None
    if prompt is not None and window - prompt < call.max_tokens:
        room = window - prompt
    elif Restrictions(window=window).fit(call).max_tokens < call.max_tokens:
        return Restrictions(window=window), None
    elif (room := call.max_tokens // 2) < _MARGIN:
        return None
    added = window - room + _MARGIN - _prompt_tokens(call)
    return Restrictions(window=window, added_tokens=min(max(0, added), window // 2)), room


def _stated_ceiling(refusal: Refusal) -> int | None:
    if refusal.status == 429 or not refusal.says(table.CEILING):
        return None
    first_refused = refusal.number(table.FIRST_CEILING_REFUSED)
    return first_refused - 1 if first_refused else refusal.number(table.HIGHEST_CEILING)


def _likeliest_limit(refusal: Refusal, call: ModelQuery) -> int | None:
    """Guess the token limit from an error whose wording we do not know.

    The guess is the largest number below our ceiling that is not a status or part of a name.
    """
    if not (refusal.calls_request_invalid and _calls_ceiling_too_high(refusal)):
        return None
    numbers = re.findall(r"(?<![\w./-])[0-9]{4,6}(?![\w/]|-\d)", refusal.words)
    return max((n for n in map(int, numbers) if n < call.max_tokens), default=None)


def _calls_ceiling_too_high(refusal: Refusal) -> bool:
    return bool(refusal.says(table.CEILING) and refusal.says(table.TOO_HIGH))


def other_ways(refusal: Refusal, call: ModelQuery) -> Iterator[Restrictions]:
    """Yield restrictions that might avoid `refusal`, in the order that it mentions the features."""
    is_unsupported = refusal.says(table.UNSUPPORTED) and not _calls_ceiling_too_high(refusal)
    may_be_unsupported = refusal.status in (403, 404, 405, 406, 415, 500, 501)
    if not (refusal.calls_request_invalid or (is_unsupported and may_be_unsupported)):
        return
    rows = table.NAMED + table.NAMED_AS_UNSUPPORTED if is_unsupported else table.NAMED
    named = [(found.start(), row) for row in rows if (found := refusal.says(row[0]))]
    for _, (_, feature) in sorted(named, key=lambda pair: pair[0]):
        if feature == "schema" and refusal.says(table.THIS_SCHEMA):
            yield Restrictions(refused_schemas=frozenset([call.shape.type_text]))
        if feature == "effort" and not refusal.says(table.UNKNOWN_FIELD):
            yield from _other_efforts(refusal, call)
        yield lacking(feature)


def _other_efforts(refusal: Refusal, call: ModelQuery) -> Iterator[Restrictions]:
    named = {level for level in _EFFORTS if refusal.says(rf"(?<![\w-]){level}(?![\w-])")}
    if offered := {level for level in named if level != call.effort}:
        yield lacking(*(level for level in _EFFORTS if level not in offered))
    if named and call.effort in _EFFORTS:
        yield lacking(call.effort)


def _prompt_tokens(call: ModelQuery) -> int:
    """Return a high estimate of the prompt's tokens, including those of a chat template."""
    return len("".join(call.texts(sends_schema=False)).encode()) // 3 + 128
