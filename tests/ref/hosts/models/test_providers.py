import json
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
from ref import servers
from ref.agents import agent, ask, emit, literal
from ref.servers import CUT, KEY, STALL, STREAMS, Response, event, refusal, up_to

from ingot_ref import HttpProvider, ProviderConfig, ProviderKind, Usage, errors, run
from ingot_ref.hosts.fallbacks import UnknownRejection

each_vendor = pytest.mark.parametrize("vendor", STREAMS)


@each_vendor
def test_a_stream_split_at_every_byte_gives_the_whole_answer(vendor, call, watcher):
    whole = b"".join(STREAMS[vendor](" Çe", "şme\u2028🌊\n").parts)
    report = call(vendor, Response([bytes([byte]) for byte in whole]))
    assert report.outputs["out"].value == watcher.text == " Çeşme\u2028🌊\n"
    assert watcher.verdicts == [True]
    assert "Çe" not in watcher.jsonl().decode()
    # Anthropic counts its cache apart from the input, and Gemini its thoughts from the output.
    assert (watcher.events[2].model, report.usage) == ("stub-1", Usage(120, 30, 20))


SCHEMA = {
    "type": "object",
    "properties": {"value": {"type": "array", "items": {"type": "integer"}}},
    "required": ["value"],
    "additionalProperties": False,
}
MESSAGE = '<notes>\nraw\n</notes>\n\n<rows>\n[\n  "a"\n]\n</rows>\n\nWell?'
REQUESTS = {
    "anthropic": (
        "/v1",
        {"x-api-key": KEY, "anthropic-version": "2023-06-01"},
        {
            "model": "m-1",
            "max_tokens": 64000,
            "system": "Be brief.",
            "messages": [{"role": "user", "content": MESSAGE}],
            "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}},
            "stream": True,
        },
    ),
    "openai": (
        "/v1",
        {"authorization": f"Bearer {KEY}"},
        {
            "model": "m-1",
            "max_completion_tokens": 64000,
            "max_tokens": 64000,
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": MESSAGE},
            ],
            "reasoning_effort": "low",
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "ingot_int", "strict": True, "schema": SCHEMA},
            },
            "stream": True,
            "stream_options": {"include_usage": True},
        },
    ),
    "google": (
        "/v1/models/m-1:streamGenerateContent?alt=sse",
        {"x-goog-api-key": KEY},
        {
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": [{"role": "user", "parts": [{"text": MESSAGE}]}],
            "generationConfig": {
                "maxOutputTokens": 64000,
                "responseMimeType": "application/json",
                "responseJsonSchema": SCHEMA,
            },
        },
    ),
}


@each_vendor
def test_a_request_has_the_form_that_its_vendor_documents(vendor, call, server):
    arguments = {"system": "Be brief.", "notes": "raw", "rows": ["a"]}
    node = ask("int[]", args=[{"name": n, "value": literal(v)} for n, v in arguments.items()])
    effort = None if vendor == "google" else "low"
    report = call(vendor, STREAMS[vendor]('{"value":', " [1]}\n"), node=node, effort=effort)
    assert report.outputs["out"].value == [1]
    [received] = server.received
    path, headers, body = REQUESTS[vendor]
    assert (received.path, received.body) == (path, body)
    assert headers.items() <= received.headers.items()


def test_the_ceiling_is_what_is_left_of_the_token_budget(call, server):
    call("openai", servers.openai("hi"), budget={"tokens": 900})
    assert server.received[0].body["max_completion_tokens"] == 900


@pytest.mark.parametrize(
    ("vendor", "stop", "error"),
    [
        ("anthropic", "max_tokens", errors.Truncated),
        ("anthropic", "model_context_window_exceeded", errors.Truncated),
        ("anthropic", "refusal", errors.Declined),
        ("openai", "length", errors.Truncated),
        ("openai", "content_filter", errors.Declined),
        ("google", "MAX_TOKENS", errors.Truncated),
        ("google", "SAFETY", errors.Declined),
    ],
)
def test_an_unfinished_answer_is_no_value_even_if_it_parses(vendor, stop, error, failure, watcher):
    found = failure(vendor, STREAMS[vendor]('{"value":1}', stop=stop), node=ask("int"))
    assert (type(found), found.usage, found.model) == (error, Usage(120, 30, 20), "stub-1")
    assert watcher.verdicts == [False]


