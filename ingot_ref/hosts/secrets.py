"""Tells a secret from an ordinary setting, by a variable's name and its value.

Both mistakes do harm. A missed secret ends up in a cassette, and a setting that is taken for a
secret is redacted from the user's data.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

_VENDOR_VARIABLE = re.compile(
    r"(ANTHROPIC|OPENAI|AZURE_OPENAI|GEMINI|GOOGLE|GOOGLE_GENERATIVE_AI|CEREBRAS|COHERE|CO|DEEPSEEK"
    r"|FIREWORKS|GROQ|MISTRAL|OPENROUTER|PERPLEXITY|TOGETHER|XAI)_(API_KEY|ADMIN_KEY|AUTH_TOKEN)"
    r"|HF_TOKEN|AWS_BEARER_TOKEN_BEDROCK",
    re.IGNORECASE,
)

# These are matched against a name's words, in capitals and joined by spaces.
_SECRET_NAME = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE)\b"
    r"|(SECRET|TOKEN|\bCREDENTIALS?| PAT| PASS| PWD| PW| AUTH)( \d+)?$"
    r"|(API|ACCESS|SECRET|PRIVATE|ADMIN|MASTER|SIGNING|ENCRYPTION|LICENSE) ?KEY( \d+)?$"
    r"|\b(API ?KEY|SECRET) (VALUE|PROD|PRODUCTION|STAGING|DEV|TEST)$"
)
_DOUBTFUL_NAME = re.compile(
    r"(KEYS?|TOKENS?|SECRETS?|CREDENTIALS?|PASS|PASSCODE|PWD)\b"
    r"|\b(PAT|AUTH|AUTHORIZATION|BEARER|JWT|COOKIE|SIG|SIGNATURE)\b"
)
_SETTING_NAME = re.compile(
    r" (FILE|PATH|DIR|URL|URI|ENDPOINT|HOST|DOMAIN|(?<!VAULT SECRET )ID|NAME|USER|USERNAME|TYPE"
    r"|MODE|METHOD|POLICY|PREFIX|HEADER|LENGTH|LIMIT|TTL|ARN|ADDRESS|TENANT|SCHEME|ALGORITHM|ROUNDS"
    r"|STORE|FIELD|COMMAND|CMD)$|\bPUBLIC KEY$"
)
_SWITCH_NAME = re.compile(r"(USE|SKIP|REQUIRE|ENABLE|DISABLE|MAX|MIN) ")
_PATH_NAME = re.compile(r"CREDENTIAL|PRIVATE KEY")
"""These names may hold either the secret or the path of its file."""
_SETTING_VALUE = re.compile(
    r"(?i:true|false|none|basic|oauth2?|kerberos|anonymous|scram-sha-\d+|api[_-]?key)"
    r"|<\|\w+\|>|\[[A-Z]+\]"
)
"""Names that only look secret: a switch, a way to log in, or a tokenizer's special token."""

