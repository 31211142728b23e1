"""Whether a request's JSON Schema says what Runtime 0.1 §6 demands, in any spelling."""

from urllib.parse import unquote

from ingot_conform.live.servers.dialects.common import at
from ingot_ref.io.jsonio import Json


def schema_fault(wanted: Json, sent: Json, dialect: str) -> tuple[str, str] | None:
    """Return the cause and the detail if the schema `sent` does not say what `wanted` does.

    In `wanted`, `{}` stands for a part that may be anything.
    """
    if wanted == "open":
        return None
    if wanted == "none":
        return None if sent is None else ("a request for prose or `json` carries a schema", "")
    if sent is None:
        return "a typed request carries no schema", ""
    # Gemini's older kind of schema has no way to forbid other properties.
    fault = _difference(wanted, sent, sent, "the root", may_be_open=dialect == "google")
    return ("a request's schema does not fit the type", fault) if fault else None


def _difference(wanted: Json, sent: Json, root: Json, place: str, may_be_open: bool) -> str | None:
    if not wanted:
        return None
    sent = _only(at(sent, "allOf")) or _only(at(sent, "anyOf")) or sent
    if type(reference := at(sent, "$ref")) is str:
        sent = at(root, *map(unquote, reference.split("/")[1:]))
    type_ = _only(at(sent, "type")) or at(sent, "type")
    if str(type_).lower() != wanted["type"] or at(sent, "nullable"):
        return f"{place} must have the type `{wanted['type']}`"
    if keyword := next((key for key in sent if _narrows(key, sent[key])), None):
        return f"{place} must not have `{keyword}`, which rules out values of the type"
    inner = {"items": (wanted["items"], at(sent, "items"))} if "items" in wanted else {}
    if "properties" in wanted:
        properties, required = at(sent, "properties") or {}, at(sent, "required") or []
        if type(properties) is not dict or properties.keys() != wanted["properties"].keys():
            return f"{place} must have just the properties {', '.join(wanted['properties'])}"
        for name in wanted["required"]:
            if type(required) is not list or name not in required:
                return f"{place} must require `{name}`"
        if type(required) is list and any(str(name) not in properties for name in required):
            return f"{place} must require no property that it lacks"
        is_closed = may_be_open or at(sent, "additionalProperties") is False
        if wanted.get("additionalProperties") is False and not is_closed:
            return f"{place} must have `additionalProperties: false`"
        inner = {name: (wanted["properties"][name], properties[name]) for name in properties}
    faults = (_difference(*pair, root, f"`{name}`", may_be_open) for name, pair in inner.items())
    return next(filter(None, faults), None)


def _only(options: Json) -> Json:
    """Return the only item of a one-item list, such as an `anyOf` with one option, or `None`."""
    return options[0] if type(options) is list and len(options) == 1 else None


def _narrows(keyword: str, value: Json) -> bool:
    """Return whether a keyword rules out values. Bounds as wide as a 32-bit integer's do not."""
    if keyword in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"):
        return type(value) in (int, float) and abs(value) < 2**31 - 1
    if keyword in ("minItems", "minLength", "uniqueItems"):
        return value not in (0, "0")
    return keyword in ("enum", "const", "pattern", "maxItems", "maxLength", "multipleOf")