def test_a_refusal_and_a_blocked_prompt_say_why(failure):
    deltas = [{"delta": {"refusal": "I will"}}, {"delta": {"refusal": " not"}}]
    chunks = [event({"choices": [choice]}) for choice in [*deltas, {"finish_reason": "stop"}]]
    assert "I will not" in str(failure("openai", Response(chunks)))
    blocked = Response([event({"promptFeedback": {"blockReason": "BLOCKLIST"}})])
    assert "BLOCKLIST" in str(failure("google", blocked))


@pytest.mark.parametrize(
    "text",
    [
        " \n",
        "four",
        "4",
        '{"value":"4"}',
        '```json\n{"value":4}',
        'Say:\n```\n{"value":4}\n```',
        '```\n{"value":4}\n```\n```\n{"value":5}\n```',
        '<think>{"value":4}',
    ],
)
def test_an_answer_is_never_repaired(text, failure):
    assert type(failure("openai", servers.openai(text), node=ask("int"))) is errors.InvalidResponse


@pytest.mark.parametrize("data", [b"data: {oops\n\n", event({"choices": 3}), event([])])
def test_an_unreadable_event_is_a_named_failure(data, failure):
    assert "unreadable event" in str(failure("openai", Response([data])))


@each_vendor
@pytest.mark.parametrize("ending", [[CUT], [], [event({"error": {"type": "overloaded_error"}})]])
def test_a_stream_that_breaks_after_text_was_shown_is_not_retried(
    vendor, ending, failure, server, watcher
):
    broken = up_to("half", STREAMS[vendor]("half", "rest"), ending)
    assert failure(vendor, broken, STREAMS[vendor]("again")).absorbable
    assert (len(server.received), watcher.text, watcher.verdicts) == (1, "half", [False])


@each_vendor
def test_faults_before_any_text_are_retried(vendor, call, watcher):
    opening = STREAMS[vendor]().parts[0]
    overloaded = Response([opening, event({"error": {"type": "overloaded_error"}})])
    call(vendor, CUT, Response([opening, CUT]), overloaded, STREAMS[vendor]("whole"))
    assert watcher.text == "whole"


@pytest.mark.parametrize(
    ("response", "error", "attempts"),
    [
        (refusal(429), errors.RateLimited, 4),
        (refusal(529), errors.RequestRejected, 4),
        (refusal(408), errors.RequestRejected, 4),
        (CUT, errors.Unreachable, 4),
        (refusal(400), UnknownRejection, 1),
        (refusal(413), errors.RequestRejected, 1),
        (refusal(429, headers={"retry-after": "3600"}), errors.RateLimited, 1),
        (refusal(401), errors.ProviderMisconfigured, 1),
        (refusal(403), errors.ProviderMisconfigured, 1),
        (refusal(404), errors.ProviderMisconfigured, 1),
        (refusal(400, details=[{"reason": "API_KEY_INVALID"}]), errors.ProviderMisconfigured, 1),
        (refusal(429, code="insufficient_quota"), errors.ProviderMisconfigured, 1),
        (refusal(307, headers={"location": "/elsewhere"}), errors.ProviderMisconfigured, 1),
        (Response([b"<html>"], 200, {}), errors.ProviderMisconfigured, 1),
    ],
)
def test_each_status_has_its_error_and_its_attempts(response, error, attempts, failure, server):
    assert type(failure("openai", *[response] * 5)) is error
    assert len(server.received) == attempts


def test_a_fallback_absorbs_an_outage_and_never_a_refused_key(call, failure):
    node = ask(fallback=literal("default"))
    assert call("openai", *[refusal(503)] * 4, node=node).outputs["out"].value == "default"
    assert "check its API key" in str(failure("openai", refusal(401), node=node))


@each_vendor
def test_the_wait_that_a_service_asks_for_is_kept(vendor, call, waits):
    in_seconds = refusal(429, headers={"retry-after": "7"})
    as_date = refusal(503, headers={"retry-after": formatdate(time.time() + 60, usegmt=True)})
    in_body = refusal(429, details=[{"retryDelay": "2.5s"}])
    call(vendor, in_seconds, as_date, in_body, STREAMS[vendor]("at last"))
    assert waits == [7, pytest.approx(55, abs=5), 2.5]


