"""Parses a server's error reply: its message, its likely cause, and how long to wait."""

import json
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

from ingot_ref.hosts.models import server_table
from ingot_ref.hosts.models.server_table import Meaning
from ingot_ref.io.jsonio import Json

_LONGEST = 2**16
"""Only this many characters of an error are examined."""
_THOUSANDS_MARK = re.compile(r"(?<=\d),(?=\d{3}\b)")


class Refusal(Exception):
    """An error reply from a server. `message` and `words` are not redacted, and may hold a key."""

    may_be_from_proxy = False
    is_after_success = False
    """Whether the error came with a success status. If so, `status` is inferred from its body."""

    def __init__(self, status: int, body: str, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.headers = status, headers or {}
        try:
            parsed = json.loads(body)
            body = json.dumps(parsed, ensure_ascii=False)  # A key could hide behind escapes.
            self.message, self.is_json = _message_in(parsed) or body, True
        except (ValueError, RecursionError):
            self.message, self.is_json = body, False
        self.words = _THOUSANDS_MARK.sub("", self.message[:_LONGEST])
        self._text = f"{self.words}\n{body[:_LONGEST]}"

    @classmethod
    def within(cls, event: Json) -> "Refusal | None":
        """Return the error in an event or body that came with a success status, if there is one."""
        match event:
            case {"error": error} | {"choices": [{"error": error}, *_]} if error:
                pass
            case {"object": "error"} | {"type": "error"} | {"success": False}:
                error = event
            case {"code": int(code)} if code >= 400:
                error = event
            case {"base_resp": {"status_code": code}} if code:
                error = event = event["base_resp"]
            case _:
                return None
        refusal = cls(_status_of(error if type(error) is dict else event), json.dumps(event))
        refusal.is_after_success = True
        return refusal

    @property
    def calls_request_invalid(self) -> bool:
        return self.status in (400, 413, 422)

    def says(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self._text, re.IGNORECASE)

    def number(self, patterns: Iterable[str]) -> int | None:
        found = next(filter(None, map(self.says, patterns)), None)
        return int(found[1][:18]) if found else None

    def meaning(self, rows: Iterable[Meaning]) -> Meaning | None:
        # These statuses are never about the prompt, whatever the message says.
        may_be_about_prompt = self.status not in (401, 402, 404, 407, 429)
        possible = (row for row in rows if may_be_about_prompt or not row.error.absorbable)
        return next((row for row in possible if self.says(row.pattern)), None)

    @property
    def is_retryable(self) -> bool:
        if (told := self.headers.get("x-should-retry")) in ("true", "false"):
            return told == "true"
        return self.status >= 500 or self.status in server_table.RETRYABLE_STATUSES

    @property
    def wait(self) -> float | None:
        """The delay in seconds that the server asks for, in a header or in its message."""
        for header, unit in [("retry-after-ms", 0.001), ("retry-after", 1)]:
            if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value := self.headers.get(header, "")):
                return float(value) * unit
        with suppress(ValueError, OverflowError):
            if date := parsedate_tz(self.headers.get("retry-after", "")):
                return max(0, mktime_tz(date) - time.time())
        found = next(filter(None, map(self.says, server_table.SECONDS_TO_WAIT)), None)
        return float(found[1]) if found else None


def _status_of(error: dict[str, Json]) -> int:
    for field in ("code", "status", "status_code", "type", "error_type"):
        value = str(error.get(field)).lower()
        if re.fullmatch(r"[45][0-9][0-9]", value):
            return int(value)
        if value in server_table.STATUS_OF_ERROR_TYPE:
            return server_table.STATUS_OF_ERROR_TYPE[value]
    return 500


def _message_in(error: Json) -> str:
    """Return the message in a parsed error body, in any of the shapes that servers use."""
    match error:
        case str():
            return error
        case {"message": str(message), "metadata": {"raw": cause} | {"reasons": cause}}:
            return f"{message}: {_cause(cause)}"
        case {"error": inner} | {"choices": [{"error": inner}, *_]} | [{"error": inner}, *_]:
            beside = error.get("message") if type(error) is dict and type(inner) is str else None
            return ": ".join(filter(None, [_message_in(inner), _message_in(beside)]))
        case {"errors": [first, *_]}:
            return _message_in(first)
        case dict():
            fields = (error.get(name) for name in ("message", "detail", "msg", "status_msg"))
            return next((text for text in fields if type(text) is str), "")
    return ""


def _cause(raw: Json) -> str:
    """Return the message that a gateway passed on from the server behind it."""
    return Refusal(0, raw if type(raw) is str else json.dumps(raw)).message
