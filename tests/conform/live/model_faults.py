"""Runtimes with one fault each in how they call a model, as wrappers for tampering.py.

Each names a case that must catch it, and the clause that must be blamed first.
"""

import json
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from ingot_conform.backend import keys
from ingot_ref import Usage, errors
from ingot_ref.hosts.models import attempts, live
from ingot_ref.hosts.models.answer import IncomingAnswer
from ingot_ref.hosts.models.dialects import anthropic, google, openai
from ingot_ref.hosts.models.live import HttpProvider
from ingot_ref.hosts.models.schema import ResponseShape
from ingot_ref.hosts.overlap import Overlap, bodies
from ingot_ref.hosts.overlap.schedule import Schedule
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.interpreter import budgets
from ingot_ref.interpreter.protocols import Completion


class LiveFault(NamedTuple):
    clause: str
    case: str
    owner: object
    attribute: str
    wrapper: object


FAULTS = {}


def fault(clause, case, owner=HttpProvider, attribute="complete"):
    def register(wrapper):
        name = f"live-{'fan-out' if clause.startswith('flow.') else 'models'}/{case}"
        FAULTS[wrapper.__name__] = LiveFault(clause, name, owner, attribute, wrapper)

    return register


@fault("model.request", "prompt-system-and-context-are-sent")
def drops_the_context(complete, provider, request, show):
    return complete(provider, replace(request, context=[]), show)


@fault("model.request", "prompt-system-and-context-are-sent", google, "body")
def drops_the_system_text_in_one_dialect(body, call):
    return body(replace(call, system=None))


@fault("model.request", "typed-request-keeps-its-system-text-and-context", anthropic, "body")
def lets_the_schema_displace_the_system_text(body, call):
    return body(call if call.shape.is_prose else replace(call, system=None))


@fault("model.request", "context-of-zero-is-sent")
def drops_a_falsy_context(complete, provider, request, show):
    return complete(provider, replace(request, context=[c for c in request.context if c[1]]), show)


@fault("model.request", "long-texts-are-sent-whole", live, "_user_message")
def shortens_a_long_message(message, request):
    return message(request)[-16_000:]


@fault("model.request", "prompt-is-sent-as-it-is-rendered", live, "_user_message")
def sends_only_ascii(message, request):
    return message(request).encode("ascii", "replace").decode()


@fault("model.request", "request-holds-nothing-of-the-call-before")
def keeps_the_last_system_text(complete, provider, request, show):
    provider.system = request.system or getattr(provider, "system", None)
    return complete(provider, replace(request, system=provider.system), show)


@fault("model.request", "same-question-is-asked-each-time")
def caches_answers(complete, provider, request, show):
    cache, key = vars(provider).setdefault("cache", {}), repr(request.parts())
    if key not in cache:
        cache[key] = complete(provider, request, show)
    return cache[key]


@fault("model.request", "pinned-model-is-named")
def warms_up_with_an_extra_request(complete, provider, request, show):
    with suppress(errors.ProviderError):
        complete(provider, request, show)
    return complete(provider, request, show)


@fault("startup.model-choice", "pinned-model-is-named", HttpProvider, "model_for")
def keeps_the_vendor_in_the_name(model_for, provider, requirement):
    return f"{provider.name}/{model_for(provider, requirement)}"


@fault("startup.model-choice", "sub-agent-has-its-own-model", HttpProvider, "model_for")
def chooses_the_model_once(model_for, provider, requirement):
    return vars(provider).setdefault("chosen", model_for(provider, requirement))


@fault("model.schema", "list-is-asked-for-under-value", ResponseShape, "schema")
def leaves_the_wrapper_open(schema, shape, **options):
    return schema(shape, **options) | {"additionalProperties": True}


@fault("model.schema", "each-scalar-has-its-own-schema", ResponseShape, "schema")
def asks_for_a_number_in_place_of_an_integer(schema, shape, **options):
    return json.loads(json.dumps(schema(shape, **options)).replace('"integer"', '"number"'))


@fault("model.schema", "record-is-asked-for-unwrapped", google, "body")
def sends_no_schema_in_one_dialect(body, call):
    return body(replace(call, without=call.without | {"schema"}))


@fault("model.schema", "record-with-a-field-called-value-is-not-unwrapped", ResponseShape, "unwrap")
def unwraps_by_the_look_of_the_answer(unwrap, shape, value):
    return value["value"] if type(value) is dict and "value" in value else unwrap(shape, value)


