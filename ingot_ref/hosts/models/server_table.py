"""Tables of server-specific knowledge: which features servers lack, and what their errors mean.

Patterns are case-insensitive. Each is tried on every server, because gateways pass on the messages
of the servers behind them. A comment names the server that a message comes from.
"""

from typing import Literal, NamedTuple, TypeAlias

from ingot_ref.errors import (
    Declined,
    HostError,
    InvalidResponse,
    ProviderMisconfigured,
    RequestRejected,
    Truncated,
)
from ingot_ref.hosts.fallbacks import UnknownRejection
from ingot_ref.hosts.models.exchange import Feature

# Features that servers are known to lack. This only saves a request that would be refused.

LACKS: list[tuple[str, set[Feature]]] = [  # By `kind host model`.
    (r"^google ", {"max"}),
    (r" (api\.openai\.com|\S+\.openai\.azure\.com) ", {"max_tokens"}),
    (r" api\.mistral\.ai ", {"max_completion_tokens"}),
    (r" api\.deepseek\.com ", {"schema"}),
    (r"[ /](o[134]|gpt-5|gpt-5\.1(?!-codex-max))(-|$)", {"xhigh", "max"}),
    (r"[ /]gemini-(2\.5|3|3\.1)-", {"xhigh", "max"}),
    (r"[ /]gemini-3-pro", {"medium"}),
]

# Finish reasons. A reason that is not listed means that the answer is finished, except on Gemini.

Ending: TypeAlias = Literal["none", "finished", "truncated", "declined", "interrupted", "unusable"]
ENDINGS: list[tuple[str, Ending]] = [
    (r"^(null|none|finish_reason_unspecified)$", "none"),
    (r"length|max_?(output_?|new_?)?tokens|token_limit|context_(window|limit)|trunc", "truncated"),
    (r"refus|filter|safety|block|prohibited|recitation|guardrail|moderat", "declined"),
    (r"^(spii|language|sensitive|error_toxic)$", "declined"),  # Gemini, Zhipu, Cohere
    (r"^(escalation|model_armor|pup_limited_disabled)$", "declined"),  # Gemini
    (r"^continuation$", "truncated"),  # Gemini
    (r"insufficient_system_resource", "interrupted"),  # DeepSeek
    (r"error|abort|cancel|time_?out|overload|interrupt|incomplete", "interrupted"),
    (r"tool|function_call|pause_turn|malformed|failed|repetition|(^|_)other$", "unusable"),
]

# Tags around the reasoning that a model writes before its answer.

THINK = ("<think>", "</think>")  # DeepSeek, Qwen and most open models
OTHER_REASONING_MARKS = [
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),  # Magistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),  # gpt-oss
]

# Patterns for errors about the output ceiling, and for the numbers in them.

CEILING = r"max(imum)?[_ ]?(completion[_ ]?|output[_ ]?|new[_ ]?)?tokens|(output|completion) tokens"
TOO_HIGH = (
    r"too (large|high|big|many)|exceed|greater|larger|at most|less than|range|limit|maximum|超"
)
SHARED_WITH_PROMPT = r"context|window|model[_ ]len|total|prompt|input tokens"
WINDOW = [  # The most tokens in a prompt and its answer together.
    r"max_total_tokens=(\d+)",  # vLLM
    r"`max_new_tokens` must be <= (\d+)\. Given",  # TGI, Together
    r"exceed context limit: \d+ \+ \d+ > (\d+)",  # Anthropic
    r"request too large.{0,200}limit (\d+), requested",  # A minute's tokens: Groq, OpenAI
    r"model token limit: (\d+)",  # Moonshot
    r"current length is \d+ while limit is (\d+)",  # Cerebras
    r"(\d+) maximum context length",  # Mistral
    r"maximum model length is (\d+)",
    r"(?:context[_ ](?:length|window|size|limit)|max_model_len)(?: is| of| is only)?[ :=(]+(\d+)",
]
PROMPT_TOKENS = [
    r"(?<!at least )\b(\d+) (?:`?inputs?`? tokens|prompt tokens|tokens from the input)",
    r"\((\d+) (?:in the messages|in your prompt|of text input)",  # OpenAI, vLLM, OpenRouter
    r"(?:messages resulted in|request \(|the input \() ?(\d+) tokens",  # OpenAI, llama.cpp, SGLang
    r"exceed context limit: (\d+) \+",  # Anthropic
    r"prompt (?:contains|has) (\d+) tokens",  # Mistral
]
TOTAL_TOKENS = [r"limit \d+, requested (\d+)", r"current length is (\d+) while"]
AFFORDABLE_TOKENS = [r"can only afford (\d+)"]  # OpenRouter
FIRST_CEILING_REFUSED = [r"(\d+) \(exclusive\)", r"(?:less than|must be <) `?(\d+)"]  # Gemini
HIGHEST_CEILING = [
    r"\[\d+, ?(\d+)\]",  # DeepSeek, Alibaba
    r"(?:at most|up to a maximum of|or equal to|<=|between \d+ and) `?(\d+)",  # OpenAI, Groq
    r"> (\d+), which is the maximum",  # Anthropic
    r"max_tokens > (\d+) must",  # Fireworks
]

