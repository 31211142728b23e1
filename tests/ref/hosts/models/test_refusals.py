"""What follows each refusal that real servers are reported to send."""

import json

import pytest
from ref import servers
from ref.agents import agent, ask, emit, literal, write_agent
from ref.servers import KEY, STREAMS, Response, event, refusal, whole
from support import ingot_ref

from ingot_ref import CatalogueEntry, HttpProvider, ProviderConfig, ProviderKind, errors, run
from ingot_ref.hosts.fallbacks import UnknownRejection


@pytest.fixture
def twice(server, monkeypatch):
    """The requests of two calls, the first of which meets `refusals` before its answer."""
    monkeypatch.setenv("TEST_KEY", KEY)

    def twice(vendor, *refusals, node=None, model="m", **options):
        server.script += [*refusals, *[STREAMS[vendor]('{"value":1}')] * 2]
        config = ProviderConfig(vendor, ProviderKind(vendor), server.url, "TEST_KEY")
        provider = HttpProvider(config, model=model, **options)
        for _ in range(2):
            run(agent(node or ask("int"), emit()), provider=provider)
        assert not server.script
        return [received.body for received in server.received[-2:]]

    return twice


WINDOW = "This model's maximum context length is 32768 tokens. However, you requested "


@pytest.mark.parametrize(
    ("status", "message", "highest"),
    [
        (400, WINDOW + "65200 tokens (1200 in the messages, 64000 in the completion).", 31568),
        (
            400,
            WINDOW + "64000 output tokens and your prompt contains at least 1 input tokens",
            32767,
        ),
        (
            400,
            "'max_tokens' or 'max_completion_tokens' is too large: 64000. This model's "
            "maximum context length is 2048 tokens and your request has 20 input tokens",
            2028,
        ),
        (400, "max_tokens=64000 cannot be greater than max_model_len=max_total_tokens=4096.", 4090),
        (
            422,
            "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 17 `inputs` tokens "
            "and 64000 `max_new_tokens`",
            4079,
        ),
        (400, "input length and `max_tokens` exceed context limit: 40000 + 64000 > 100000", 60000),
        (
            413,
            "Request too large for model `m` on tokens per minute (TPM): Limit 8000, "
            "Requested 64100",
            7900,
        ),
        (
            400,
            "max_tokens is too large: 64000. This model supports at most 16384 completion tokens",
            16384,
        ),
        (
            400,
            "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens "
            "for m-20241022",
            8192,
        ),
        (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        (400, "max_tokens plus the prompt exceeds this model's 8192-token window", 8150),
        (400, "The context window is 128000, and max_tokens must be at most 4096", 4096),
        (400, "Requests with max_tokens > 4096 must have stream=true", 4096),
        (400, "Current length is 64100 while limit is 8192", 8092),
        (400, "`max_tokens` must be less than or equal to `8192`", 8192),
        (
            400,
            "it has a maxOutputTokens value of 64000 but the supported range is from 1 "
            "(inclusive) to 8193 (exclusive)",
            8192,
        ),
        (
            400,
            "max_tokens (64000) exceeds model's maximum output tokens (32,768) for m:0731",
            32768,
        ),
        (
            402,
            "This request requires more credits, or fewer max_tokens. You requested up to "
            "64000 tokens, but can only afford 900.",
            900,
        ),
    ],
)
def test_a_ceiling_is_lowered_to_what_the_refusal_allows(status, message, highest, twice):
    for body in twice("openai", refusal(status, message)):
        assert 0.9 * highest < body["max_tokens"] == body["max_completion_tokens"] <= highest


def test_a_window_with_no_count_of_the_prompt_is_found_by_halving(twice):
    no = refusal(400, WINDOW + "too much, and your prompt contains at least 9 input tokens")
    first, second = twice("openai", no, no)
    assert 16000 < second["max_tokens"] <= first["max_tokens"] < 16384


def test_a_ceiling_that_fits_the_servers_own_sum_and_is_refused_is_not_sent_again(twice, server):
    no = refusal(400, WINDOW + "about 64020 tokens (20 of text input, 64000 in the output).")
    twice("openai", no, no, no)
    ceilings = [received.body["max_tokens"] for received in server.received[:4]]
    assert ceilings == sorted(set(ceilings), reverse=True)


def test_the_catalogues_context_spares_the_refusal(twice):
    first, _ = twice("openai", catalogue=[CatalogueEntry("openai/m", context=2048)])
    assert 1800 < first["max_tokens"] < 2048


def test_the_command_takes_a_ceiling(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script.append(servers.openai("hi"))
    artifact = write_agent(ask(), emit())
    assert ingot_ref("run", artifact, "--model", "m", "--max-output-tokens", "77").returncode == 0
    assert server.received[0].body["max_tokens"] == 77


def forbidden(*names):
    details = [{"type": "extra_forbidden", "loc": ["body", name]} for name in names]
    return whole({"object": "error", "message": {"detail": details}, "code": "3240"}, 422)


@pytest.mark.parametrize(
    ("refusals", "gone"),
    [
        ([forbidden("stream_options")], {"stream_options"}),
        (
            [forbidden("max_completion_tokens", "stream_options")] * 2,
            {"max_completion_tokens", "stream_options"},
        ),
        (
            [
                refusal(
                    400,
                    "Setting 'max_tokens' and 'max_completion_tokens' at the same time is not "
                    "supported.",
                )
            ],
            {"max_tokens"},
        ),
        (
            [
                refusal(
                    400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
                )
            ],
            {"max_tokens"},
        ),
        (
            [refusal(400, "Your organization must be verified to stream this model.")],
            {"stream", "stream_options"},
        ),
        ([refusal(501, "Streaming is not implemented")], {"stream", "stream_options"}),
        ([refusal(400, "response_format is not supported")] * 2, {"response_format"}),
        (
            [Response([event({"error": {"code": 400, "message": "bad stream_options"}})])],
            {"stream_options"},
        ),
    ],
)
def test_a_refused_field_is_left_out_from_then_on(refusals, gone, twice, server):
    first, second = twice("openai", *refusals)
    assert first == second
    assert server.received[0].body.keys() - first.keys() == gone
    ceilings = {first[name] for name in first if name.startswith("max_")}
    assert ceilings == {16000 if "stream" in gone else 64000}


def test_a_refused_schema_goes_in_the_prompt_and_still_binds(twice, failure):
    no = refusal(400, "This response_format type is unavailable now")
    first, second = twice("openai", no)
    assert first == second
    assert first["response_format"] == {"type": "json_object"}
    assert '"required"' in first["messages"][0]["content"]
    wrong = failure("openai", no, servers.openai('{"value":"1"}'), node=ask("int"))
    assert type(wrong) is errors.InvalidResponse


@pytest.mark.parametrize(
    ("vendor", "message", "gone"),
    [
        ("anthropic", "output_config.format: Extra inputs are not permitted", "output_config"),
        ("anthropic", "'m' does not support output format.", "output_config"),
        ("google", 'Unknown name "responseJsonSchema"', "responseJsonSchema"),
        ("google", "JSON mode is not enabled for models/m", "responseMimeType"),
        ("google", "Developer instruction is not enabled for models/m", "systemInstruction"),
        ("openai", "JSON mode is not enabled for this model", "json_schema"),
        ("openai", "System role not supported", '"system"'),
    ],
)
def test_each_dialect_has_another_way(vendor, message, gone, twice, server):
    node = ask("int", args=[{"name": "system", "value": literal("Be brief.")}])
    sent = json.dumps(twice(vendor, refusal(400, message), node=node))
    assert gone in json.dumps(server.received[0].body)
    assert gone not in sent
    assert "Be brief." in sent


def test_one_refused_schema_does_not_cost_the_others_theirs(server):
    provider = HttpProvider(ProviderConfig("local", ProviderKind.OPENAI, server.url), model="m")
    server.script += [refusal(400, "Invalid schema for response_format 'ingot_int'")]
    server.script += [servers.openai('{"value":1}')] * 3
    for type_text in ("int", "float", "int"):
        run(agent(ask(type_text), emit()), provider=provider)
    forms = [received.body["response_format"]["type"] for received in server.received]
    assert forms == ["json_schema", "json_object", "json_schema", "json_object"]


@pytest.mark.parametrize(
    ("model", "effort", "messages", "sent"),
    [
        ("m", "max", [], "max"),
        ("gpt-5.1", "max", [], "high"),
        (
            "m",
            "max",
            [
                "'reasoning_effort' does not support 'max'. Supported values are: 'none', "
                "'low', 'medium', and 'high'."
            ],
            "high",
        ),
        ("m", "max", ["bad reasoning_effort: max", "bad reasoning_effort: xhigh"], "high"),
        ("m", "max", ['invalid think value: "max" (must be "high", "medium" or "low")'], "high"),
        ("m", "medium", ["reasoning_effort must be low or high"], "high"),
        ("m", "low", ["Unrecognized request argument supplied: reasoning_effort"], None),
    ],
)
def test_effort_is_the_nearest_level_that_the_model_takes(model, effort, messages, sent, twice):
    bodies = twice("openai", *(refusal(400, m) for m in messages), model=model, effort=effort)
    assert [body.get("reasoning_effort") for body in bodies] == [sent, sent]


@pytest.mark.parametrize(
    ("messages", "sent"),
    [
        ([], {"thinkingLevel": "MEDIUM"}),
        (["Thinking level MEDIUM is not supported for this model."], {"thinkingLevel": "HIGH"}),
        (["Thinking level is not supported for this model."], {"thinkingBudget": 8192}),
        (["Thinking is not enabled for models/m"] * 2, None),
    ],
)
def test_gemini_takes_effort_as_a_level_or_a_budget(messages, sent, twice):
    bodies = twice("google", *(refusal(400, m) for m in messages), effort="medium")
    assert [body["generationConfig"].get("thinkingConfig") for body in bodies] == [sent, sent]


def test_gemini_steps_down_from_a_level_that_it_refuses(twice):
    no = refusal(400, "Invalid value at 'thinking_config.thinking_level', \"XHIGH\"")
    _, second = twice("google", no, effort="max")
    assert second["generationConfig"]["thinkingConfig"] == {"thinkingLevel": "HIGH"}


def test_a_request_is_not_put_another_way_after_text(failure, server):
    error = event({"error": {"code": 400, "message": "stream_options is not supported"}})
    failure("openai", servers.up_to("half", servers.openai("half"), [error]), servers.openai("b"))
    assert len(server.received) == 1


@pytest.mark.parametrize(
    ("response", "says"),
    [
        (refusal(400, "Your credit balance is too low to access the API."), "billing"),
        (refusal(400, "You have reached your specified API usage limits."), "billing"),
        (refusal(429, details={"error_code": "enforced_spend_limit_reached"}), "billing"),
        (refusal(429, "Quota exceeded for metric: requests, limit: 0"), "billing"),
        (refusal(400, "This organization has been disabled."), "the account"),
        (refusal(400, "User location is not supported for the API use."), "the account"),
        (whole({"code": "invalid", "error": "Incorrect API key provided"}, 400), "API key"),
        (refusal(429, "余额不足或无可用资源包"), "billing"),
        (refusal(400, '"m" does not support chat'), "cannot run"),
        (
            refusal(500, "model requires more system memory (12 GiB) than is available"),
            "cannot run",
        ),
        (refusal(400, "ExceededBudget: End User=u over budget. Spend=2, Budget=1"), "billing"),
        (refusal(429, "Rate limit exceeded: free-models-per-day"), "billing"),
        (
            refusal(429, details=[{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]),
            "the day's quota",
        ),
        (refusal(429, "Limit on tokens per day (TPD)", {"retry-after": "900"}), "wait of 900 s"),
        (refusal(400, "This API key is not scoped to a workspace"), "ANTHROPIC_WORKSPACE_ID"),
        (refusal(400, "The operation does not work with the specified model, m"), "model's name"),
        (refusal(400, "Model Not Exist"), "model's name"),
        (refusal(400, "m-1 is not a valid model ID"), "model's name"),
        (refusal(404, "No endpoints match your guardrail restrictions"), "model's name"),
        (refusal(400, "max_tokens is too large"), "--max-output-tokens"),
        (refusal(400, "So high a max_tokens is not allowed: it exceeds the context"), "--max-"),
        (whole({"success": False, "code": 401, "msg": "Expired"}), "error: Expired"),
        (refusal(400, "Unknown parameter: 'messages'"), "every call would be refused"),
        (whole({"error": "Unexpected endpoint or method."}), "base URL"),
        (whole({"error": {"code": 401, "message": "No auth"}}), "No auth"),
        (whole({"status": "ok"}), "base URL"),
        (Response([b'{"done":false}\n{"done":true}\n'], 200, {}), "base URL"),
    ],
)
def test_what_every_call_would_get_ends_the_run_after_one_request(response, says, failure, server):
    error = failure("openai", response, node=ask(fallback=literal("default")))
    assert (type(error), len(server.received)) == (errors.ProviderMisconfigured, 1)
    assert says in str(error)


RAW = {"raw": json.dumps({"error": {"message": "the real cause"}})}


@pytest.mark.parametrize(
    ("response", "error", "says"),
    [
        (
            refusal(403, "Your input was flagged", metadata={"reasons": ["hate"]}),
            errors.Declined,
            "hate",
        ),
        (refusal(400, "filtered", code="content_filter"), errors.Declined, "filtered"),
        (
            refusal(400, "Provider returned error", metadata=RAW),
            UnknownRejection,
            "error: the real cause",
        ),
        (
            whole({"error": {"code": 400, "message": "bad prompt"}}),
            UnknownRejection,
            "bad prompt",
        ),
        (
            whole([{"error": {"message": "in a list"}}], 400),
            UnknownRejection,
            "400: in a list",
        ),
        (
            refusal(400, "request (3000 tokens) exceeds the available context size (2048 tokens)"),
            errors.RequestRejected,
            "3000",
        ),
        (
            refusal(400, WINDOW + "99000 tokens (35000 in the messages, 64000 in the completion)"),
            errors.RequestRejected,
            "35000",
        ),
        (
            refusal(400, "prompt is too long: 210000 tokens > 200000 maximum"),
            errors.RequestRejected,
            "too long",
        ),
        (
            Response([event({"error": {"message": "Trying to keep the first 9000 tokens"}})]),
            errors.RequestRejected,
            "9000",
        ),
        (
            Response([b'error: {"message":"it exceeds the available context size."}\n\n']),
            errors.RequestRejected,
            "context size",
        ),
        (
            refusal(400, "Reduce the length of the messages or completion"),
            UnknownRejection,
            "--max",
        ),
        (refusal(400, "max_tokens or model output limit was reached"), errors.Truncated, "limit"),
        (refusal(503, headers={"x-should-retry": "false"}), errors.RequestRejected, "503"),
    ],
)
def test_what_one_call_gets_can_be_absorbed_and_shows_its_cause(
    response, error, says, failure, server
):
    found = failure("openai", response)
    assert (type(found), len(server.received)) == (error, 1)
    assert says in str(found)


def test_a_rate_limit_that_speaks_of_billing_is_still_a_rate_limit(failure):
    no = refusal(429, "You exceeded your current quota, please check your plan and billing details")
    assert type(failure("google", *[no] * 4)) is errors.RateLimited


def test_a_short_wait_is_kept_too(call, waits):
    in_ms = refusal(429, headers={"retry-after-ms": "250", "retry-after": "1"})
    at_once = refusal(503, headers={"retry-after": "0"})
    call("openai", in_ms, at_once, refusal(429, "Please try again in 1.5s."), servers.openai("ok"))
    assert waits == [0.25, 1.5]
