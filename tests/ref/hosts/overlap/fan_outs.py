"""Agents with fan-outs, and hosts that count their calls."""

import json
import threading
import time
from collections import Counter

from ref.agents import TOOL, document, emit, literal, ref

from ingot_ref import (
    CollectingSink,
    Completion,
    Overlap,
    Recorder,
    RunError,
    RunOptions,
    TeeSink,
    Usage,
    errors,
    parse_ir,
)
from ingot_ref.hosts.ledger import Ledger
from ingot_ref.io import jsonio

ECHO = TOOL | {"signature": {"params": [{"name": "of", "type": "json"}], "result": "string"}}


WRITING = {
    "tools": [ECHO | {"effects": ["external_write"]}],
    "policy": {"external_write": {"decision": "allow"}},
}


class Flow:
    """Builds the nodes of one agent. A region is a list of nodes, which may hold regions."""

    def __init__(self):
        self.nodes = []

    def link(self, region):
        first = None
        for node in reversed(region):
            inner = {key: self.link(node[key]) for key in ("body", "then", "else") if key in node}
            self.nodes.append({**node, **inner, "id": f"n{len(self.nodes)}", "next": first})
            first = self.nodes[-1]["id"]
        return first


def agent(*region, **fields):
    flow = Flow()
    entry = flow.link(region)
    fields = {"tools": [ECHO], "policy": {"human": {"decision": "allow"}}, **fields}
    return parse_ir(
        json.dumps(document(*region, **fields) | {"entry": entry, "nodes": flow.nodes}).encode()
    )


def ask(about="item", binding="answer", type="string", **fields):
    node = {"kind": "llm.call", "prompt": ref(about), "responseType": type}
    return {**node, "binding": binding, **fields}


def call(about="item", binding="answer", **fields):
    args = [{"name": "of", "value": ref(about)}]
    return {"kind": "tool.call", "tool": "mcp:leak", "args": args, "binding": binding, **fields}


def delegate(about="item", binding="answer", **fields):
    args = [{"name": "item", "value": ref(about)}]
    return {"kind": "agent.call", "agent": "Callee", "args": args, "binding": binding, **fields}


def fan_out(size, *body, binder="item", binding="rows"):
    source = literal([f"{binder} {index}" for index in range(size)])
    node = {"kind": "parallel", "mode": "map", "source": source, "binder": binder}
    return {**node, "body": body, "binding": binding}


def callee(*region, **fields):
    return {"Callee": agent(*region, emit(), agent="Callee", inputs={"item": "json"}, **fields)}


class Hosts:
    """A model and a tool that answer by `reply`, and count what is open at once."""

    name, streams, concurrent = "hosts", True, True

    def __init__(self, reply=lambda request: "fine"):
        self._reply, self._lock = reply, threading.Lock()
        self._open = 0
        self.peak, self.asked, self.threads = 0, [], Counter()

    def complete(self, request, on_delta):
        on_delta("live")
        value = self._attempt(request, "model")
        return value if isinstance(value, Completion) else Completion(value, Usage(10, 5), "m")

    @property
    def tool_calls(self):
        return [each.arguments["of"] for each in self.asked if hasattr(each, "arguments")]

    def provides(self, tool):
        return True

    def call(self, invocation):
        return self._attempt(invocation, "tool")

    def _attempt(self, request, kind):
        with self._lock:
            self._open += 1
            self.peak = max(self.peak, self._open)
            self.asked.append(request)
            self.threads[kind, threading.current_thread() is threading.main_thread()] += 1
        try:
            return self._reply(request)
        finally:
            with self._lock:
                self._open -= 1


def play(ir, hosts, ceiling=4, agents=None, **options):
    """All that a run leaves: its events, its report or failure, and its cassette."""
    sink = CollectingSink()
    overlap = Overlap(hosts, hosts, ceiling)
    options = RunOptions(**options, hooks=overlap.hooks)
    overlap.ledger = Ledger({**(agents or {}), ir.agent: ir}, options)
    recorder = Recorder(ir, provider=overlap, tools=overlap, options=options)
    try:
        ending = recorder.run(agents=agents, sink=TeeSink(sink, overlap.ledger))
    except RunError as error:
        ending = type(error), str(error)
    return sink.jsonl(), ending, jsonio.document(recorder.cassette())


def slow_first(request):
    """Every answer is as long as it may be, up to 300 tokens, and the first comes last."""
    if not hasattr(request, "prompt"):
        return "done"
    time.sleep(0.05 if request.prompt == "item 0" else 0)
    if request.max_tokens < 300:
        raise errors.Truncated("cut off")
    return Completion(f"on {request.prompt}", Usage(10, 300), "m")