# Patterns for errors about an unsupported part of the request.

UNKNOWN_FIELD = (
    r"extra[_ ](forbidden|inputs|fields|arguments)|additional properties|unsupported[_ ]param"
    r"|(unknown|unrecogni[sz]ed|unexpected)[_ ](request )?(param|field|name|arg|key|propert)"
)
UNSUPPORTED = (
    rf"{UNKNOWN_FIELD}|unsupported|unavailable|unknown|unrecogni[sz]ed|same time|both|instead"
    r"|n(o|')t (\w+ )?(support|allow|permit|enabl|implement|availab|accept)|must be verified"
    r"|only supports?|disabled"
)
# Errors also mention these fields for other reasons, so `UNSUPPORTED` must match too.
NAMED_AS_UNSUPPORTED: list[tuple[str, Feature]] = [
    (r"\bmax_tokens", "max_tokens"),
    (r"max_completion_tokens", "max_completion_tokens"),
    (r"\bsystem\b|system_?instruction|developer instruction", "system"),
]
_FORMAT = r"response[_ ]?format|structured[_ ]output|output_config(?!\.effort)|output format"
NAMED: list[tuple[str, Feature]] = [
    (r"stream_options|include_usage", "stream_options"),
    (r"\bstream(ing|GenerateContent)?\b", "stream"),
    (rf"{_FORMAT}|schema|grammar|guided", "schema"),
    (rf"{_FORMAT}|json[_ ](object|mode)|response_?mime_?type", "json_mode"),
    (r"json[_ ]mode", "schema"),  # Some servers call a schema that.
    (r"effort|think value|thinking|output_config(?!\.format)", "effort"),
    (r"thinking", "thinking_budget"),
    (r"roles must alternate", "system"),  # Chat templates with no system role
]
THIS_SCHEMA = r"invalid (json )?schema|too (complex|large|many)|recursi|\$ref|\$defs|anyOf|nesting"
"""Matches an error which says that the server supports schemas, but not the one it was sent."""


# What an error means. The first row that matches wins.


class Meaning(NamedTuple):
    pattern: str
    error: type[HostError]
    advice: str = ""


KEY = "check its API key"
BILLING = "check the account's billing"
MODEL = "check the model's name, and the base URL"
URL = "check the base URL"
PROXY = "check the proxy's credentials and rules"
LOWER_CEILING = "pass --max-output-tokens with a number that it takes"

