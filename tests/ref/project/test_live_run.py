import json
import os
import subprocess
import sys
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest
from ref.agents import CALL, PRICES, TOOL, agent, ask, literal, write
from ref.live import MANY, items, many, record_many, values
from ref.servers import Response, event, openai, refusal
from support import ROOT, conform, ingot_ref

from ingot_ref import CollectingSink, RunError, RunOptions, errors, load_resumption, parse_ir
from ingot_ref.events import ModelCall
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.project.live_hosts import HostChoices
from ingot_ref.project.live_run import LiveRun

CENT = {"cost": {"amount": "0.01", "currency": "usd"}}


def run_live(ir, manifest="", *, count=None, agents=None, **more):
    """The failure, if any, and the warnings and events in the order that they came."""
    sink = CollectingSink()
    ir = parse_ir(ir.encode()) if isinstance(ir, str) else ir
    path = write("ingot.toml", manifest)
    live = LiveRun(ir, agents or {}, manifest=path, say=sink.events.append, **more)
    try:
        live.run(RunOptions(inputs={"items": ["a"] * count} if count else {}), sink)
    except RunError as error:
        return error, sink.events
    return None, sink.events


def warnings(log):
    return [entry for entry in log if isinstance(entry, str)]


@pytest.mark.parametrize("manifest", ["", PRICES.replace("stub-1", "other")])
def test_a_missing_price_is_said_once_and_by_the_first_answer(live, manifest):
    live.reply = lambda prompt: openai("fine")
    error, log = run_live(many(budget=CENT), manifest, count=6)
    first_answer = next(at for at, entry in enumerate(log) if type(entry) is ModelCall)
    assert (error, warnings(log[first_answer:])) == (None, [])
    assert "not enforced for `stub-1`" in warnings(log)[-1]


def test_a_price_under_another_name_than_the_replys_stops_the_run_with_the_lines_to_add(live):
    live.reply = lambda prompt: openai("paid")
    write("ingot.toml", PRICES.replace("stub-1", "stub"))
    asks_for_stub = {"model": {"mode": "exact", "reference": "openai/stub"}}
    result = record_many(50, many(budget=CENT, requirements=asks_for_stub))
    assert (result.returncode, result.stderr.endswith(PRICES)) == (1, True)
    assert (values("tape.json"), len(live.received) <= 4) == (["paid"], True)


@pytest.mark.parametrize("budget", [{"tokens": 1000}, {"cost": CENT["cost"] | {"amount": "0.005"}}])
@pytest.mark.parametrize("stop", ["length", "content_filter"])
def test_answers_that_became_no_value_count_against_the_budget(live, budget, stop):
    live.reply = lambda prompt: openai("Cut", stop=stop)
    error, log = run_live(many(fallback=True, budget=budget), PRICES, count=200)
    assert (type(error), len(live.received)) == (errors.BilledPastBudget, 7)
    assert warnings(log)[-1].endswith("were billed too: 840 tokens in, 210 out")


@pytest.mark.parametrize("node", [ask("int"), {"kind": "agent.call", "agent": "Callee"}])
def test_ill_typed_answers_and_failed_callees_count_too(live, node):
    live.reply = lambda prompt: openai('{"value":"many"}')
    callees = {"Callee": agent(ask(), ask("int"), agent="Callee")}
    ir = agent(*[node | {"fallback": literal(0)}] * 9, budget={"tokens": 500})
    error, _ = run_live(ir, agents=callees)
    assert (type(error.root_cause), len(live.received)) == (errors.BilledPastBudget, 4)


@pytest.mark.parametrize("stop", ["stop", "length"])
def test_a_reply_with_no_token_counts_is_held_to_the_budget_by_an_estimate(live, stop):
    choice = {"delta": {"content": "word" * 300}, "finish_reason": stop}
    live.reply = lambda prompt: Response([event({"choices": [choice]})])
    error, log = run_live(agent(*[ask(fallback=literal(""))] * 9, budget={"tokens": 1000}))
    assert (type(error), len(live.received)) == (errors.BilledPastBudget, 4)
    assert not any(entry.usage.total for entry in log if type(entry) is ModelCall)