def test_waits_double_when_the_service_names_none(call, waits):
    call("openai", *[refusal(500, headers={"retry-after": "soon"})] * 3, servers.openai("ok"))
    assert waits == [0.001, 0.002, 0.004]


@pytest.mark.parametrize(
    "response",
    [
        STALL,
        servers.SLOW_HEADERS,
        up_to("half", servers.openai("half"), [STALL]),
        Response([b": alive\n\n", 0.02] * 999),
    ],
    ids=[
        "before the status",
        "among the headers",
        "after some text",
        "behind a trickle of comments",
    ],
)
def test_the_timeout_covers_the_whole_request_and_is_not_retried(response, failure, server):
    assert "within 0.3 s; raise its `timeout-seconds`" in str(
        failure("openai", response, timeout=0.3)
    )
    assert len(server.received) <= 1


def test_a_stream_that_stays_open_after_its_end_is_not_waited_for(call):
    response = Response([*servers.openai("done").parts, STALL])
    assert call("openai", response).outputs["out"].value == "done"


@pytest.mark.filterwarnings("ignore:.*held the secret")
def test_a_key_that_the_service_echoes_is_hidden(call, failure, watcher):
    escaped = json.dumps({"detail": KEY}).replace("-", "\\u002d").encode()
    for response in (refusal(401, "x" * 490 + KEY), Response([escaped], 400, {})):
        assert KEY[:7] not in str(failure("openai", response))
    report = call("openai", servers.openai("it is s", KEY[1:9], KEY[9:], "; yes"))
    assert report.outputs["out"].value == watcher.text == "it is [redacted TEST_KEY]; yes"


def test_a_key_that_cannot_be_sent_is_refused_unseen(failure, server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", f"{KEY}\nsecond line")
    assert str(failure("openai")) == "TEST_KEY holds a character that is not valid in an API key"
    assert server.received == []


TREE = {"tree": {"fields": [{"name": "next", "type": "tree?"}, {"name": "n", "type": "int"}]}}


@pytest.mark.parametrize(
    ("vendor", "type_text", "value"),
    [
        ("anthropic", "tree[]", [{"n": 1, "next": None}]),
        ("anthropic", "json[]", [1]),
        ("google", "json[]", [1]),
    ],
)
def test_a_type_that_a_vendor_cannot_constrain_is_asked_for_in_words(
    vendor, type_text, value, call, server
):
    reply = STREAMS[vendor](json.dumps({"value": value}))
    assert call(vendor, reply, node=ask(type_text), types=TREE).outputs["out"].value == value
    sent = json.dumps(server.received[0].body)
    assert "must match this JSON Schema" in sent
    assert '"additionalProperties": false' not in sent


def test_each_vendor_gets_an_awkward_type_in_the_form_that_it_takes(call, server):
    call("google", servers.google('{"n":1}'), node=ask("tree"), types=TREE)
    call("openai", servers.openai('{"n":1,"next":null}'), node=ask("tree"), types=TREE)
    call("openai", servers.openai('{"value":[1]}'), node=ask("json[]"))
    gemini, tree, any_list = (received.body for received in server.received)
    assert gemini["generationConfig"]["responseJsonSchema"]["$defs"]["tree"]["required"] == ["n"]
    assert tree["response_format"]["json_schema"]["schema"]["required"] == ["next", "n"]
    assert any_list["response_format"]["json_schema"]["strict"] is False


def test_calls_in_flight_and_calls_that_wait_can_be_abandoned(server):
    server.script += [STALL, Response([STALL]), refusal(429, headers={"retry-after": "100"})]
    provider = HttpProvider(ProviderConfig("local", ProviderKind.OPENAI, server.url), model="m")
    document = agent(ask(fallback=literal("default")), emit())
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run, document, provider=provider) for _ in range(3)]
        while len(server.received) < 3:
            time.sleep(0.005)
        provider.abandon()
        assert {type(each.exception(30).cause) for each in runs} == {errors.Abandoned}
    server.script.append(servers.openai("later"))
    assert run(document, provider=provider).outputs["out"].value == "later"