MEANINGS = [
    Meaning(
        r"(organization|account|project|workspace)[_ ](has been |is |was )?"
        r"(disabled|suspended|deactivated|flagged|on[_ ]hold|not active)|SERVICE_DISABLED"
        r"|access was terminated"
        r"|location is not supported|unsupported_country|not available in your (country|region)",
        ProviderMisconfigured,
        "check the account",
    ),
    Meaning(  # OpenRouter, OpenAI, Azure, xAI, Alibaba, DeepSeek
        r"flagged|moderation|content[_ ](filter|policy|management|violates)|usage polic"
        r"|invalid_prompt|data_?inspection_?failed|content exists risk|guardrail|prohibited_content"
        r"|(unsafe|sensitive|inappropriate) content",
        Declined,
    ),
    Meaning(r"json_validate_failed", InvalidResponse),  # Groq
    Meaning(r"output limit was reached", Truncated),  # OpenAI
    Meaning(  # One prompt is too long, or little is left of the budget.
        r"(prompt|input) (is )?too long|input token count|maximum prompt length|input length should"
        r"|below[_ ]min|max_tokens must be at least|context window is full"
        r"|tokens to keep from the initial prompt|trying to keep the first"  # LM Studio
        r"|exceeds the available context size\.",  # llama.cpp, where it gives no number
        RequestRejected,
    ),
    Meaning(  # Anthropic, OpenAI, Gemini, Moonshot, Alibaba, xAI, Zhipu, LiteLLM, OpenRouter
        r"credit balance|spend(ing)?[_ ](limit|cap)|API usage limits|insufficient[_ ]"
        r"(quota|balance|credit|funds)|billing_(error|hard_limit|not_active|disabled)|arrearage"
        r"|exceeded_current_quota|credits are depleted|(out of|any|available) credits|limit: 0\b"
        r"|enable billing|budget[_ ](has been )?exceeded|payment required|余额不足|欠费"
        r"|exceeded ?budget|free-models-per-day",
        ProviderMisconfigured,
        BILLING,
    ),
    Meaning(  # Gemini, which asks for a wait of seconds all the same.
        r"RequestsPerDay|Tokens\w{,20}PerDay|requests_per_(model_per_)?day",
        ProviderMisconfigured,
        "the day's quota is used up; wait until it is reset, or raise it",
    ),
    Meaning(  # Anthropic
        r"anthropic-workspace-id|not scoped to a workspace",
        ProviderMisconfigured,
        "set ANTHROPIC_WORKSPACE_ID to the id of the workspace",
    ),
    Meaning(  # Gemini and xAI report a bad key as 400.
        r"API_KEY_INVALID|(invalid|incorrect|missing)[_ ](x-)?api[_ -]?key"
        r"|api key (is )?(not valid|expired|invalid)",
        ProviderMisconfigured,
        KEY,
    ),
    Meaning(
        r"model_?(not_?found|decommissioned|not_supported|not_available)|model not exist"
        r"|(invalid|unknown|no such)[_ ]model|not a (valid|chat) model|no models? loaded"
        r"|\bmodel:? (\S+ )?(was |is )?(not found|does not exist)|only supported in v1/responses"
        r"|DeploymentNotFound|operation does not work with the specified model",
        ProviderMisconfigured,
        MODEL,
    ),
    Meaning(  # Ollama, vLLM, LM Studio
        r"does not support (chat|generate)|requires more system memory"
        r"|(unable|failed) to load model|must provide a chat template",
        ProviderMisconfigured,
        "the server cannot run this model",
    ),
    Meaning(  # LM Studio, nginx, Go
        r"unexpected endpoint|HTTP request (was sent )?to (an )?HTTPS", ProviderMisconfigured, URL
    ),
]
"""These are checked before any attempt to drop a feature from the request."""

LAST_MEANINGS = [
    Meaning("|".join(WINDOW), RequestRejected),  # No ceiling lets this prompt fit.
    Meaning(CEILING, ProviderMisconfigured, LOWER_CEILING),
    Meaning(r"messages or completion", UnknownRejection, LOWER_CEILING),  # Groq: one is too long.
    Meaning(
        rf"{UNKNOWN_FIELD}|unsupported[_ ]value|anthropic-version|api-version",
        ProviderMisconfigured,
        "every call would be refused; check the provider's `kind`, and the base URL",
    ),
]
"""These are checked last, when the request is called invalid and no change to it can help."""

ADVICE_FOR_STATUS = {
    401: KEY,  # [fallback.not-refused-setup]
    402: BILLING,
    403: KEY,
    404: MODEL,
    407: PROXY,
    410: MODEL,
    **dict.fromkeys([405, 406, 411, 414, 415, 421, 426, 431, 501, 505], URL),
}
"""Advice for the statuses which mean that every call would fail."""
PROXY_STATUSES = {403, 407, 502, 503, 504}
RETRYABLE_STATUSES = {408, 409, 425, 429, 498}
"""The statuses that are worth retrying, besides those from 500 up."""

STATUS_OF_ERROR_TYPE = {  # For an error that comes after a status of 200.
    "invalid_request_error": 400,
    "invalid_argument": 400,
    "badrequesterror": 400,
    "validation": 422,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
DAILY_LIMIT = r"(requests|tokens) per day"  # Groq, OpenAI
"""If this matches and the delay is too long to wait, every later call would fail too."""
SECONDS_TO_WAIT = [
    r'"retryDelay": ?"(\d{1,12}(?:\.\d+)?)s"',
    r"(?:try again|retry) in (\d{1,12}(?:\.\d+)?) ?s",
]
