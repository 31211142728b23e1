"""Removes null arguments that a tool's `inputSchema` would reject.

A value of Ingot's type `T?` may be absent or null (Language 0.2 §6), but many servers accept only
an absent field.
"""

from ingot_ref.io.jsonio import Json

_MOST_REFERENCES = 8


def without_refused_nulls(value: Json, schema: Json, root: Json) -> Json:
    """Return `value` without each null field that is optional and cannot be null in `schema`."""
    wanted = "array" if type(value) is list else "object"
    fitting = [form for form in _forms(schema, root) if wanted in _type_names(form, wanted)]
    if type(value) not in (list, dict) or len(fitting) != 1:
        return value
    [form] = fitting
    if type(value) is list:
        return [without_refused_nulls(item, form.get("items"), root) for item in value]
    properties, required = form.get("properties"), form.get("required")
    if type(properties) is not dict:
        return value
    kept = {}
    for name, item in value.items():
        is_required = type(required) is list and name in required
        if item is not None or is_required or _takes_null(properties.get(name), root):
            kept[name] = without_refused_nulls(item, properties.get(name), root)
    return kept


def _takes_null(schema: Json, root: Json) -> bool:
    for form in _forms(schema, root):
        is_listed = type(form.get("enum")) is not list or None in form["enum"]
        if form.get("nullable") is True or (is_listed and "null" in _type_names(form, "null")):
            return True
    return False


def _type_names(form: dict[str, Json], default: str) -> list[Json]:
    names = form.get("type", default)
    return names if type(names) is list else [names]


def _forms(schema: Json, root: Json, depth: int = 0) -> list[dict[str, Json]]:
    """Return the alternatives that `schema` allows. An unreadable schema allows anything."""
    if type(schema) is not dict or depth > _MOST_REFERENCES:
        return [{}]
    match schema:
        case {"$ref": str(reference)} if reference.startswith("#"):
            target = root
            for name in reference.split("/")[1:]:
                target = target.get(name) if type(target) is dict else None
            return _forms(target, root, depth + 1)
        case {"anyOf": list(others)} | {"oneOf": list(others)} if "type" not in schema:
            return [form for other in others for form in _forms(other, root, depth + 1)]
    return [schema]
