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

# The other patterns are compiled on first use, since most commands need none of them.
# These are matched against a name's words, in capitals and joined by spaces.
_SECRET_NAME = (
    r"(PASSWORD|PASSWD|PASSPHRASE)\b"
    r"|(SECRET|TOKEN|\bCREDENTIALS?| PAT| PASS| PWD| PW| AUTH)( \d+)?$"
    r"|(API|ACCESS|SECRET|PRIVATE|ADMIN|MASTER|SIGNING|ENCRYPTION|LICENSE) ?KEY( \d+)?$"
    r"|\b(API ?KEY|SECRET) (VALUE|PROD|PRODUCTION|STAGING|DEV|TEST)$"
)
_DOUBTFUL_NAME = (
    r"(KEYS?|TOKENS?|SECRETS?|CREDENTIALS?|PASS|PASSCODE|PWD)\b"
    r"|\b(PAT|AUTH|AUTHORIZATION|BEARER|JWT|COOKIE|SIG|SIGNATURE)\b"
)
_SETTING_NAME = (
    r" (FILE|PATH|DIR|URL|URI|ENDPOINT|HOST|DOMAIN|(?<!VAULT SECRET )ID|NAME|USER|USERNAME|TYPE"
    r"|MODE|METHOD|POLICY|PREFIX|HEADER|LENGTH|LIMIT|TTL|ARN|ADDRESS|TENANT|SCHEME|ALGORITHM|ROUNDS"
    r"|STORE|FIELD|COMMAND|CMD)$|\bPUBLIC KEY$"
)
_SWITCH_NAME = r"(USE|SKIP|REQUIRE|ENABLE|DISABLE|MAX|MIN) "
_PATH_NAME = r"CREDENTIAL|PRIVATE KEY"
"""These names may hold either the secret or the path of its file."""
_SETTING_VALUE = (
    r"(?i:true|false|none|basic|oauth2?|kerberos|anonymous|scram-sha-\d+|api[_-]?key)"
    r"|<\|\w+\|>|\[[A-Z]+\]"
)
"""Names that only look secret: a switch, a way to log in, or a tokenizer's special token."""

_SECRET_INSIDE = r"""(?x)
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
    """
# A name and a value in a query, a connection string, a header, a command line or JSON. The value is
# in a lookahead, because it may hold further pairs.
_PAIR = r"""(?x)
    (?<![\w.-]) ([\w.-]+) (?:\ ?=\ ?|":\ ?|:\ )
    (?=( "[^"]+" | '[^']+' | (?:(?!,[\w-]+=)[^;&\s"])+ ))
    """
_CAMEL_CASE = r"[a-z]*([A-Z][a-z]+)+"
_LOCATION = r"(\w+://|/[a-zA-Z][a-z]{,15}/|~/|\.\.?/|[A-Za-z]:\\).*|[\w./-]+\.[a-z]{2,4}"
_WORD_OR_NUMBER = r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+"
# Local servers are given dummy keys such as `ollama`, and an answer may well use that word.
_ORDINARY_TEXT = (
    r"[A-Za-z][a-z]{,6}|[A-Z]{,7}|[0-9]{,5}|(?i:anything|something|whatever|placeholder|password"
    r"|required|disabled|localhost|postgres|changeme|llamafile|llama[.-]?cpp|lm-?studio"
    r"|not-?needed|no-key|api-key)"
)


def is_vendor_variable(name: str) -> bool:
    """Return whether a well-known model vendor reads its key from this variable."""
    return bool(_VENDOR_VARIABLE.fullmatch(name))


def is_ordinary_text(secret: str) -> bool:
    """Return whether data could hold this secret by chance."""
    return bool(re.fullmatch(_ORDINARY_TEXT, secret))


def is_secret(name: str, value: str) -> bool:
    """Return whether a variable's whole value is a secret, judging by its name and its form."""
    words = " ".join(re.findall(_WORD_OR_NUMBER, name)).upper()
    if re.search(_SETTING_NAME, words) or re.fullmatch(_SETTING_VALUE, value):
        return False
    is_secret_name = re.search(_SECRET_NAME, words) and not re.match(_SWITCH_NAME, words)
    if is_secret_name and not re.search(_PATH_NAME, words):
        return True
    # `GOOGLE_APPLICATION_CREDENTIALS` and `SSH_KEY` hold paths.
    if re.fullmatch(_LOCATION, value):
        return False
    if is_secret_name:
        return True
    return bool(re.search(_DOUBTFUL_NAME, words)) and _looks_generated(value)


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
    for match in re.finditer(_SECRET_INSIDE, value):
        yield next(filter(None, match.groups())), match[0].removeprefix("://")
    for match in re.finditer(_PAIR, value):
        name, text = match[1], match[2].strip("\"'")
        # Of `Bearer SECRET`, the loop above has found the part that matters.
        if text and is_secret(name, text) and not re.search(_SECRET_INSIDE, text):
            yield text, match[0] + match[2]


def _looks_generated(value: str) -> bool:
    """Return whether `value` looks random, unlike `PLATFORM2`, `customer_id` or `createdAt`."""
    for piece in re.split(r"[\W_]+", value):
        if len(re.findall(_WORD_OR_NUMBER, piece)) > 4 and not re.fullmatch(_CAMEL_CASE, piece):
            return True
    return len(value) >= 16 and bool(
        re.search(r"[0-9]{9}|[0-9a-f-]{16}|[a-z]{20}|[A-Z]{20}", value)
    )