@fault("model.validated", "answer-without-its-wrapper-is-an-error", ResponseShape, "unwrap")
def takes_a_bare_answer(unwrap, shape, value):
    return unwrap(shape, value) if type(value) is dict else value


@fault("model.prose", "prose-keeps-its-white-space", IncomingAnswer, "value")
def trims_prose(value, incoming):
    return value(incoming).strip() if incoming.call.shape.is_prose else value(incoming)


@fault("model.reported", "usage-and-model-are-those-of-each-reply")
def reports_the_model_that_it_asked_for(complete, provider, request, show):
    return replace(complete(provider, request, show), model=provider.model_for(request.model))


@fault("model.reported", "usage-and-model-are-those-of-each-reply", openai, "body")
def does_not_ask_a_stream_for_its_usage(body, call):
    return body(replace(call, without=call.without | {"stream_options"}))


@fault("model.ceiling", "cap-is-what-is-left-of-the-budget")
def ignores_the_budget_in_the_cap(complete, provider, request, show):
    return complete(provider, replace(request, max_tokens=4096), show)


@fault("model.ceiling", "cap-without-a-budget-is-the-transports", anthropic, "body")
def uses_the_streamed_ceiling_for_a_whole_reply(body, call):
    return body(replace(call, without=call.without | {"stream"}))


@fault("model.ceiling", "cap-is-one-when-the-budget-is-used-up", openai, "body")
def lets_the_cap_fall_to_zero(body, call):
    return body(replace(call, max_tokens=0) if call.max_tokens == 1 else call)


@fault("model.streams", "answer-in-single-characters-is-the-same", IncomingAnswer, "add")
def drops_blank_deltas(add, incoming, part):
    add(incoming, part if part.text.strip() else replace(part, text=""))


@fault("model.streams", "last-piece-may-come-with-the-finish-reason", IncomingAnswer, "add")
def drops_the_text_of_the_last_chunk(add, incoming, part):
    add(incoming, replace(part, text="") if part.reason else part)


@fault("model.partial", "valid-json-cut-at-the-ceiling-is-no-answer", IncomingAnswer, "value")
def binds_a_cut_answer_that_validates(value, incoming):
    if incoming.ending == "truncated" and not incoming.call.shape.is_prose:
        incoming.ending = "finished"
    return value(incoming)


@fault("model.partial", "prose-stream-that-just-closes-is-no-answer", attempts.Attempts, "_receive")
def takes_a_close_for_the_end(receive, tries, incoming):
    try:
        receive(tries, incoming)
    except attempts.Retryable:
        if not incoming.length:
            raise
        incoming.ending = "finished"


@fault("model.stream-retry", "stream-is-not-retried-after-one-delta")
def retries_after_a_delta(complete, provider, request, show):
    with suppress(errors.Unreachable):
        return complete(provider, request, show)
    return complete(provider, request, show)


@fault("fallback.provider-faults", "missing-key-is-not-absorbed", HttpProvider, "_key")
def absorbs_a_missing_key(key, provider):
    try:
        return key(provider)
    except errors.ProviderMisconfigured as error:
        raise errors.RequestRejected(str(error)) from None


@fault("fallback.provider-faults", "rate-limit-is-absorbed")
def does_not_absorb_a_rate_limit(complete, provider, request, show):
    try:
        return complete(provider, request, show)
    except errors.RateLimited as error:
        raise errors.ProviderMisconfigured(str(error)) from None


@fault("fallback.provider-faults", "refusal-is-absorbed")
def takes_a_refusal_for_empty_text(complete, provider, request, show):
    try:
        return complete(provider, request, show)
    except errors.Declined:
        return Completion("", Usage(10, 5), "stub-1")


@fault("model.secrets", "key-in-a-rejection-reaches-no-event", Redactor, "_replace")
def redacts_only_a_key_that_occurs_once(_, redactor, text, secrets):
    return text if text.count(keys.MODEL_KEY) > 1 else text.replace(keys.MODEL_KEY, "[key]")


@fault("model.secrets", "key-comes-from-the-environment", google, "headers")
def sends_no_key_in_one_dialect(headers, key):
    return {}


@fault("flow.map-ceiling", "calls-in-flight-stay-within-the-ceiling", Overlap, "__init__")
def overlaps_one_too_many(start, overlap, provider, tools, ceiling, **others):
    start(overlap, provider, tools, ceiling + 1, **others)


