"""Good answers, in the forms that real servers give them."""

import json

import pytest
from ref import servers
from ref.agents import ask, literal
from ref.servers import KEY, STREAMS, Response, event, whole

from ingot_ref import Usage, errors


def value_of(report):
    return report.outputs["out"].value


def chunk(content=None, finish="stop", **fields):
    return event({"choices": [{"delta": {"content": content}, "finish_reason": finish}], **fields})


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"total_tokens": 915, "completion_tokens_details": {"reasoning_tokens": 900}}, (905, 0)),
        ({"completion_tokens_details": {"reasoning_tokens": 900}}, (905, 0)),
        ({"total_tokens": 15, "completion_tokens_details": {"reasoning_tokens": 3}}, (5, 0)),
        ({"total_tokens": 15.0, "prompt_cache_hit_tokens": 8}, (5, 8)),
        (
            {"prompt_tokens": 0, "completion_tokens": 0, "input_tokens": 10, "output_tokens": 5},
            (5, 0),
        ),
        ({"total_tokens": None, "prompt_tokens_details": None}, (5, 0)),
    ],
)
def test_every_billed_token_is_counted_once(usage, expected, call):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, **usage}
    for fields in ({"usage": usage}, {"x_groq": {"usage": usage}}):
        reply = Response([chunk("hi", **fields), event({"usage": {"prompt_tokens": 0}})])
        assert call("openai", reply).usage == Usage(10, *expected)


@pytest.mark.parametrize("vendor", STREAMS)
@pytest.mark.parametrize(
    "kind", ["text/event-stream; charset=ISO-8859-1", "text/plain", "application/json"]
)
def test_an_event_stream_is_utf8_whatever_it_is_called(vendor, kind, call):
    data = b"\xef\xbb\xbf" + b"".join(STREAMS[vendor]("Çeşme").parts).rstrip()
    reply = Response([data[:1], data[1:5], data[5:]], 200, {"content-type": kind})
    assert value_of(call(vendor, reply)) == "Çeşme"


def test_a_character_may_be_split_between_events(call, watcher):
    halves = [chunk(text, None).replace(b"U", b"\\u") for text in ("a Ud83c", "Udf0a!")]
    assert value_of(call("openai", Response([*halves, chunk()]))) == watcher.text == "a 🌊!"


def test_null_fields_are_absent_fields(call):
    parts = [{"text": None}, {"text": "hi", "thought": None}]
    events = [
        {"candidates": None, "promptFeedback": None, "usageMetadata": {"promptTokenCount": None}},
        {"candidates": [{"content": {"parts": parts}, "finishReason": None}], "error": None},
        {"candidates": [{"content": None, "finishReason": "STOP"}]},
    ]
    assert value_of(call("google", Response([*map(event, events)]))) == "hi"


def test_of_a_list_of_parts_only_the_text_is_the_answer(call):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    reply = servers.openai([thinking], [{"type": "text", "text": "a"}], "b")
    assert value_of(call("openai", reply)) == "ab"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>\nhm\n</think>\n\nHello", "Hello"),
        ("\n<think></think> <think>a</think>Hello </think>\n", "Hello </think>\n"),
        ("[THINK]hm[/THINK]Hello", "Hello"),
        ("<reasoning>hm</reasoning>Hello", "Hello"),
        ("  <b>Use <think>a</think>\n", "  <b>Use <think>a</think>\n"),
        ("<thin", "<thin"),
        (" \n", " \n"),
        ("", ""),
    ],
)
def test_leading_reasoning_is_neither_shown_nor_kept(text, answer, call, watcher):
    for pieces in ([text], list(text)):
        watcher.text = ""
        assert value_of(call("openai", servers.openai(*pieces))) == watcher.text == answer


def test_reasoning_whose_opening_mark_was_in_the_template_is_not_kept(call):
    assert value_of(call("openai", servers.openai("hm\n</think>\n\nHello"))) == "Hello"


def test_a_mark_that_the_prompt_asks_for_is_kept(call):
    node = ask(args=[{"name": "system", "value": literal("Begin with <reasoning>.")}])
    text = "<reasoning>a</reasoning> b"
    assert value_of(call("openai", servers.openai(text), node=node)) == text


@pytest.mark.parametrize(
    "form",
    [
        "```json\n%s\n```",
        "\n```\r\n%s\r\n```\n",
        "```JSON %s```",
        "<think>{}</think>\n```json\n%s\n```",
        "hm</think>%s",
    ],
)
def test_a_typed_answer_may_be_fenced_unless_it_was_cut_off(form, call, failure):
    text, node = form % '{"value": "a ``` b"}', ask("string")
    assert value_of(call("openai", servers.openai(text), node=node)) == "a ``` b"
    cut_off = failure("openai", servers.openai(text, stop="length"), node=node)
    assert str(cut_off) == "the answer was cut off after 30 tokens"


@pytest.mark.filterwarnings("ignore:.*held the secret")
def test_a_key_that_json_escapes_is_still_hidden(call):
    text = json.dumps({"value": KEY}).replace("-", "\\u002d")
    assert (
        value_of(call("openai", servers.openai(text), node=ask("string"))) == "[redacted TEST_KEY]"
    )


@pytest.mark.parametrize("vendor", STREAMS)
def test_json_is_asked_for_in_words_and_with_no_schema(vendor, call, server):
    assert value_of(call(vendor, STREAMS[vendor]("[1]"), node=ask("json"))) == [1]
    sent = json.dumps(server.received[0].body)
    assert "one JSON value" in sent
    assert "schema" not in sent.lower()
    assert "response_format" not in sent