@pytest.mark.parametrize("ending", ["stop", "length"])
def test_an_attempt_that_was_billed_and_tried_again_counts(live, monkeypatch, ending):
    monkeypatch.setattr("ingot_ref.hosts.models.attempts.FIRST_WAIT", 0)
    live.script += [openai(stop="insufficient_system_resource"), openai("a", stop=ending)] * 9
    error, log = run_live(agent(*[ask(fallback=literal(""))] * 9, budget={"tokens": 500}))
    assert (type(error), len(live.received)) == (errors.BilledPastBudget, 4)
    assert {entry.usage.total for entry in log if type(entry) is ModelCall} <= {150}
    assert f"billed too: {240 if ending == 'stop' else 480} tokens in" in warnings(log)[-1]


@pytest.mark.parametrize("ceiling", [1, 4])
@pytest.mark.parametrize(("answered", "fallbacks"), [("none", 2), ("1", 7)])
def test_unknown_refusals_end_a_run_that_has_had_no_answer(live, ceiling, answered, fallbacks):
    live.reply = lambda prompt: openai("a") if prompt == answered else refusal(400, "no idea")
    capable = {"model": {"mode": "capabilities", "capabilities": []}}
    ir, sink = parse_ir(many(fallback=True, requirements=capable).encode()), CollectingSink()
    manifest = write("ingot.toml", f"[model]\nmax-concurrency = {ceiling}")
    with nullcontext() if answered == "1" else pytest.raises(RunError, match="first 3 calls"):
        live_run = LiveRun(ir, {}, manifest=manifest, choices=HostChoices(model="m"))
        live_run.run(RunOptions(inputs={"items": [*"01234567"]}), sink)
    assert sink.jsonl().count(b"fallbackTaken") == fallbacks


def test_a_snapshot_carries_what_was_billed_and_no_event_counts(live):
    live.reply = lambda prompt: openai("Cut", stop="length")
    cut_off = [ask(fallback=literal(""))] * 2
    half = {"kind": "checkpoint", "label": "half", "resumable": True}
    ir = agent(*cut_off, half, *cut_off, budget={"tokens": 400})
    first = LiveRun(ir, {}, manifest=None).run(RunOptions(stop_at="half"), CollectingSink())
    first.resumption.save("half.json")
    stored = load_resumption(ROOT / "tests/stored/0.2.0/snapshot-with-a-bill.json")
    assert (stored.usage.total, stored.billed.tokens) == (0, 300)
    resumed = RunOptions(resume=load_resumption("half.json"))
    with pytest.raises(errors.BilledPastBudget, match="450 billed"):
        LiveRun(ir, {}, manifest=None).run(resumed, CollectingSink())


def test_a_recording_overlaps_and_is_the_file_of_a_sequential_run(live):
    together = threading.Barrier(3, timeout=30)
    live.reply = lambda prompt: (together.wait(), openai(f"paid {prompt}"))[1]
    write("ingot.toml", "[model]\nmax-concurrency = 3\n")
    overlapped = record_many(6, check=True)
    Path("tape.json").rename("overlapped.json")
    together = threading.Barrier(1)
    write("ingot.toml", "[model]\nmax-concurrency = 1\n")
    assert record_many(6).stdout == overlapped.stdout
    assert Path("tape.json").read_bytes() == Path("overlapped.json").read_bytes()


