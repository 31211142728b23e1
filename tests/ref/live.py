"""Live runs of a fan-out, against a server that answers by prompt."""

import json

from ref.agents import ask, document, emit, literal, read_json, ref, write
from support import ingot_ref


def many(fallback=False, **fields):
    """An agent that asks about each of its `items`."""
    each = {"kind": "parallel", "mode": "map", "binder": "item", "binding": "rows", "body": "ask"}
    each["source"] = ref("items", "input")
    agent = document(each, emit("rows"), inputs={"items": "string[]"}, **fields)
    softly = {"fallback": literal("none")} if fallback else {}
    agent["nodes"].append(ask(prompt=ref("item"), id="ask", next=None, **softly))
    return json.dumps(agent)


MANY = many()


def items(count):
    return "-i", f"items={json.dumps([str(index) for index in range(count)])}"


def record_many(count, agent=MANY, **options):
    argv = "run", write("Many.ir.json", agent), *items(count), "--record", "tape.json"
    return ingot_ref(*argv, "--no-history", **options)


def values(cassette):
    return [row["value"] for row in read_json(cassette)["interactions"]]