@fault("flow.map-overlap", "failure-waits-for-the-calls-in-flight", Schedule, "drain")
def hangs_up_on_a_failure(drain, schedule):
    schedule.abandon()


@fault("flow.map-overlap", "iteration-in-flight-runs-to-its-end", Schedule, "drain")
def cancels_iterations_between_their_calls(drain, schedule):
    schedule.cancel()
    drain(schedule)


@fault(
    "flow.map-one-person",
    "gate-within-a-branch-makes-the-body-sequential",
    bodies,
    "_nodes_in",
)
def overlaps_a_body_with_a_gate(nodes_in, program, first):
    return (node for node in nodes_in(program, first) if node.kind != "approval")


@fault("model.request", "every-item-of-a-context-list-is-sent")
def reverses_a_context_list(complete, provider, request, show):
    context = [(n, v[::-1] if type(v) is list else v) for n, v in request.context]
    return complete(provider, replace(request, context=context), show)


@fault("model.schema", "prose-after-a-typed-call-has-no-schema", openai, "body")
def turns_json_mode_on_for_prose(body, call):
    return (
        {"response_format": {"type": "json_object"}} | body(call)
        if call.shape.is_prose
        else body(call)
    )


@fault("model.schema", "list-is-asked-for-under-value", ResponseShape, "schema")
def forbids_an_empty_list(schema, shape, **options):
    return json.loads(
        json.dumps(schema(shape, **options)).replace(
            '"type": "array"', '"type": "array", "minItems": 1'
        )
    )


@fault("model.ceiling", "cap-falls-with-each-pass-of-a-loop", budgets, "tokens_left")
def counts_only_output_against_the_cap(left, frame):
    found = left(frame)
    return None if found is None else found + frame.usage.input_tokens


@fault("model.validated", "fraction-is-not-rounded-to-an-int", ResponseShape, "unwrap")
def rounds_a_fraction_for_an_int(unwrap, shape, value):
    value = unwrap(shape, value)
    return round(value) if shape.type_text == "int" and type(value) is float else value


@fault("model.stream-retry", "prose-cut-at-the-ceiling-is-no-answer")
def asks_again_when_cut_off(complete, provider, request, show):
    with suppress(errors.Truncated):
        return complete(provider, request, show)
    return complete(provider, request, show)


@fault("flow.map-event-order", "replies-in-reverse-keep-the-order", Schedule, "elements")
def takes_the_last_two_elements_in_the_wrong_order(elements, schedule):
    schedule._values = [*schedule._values[:-2], *schedule._values[:-3:-1]]
    return elements(schedule)


@fault("model.ceiling", "cap-is-what-is-left-of-the-budget", openai, "body")
def asks_for_two_answers(body, call):
    return body(call) | {"n": 2}


@fault("model.request", "prose-may-look-like-a-conversation", anthropic, "body")
def stops_at_the_next_turn(body, call):
    return body(call) | {"stop_sequences": ["\n\nHuman:"]}


@fault("model.request", "prompt-is-sent-as-it-is-rendered", live, "_user_message")
def changes_line_ends(message, request):
    return message(request).replace("\r\n", "\n")


@fault("model.request", "request-has-the-headers-of-its-dialect", anthropic, "headers")
def names_no_version(headers, key):
    return {"x-api-key": key}


@fault("model.request", "pinned-model-is-named", openai, "endpoint")
def adds_to_a_whole_endpoint(endpoint, *given):
    return f"{endpoint(*given)}/chat/completions"


@fault("model.request", "pinned-model-is-named", google, "endpoint")
def does_not_ask_for_an_event_stream(endpoint, *given):
    return endpoint(*given).partition("?")[0]


@fault("model.streams", "answer-in-several-blocks-is-read-whole", anthropic, "read")
def reads_only_the_first_block(read, event, **options):
    return read({"type": "ping"} if event.get("index") else event, **options)


@fault("model.streams", "answer-in-several-blocks-is-read-whole", google, "read")
def reads_only_the_first_part(read, event, **options):
    del event["candidates"][0]["content"]["parts"][1:]
    return read(event, **options)


@fault("model.reported", "usage-and-model-are-those-of-each-reply")
def drops_the_date_from_a_models_name(complete, provider, request, show):
    completion = complete(provider, request, show)
    return replace(completion, model=completion.model.removesuffix("-20260115"))


@fault("model.schema", "list-is-asked-for-under-value", google, "body")
def does_not_turn_the_schema_on(body, call):
    del (sent := body(call))["generationConfig"]["responseMimeType"]
    return sent