_SECRET_INSIDE = re.compile(
    r"""
      ://[^/:@\s]*:(?!\d+[/?,])((?:[^@\s]*/)?[^/\s]+)@             # postgres://app:SECRET@host
    | (?<!ssh)://([\w-]{20,})@                                     # https://SECRET@host
    | ^[\w.-]+:(?!//)(\S+)@(?:tcp|unix)\(                          # app:SECRET@tcp(host)/db
    | :thin:\w+/(\S+)@                                             # jdbc:oracle:thin:app/SECRET@
    | \bBearer\ ([\w.~+/=-]{8,})
    | \b(?:Basic|Token)\ ([\w.~+/=-]{16,})
    | ://(?:hooks\.slack\.com|discord\.com/api/webhooks)/\S+/([\w-]{16,})
    | \b((?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|[sr]k_(?:live|test)_|sk-|AIza)[\w-]{20,})
    | \b((?:hf|npm)_[A-Za-z0-9]{30,})
    | \b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)                          # A JSON Web Token
    | (-----BEGIN[A-Z ]*PRIVATE\ KEY-----[^-]+-----END[A-Z ]*PRIVATE\ KEY-----)
    """,
    re.VERBOSE,
)
# A name and a value in a query, a connection string, a header, a command line or JSON. The value is
# in a lookahead, because it may hold further pairs.
_PAIR = re.compile(
    r"""
    (?<![\w.-]) ([\w.-]+) (?:\ ?=\ ?|":\ ?|:\ )
    (?=( "[^"]+" | '[^']+' | (?:(?!,[\w-]+=)[^;&\s"])+ ))
    """,
    re.VERBOSE,
)
_CAMEL_CASE = re.compile(r"[a-z]*([A-Z][a-z]+)+")
_LOCATION = re.compile(
    r"(\w+://|/[a-zA-Z][a-z]{,15}/|~/|\.\.?/|[A-Za-z]:\\).*|[\w./-]+\.[a-z]{2,4}"
)
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
# Local servers are given dummy keys such as `ollama`, and an answer may well use that word.
_ORDINARY_TEXT = re.compile(
    r"[A-Za-z][a-z]{,6}|[A-Z]{,7}|[0-9]{,5}|(?i:anything|something|whatever|placeholder|password"
    r"|required|disabled|localhost|postgres|changeme|llamafile|llama[.-]?cpp|lm-?studio"
    r"|not-?needed|no-key|api-key)"
)


def is_vendor_variable(name: str) -> bool:
    """Return whether a well-known model vendor reads its key from this variable."""
    return bool(_VENDOR_VARIABLE.fullmatch(name))


def is_ordinary_text(secret: str) -> bool:
    """Return whether data could hold this secret by chance."""
    return bool(_ORDINARY_TEXT.fullmatch(secret))


def is_secret(name: str, value: str) -> bool:
    """Return whether a variable's whole value is a secret, judging by its name and its form."""
    words = " ".join(_WORD_OR_NUMBER.findall(name)).upper()
    if _SETTING_NAME.search(words) or _SETTING_VALUE.fullmatch(value):
        return False
    is_secret_name = _SECRET_NAME.search(words) and not _SWITCH_NAME.match(words)
    if is_secret_name and not _PATH_NAME.search(words):
        return True
    # `GOOGLE_APPLICATION_CREDENTIALS` and `SSH_KEY` hold paths.
    if _LOCATION.fullmatch(value):
        return False
    if is_secret_name:
        return True
    return bool(_DOUBTFUL_NAME.search(words)) and _looks_generated(value)


def secrets_inside(value: str) -> list[str]:
    """Return the parts of `value` that have the form of a secret, such as a password in a URL."""
    found = []
    for secret, in_context in _secrets_with_context(value):
        # In `postgres://inventory:inventory@db`, the password is also a name that data may hold.
        if is_ordinary_text(secret) or value.count(secret) > 1:
            found.append(in_context)
        else:
            found += [secret, unquote(secret)]
    return found


def _secrets_with_context(value: str) -> Iterator[tuple[str, str]]:
    """Yield each secret inside `value`, alone and with the text that marks it as a secret."""
    for match in _SECRET_INSIDE.finditer(value):
        yield next(filter(None, match.groups())), match[0].removeprefix("://")
    for match in _PAIR.finditer(value):
        name, text = match[1], match[2].strip("\"'")
        # Of `Bearer SECRET`, the loop above has found the part that matters.
        if text and is_secret(name, text) and not _SECRET_INSIDE.search(text):
            yield text, match[0] + match[2]


def _looks_generated(value: str) -> bool:
    """Return whether `value` looks random, unlike `PLATFORM2`, `customer_id` or `createdAt`."""
    for piece in re.split(r"[\W_]+", value):
        if len(_WORD_OR_NUMBER.findall(piece)) > 4 and not _CAMEL_CASE.fullmatch(piece):
            return True
    return len(value) >= 16 and bool(
        re.search(r"[0-9]{9}|[0-9a-f-]{16}|[a-z]{20}|[A-Z]{20}", value)
    )