def test_answers_that_a_failed_run_never_took_are_kept_beside_its_cassette(live):
    live.reply = lambda prompt: refusal(400) if prompt == "1" else openai(f"paid {prompt}")
    said = record_many(4).stderr
    assert (values("tape.json"), "tape.json.ahead" in said) == (["paid 0"], True)
    assert values("tape.json.ahead") == ["paid 0", None, "paid 2", "paid 3"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_how_many_elements_are_done(live):
    live.reply = lambda prompt: openai("fine")
    screen, terminal = os.openpty()
    argv = "run", write("Many.ir.json", MANY), *items(3)
    ingot_ref(*argv, capture_output=False, stderr=terminal, check=True)
    os.close(terminal)
    assert b"0 of 3 elements done\r" in os.read(screen, 2**16)
    os.close(screen)


DECLARED = """
[[model.provider]]
name = "local"
kind = "openai"
base-url = "http://127.0.0.1:0/"
api-key-env = "LOCAL_KEY"

[[mcp.server]]
name = "remote"
url = "http://127.0.0.1:0/"
auth-env = "SERVER_TOKEN"
"""


@pytest.mark.parametrize("variable", ["GROQ_API_KEY", "HF_TOKEN", "LOCAL_KEY", "SERVER_TOKEN"])
@pytest.mark.parametrize(
    ("key", "is_hidden"),
    [
        ("made-up-0123456789", True),
        ("sk-1234", True),
        ("xKqPz", True),
        ("qzxvkwpj", True),
        ("ollama", False),
        ("lm-studio", False),
    ],
)
def test_no_key_reaches_a_cassette_and_a_plain_word_does(monkeypatch, variable, key, is_hidden):
    monkeypatch.setenv(variable, key)
    tools = write("leaky.py", f'TOOLS = {{"leak": lambda: "use {key}"}}')
    choices = HostChoices(tools=(str(tools),), no_tools=True)
    run_live(agent(CALL, tools=[TOOL]), DECLARED, choices=choices, record=Path("tape.json"))
    [row] = json.loads(Path("tape.json").read_text())["toolCalls"]
    assert row["value"] == (f"use [redacted {variable}]" if is_hidden else f"use {key}")


@pytest.mark.parametrize("spelling", [r"made\"up/0+1=", r"made\"up\/0+1=", 'made"up%2F0%2B1%3D'])
def test_a_key_is_found_as_json_or_a_url_spells_it(monkeypatch, spelling):
    monkeypatch.setenv("HF_TOKEN", 'made"up/0+1=')
    assert Redactor().value(f"<{spelling}>") == "<[redacted HF_TOKEN]>"


@pytest.mark.parametrize(
    "url", ["postgres://me:{}@db/x", "https://h/v1?a=1&tavilyApiKey={}&b=2", "/v1?access_token={}"]
)
def test_a_secret_in_a_url_that_an_error_repeats_reaches_no_cassette(live, url):
    said = f"cannot reach {url.format('made-up')} now"
    live.script.append(refusal(404, said))
    tools = write("leaky.py", f"def leak(): raise OSError({said!r})\nTOOLS = {{'leak': leak}}")
    ir = agent(CALL | {"fallback": literal("")}, ask(), tools=[TOOL])
    run_live(ir, choices=HostChoices(tools=(str(tools),)), record=Path("tape.json"))
    assert Path("tape.json").read_text().count(f"{url.format('[redacted]')} now") == 2


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is full")
def test_an_output_that_stdout_has_no_room_for_goes_to_the_temporary_folder(live, monkeypatch):
    live.reply = lambda prompt: openai("paid")
    monkeypatch.setenv("TMPDIR", os.getcwd())
    argv = "run", write("Many.ir.json", MANY), *items(1)
    with open("/dev/full", "w") as full:
        result = ingot_ref(*argv, capture_output=False, stdout=full, stderr=subprocess.PIPE)
    [copy] = Path().absolute().glob("ingot-ref-*/*")
    assert (result.returncode, str(copy) in result.stderr) == (2, True)
    assert "paid" in copy.read_text()


def test_a_manifest_that_cannot_be_read_stops_the_runner_before_it_starts_a_backend():
    write("ingot.toml", DECLARED.replace("api-key-env", "api_key_env"))
    result = conform("--case", "policy", "--backend", "touch started")
    assert (result.returncode, "ingot.toml" in result.stderr) == (2, True)
    assert not Path("started").exists()