@pytest.mark.parametrize("stop", ["eos_token", "eos", "end_turn", "STOP", "COMPLETE", "normal"])
def test_an_unknown_ending_is_an_answer(stop, call):
    assert value_of(call("openai", servers.openai("hi", stop=stop))) == "hi"


@pytest.mark.parametrize(
    ("vendor", "stop", "error"),
    [
        ("openai", "model_length", errors.Truncated),
        ("openai", "sensitive", errors.Declined),
        ("openai", "error", errors.RequestRejected),
        ("openai", "abort", errors.RequestRejected),
        ("openai", "insufficient_system_resource", errors.RequestRejected),
        ("openai", "tool_calls", errors.InvalidResponse),
        ("anthropic", "pause_turn", errors.InvalidResponse),
        ("anthropic", "schema_enforcement_failed", errors.InvalidResponse),
        ("google", "OTHER", errors.InvalidResponse),
        ("google", "RECITATION", errors.Declined),
        ("google", "ESCALATION", errors.Declined),
        ("google", "MODEL_ARMOR", errors.Declined),
        ("google", "CONTINUATION", errors.Truncated),
        ("google", "NEXT_YEARS_REASON", errors.InvalidResponse),
        ("openai", "MODEL_ARMOR", errors.Declined),
    ],
)
def test_a_known_bad_ending_is_no_answer(vendor, stop, error, failure, server):
    found = failure(vendor, STREAMS[vendor]("half", stop=stop), STREAMS[vendor]("again"))
    assert (type(found), found.usage, len(server.received)) == (error, Usage(120, 30, 20), 1)


def test_a_whole_gemini_reply_with_no_ending_is_no_answer(failure):
    reply = whole({"candidates": [{"content": {"parts": [{"text": "half"}]}}]})
    assert "does not say that it is finished" in str(failure("google", reply))


def thinks_in(field):
    return Response([event({"choices": [{"delta": {field: "hm"}}]}), chunk("\n")])


@pytest.mark.parametrize(
    ("vendor", "reply"),
    [
        ("openai", thinks_in("reasoning_content")),
        ("openai", thinks_in("reasoning")),
        ("openai", servers.openai([{"type": "thinking"}])),
        ("openai", servers.openai("<think>hm</think>\n")),
        ("openai", servers.openai("hm</think>\n")),
        ("anthropic", servers.anthropic()),
        ("google", servers.google()),
    ],
)
def test_a_reply_with_only_reasoning_is_no_answer(vendor, reply, failure):
    assert str(failure(vendor, reply)) == "the reply holds only reasoning, and no answer"


@pytest.mark.parametrize(
    ("prompt", "is_cut"),
    [
        ("The tide turned. " * 1000, True),
        ("潮が変わった。" * 1000, True),
        ("The tide turned. " * 600, False),
        ("tide" + " " * 100_000, False),
    ],
    ids=["english", "japanese", "fits", "mostly-spaces"],
)
def test_a_prompt_that_the_server_has_cut_draws_a_warning(prompt, is_cut, call, recwarn):
    reply = Response([chunk("hi", usage={"prompt_tokens": 2050, "completion_tokens": 1})])
    assert value_of(call("openai", reply, node=ask(prompt=literal(prompt)))) == "hi"
    assert any("counted only 2050 tokens" in str(each.message) for each in recwarn) == is_cut


def test_anthropic_is_told_the_workspace(call, failure, server, monkeypatch):
    call("anthropic", servers.anthropic("hi"))
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_01\n")
    call("anthropic", servers.anthropic("hi"))
    sent = [each.headers.get("anthropic-workspace-id") for each in server.received]
    assert sent == [None, "wrkspc_01"]
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "a\nb")
    assert type(failure("anthropic")) is errors.ProviderMisconfigured


def test_a_server_that_gave_up_before_any_text_is_tried_again(call):
    gave_up = servers.openai(stop="insufficient_system_resource")
    assert value_of(call("openai", gave_up, servers.openai("hi"))) == "hi"


def test_the_details_of_a_refusal_are_shown(failure):
    details = {"type": "refusal", "category": "cyber", "explanation": "Not that."}
    delta = {"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}}
    assert "cyber: Not that." in str(failure("anthropic", Response([event(delta)])))


GEMINI = {
    "candidates": [{"content": {"parts": [{"text": "hi"}]}, "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 3, "candidatesTokenCount": 1},
}
COUNTS = {"prompt_tokens": 3, "completion_tokens": 1}


@pytest.mark.parametrize(
    ("vendor", "body"),
    [
        (
            "openai",
            {"choices": [{"message": {"content": "hi"}, "finish_reason": None}], "usage": COUNTS},
        ),
        (
            "anthropic",
            {
                "type": "message",
                "content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "hi"}],
                "stop_reason": "end_turn",
                "usage": {"input_tokens": 3, "output_tokens": 1},
            },
        ),
        ("openai", {"choices": [{"message": {"content": "hi"}, "delta": {}}], "usage": COUNTS}),
        ("google", GEMINI),
        ("google", [GEMINI]),
    ],
)
def test_a_whole_reply_is_an_answer_with_no_invented_pieces(vendor, body, call, watcher):
    report = call(vendor, whole(body))
    assert (value_of(report), report.usage, watcher.text) == ("hi", Usage(3, 1), "")


@pytest.mark.parametrize("rest", [b'data: {"choi', b"data: [DONE]\n\n"])
def test_a_stream_with_no_ending_broke_off(rest, failure):
    assert type(failure("openai", Response([chunk("half", None), rest]))) is errors.Unreachable
