"""Telling a secret from a setting, by a variable's name and its value.

Both mistakes do harm. A missed secret ends up in a cassette, and a setting that is taken for a
secret is redacted from the user's data.
"""

import re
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
)
_DOUBTFUL_NAME = re.compile(r"\b(KEYS?|TOKENS?|SECRETS?|CREDENTIALS?|PAT|PASS|PWD|AUTH|COOKIE)\b")
_SETTING_NAME = re.compile(
    r" (FILE|PATH|DIR|URL|URI|ENDPOINT|HOST|DOMAIN|ID|NAME|USER|USERNAME|TYPE|MODE|METHOD|POLICY"
    r"|PREFIX|HEADER|LENGTH|LIMIT|TTL|ARN)$"
)

_SECRET_INSIDE = re.compile(
    r"""
      ://[^/:@\s]*:([^/\s]+)@                                      # postgres://app:SECRET@host
    | ://([\w-]{20,})@                                             # https://SECRET@host
    | (?i:[?&][\w.-]*(?:api_?key|token|secret|signature|\bsig|\bkey))=([^&\#\s]{8,})
    | (?i:password|\bpwd|accountkey)=([^;&\s]+)                    # Server=db;Password=SECRET
    | \bBearer\ ([\w.~+/=-]{8,})
    | ://(?:hooks\.slack\.com|discord\.com/api/webhooks)/\S+/([\w-]{16,})
    | \b((?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|[sr]k_(?:live|test)_|sk-|AIza)[\w-]{20,})
    | \b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)                          # A JSON Web Token
    | (-----BEGIN[A-Z ]*PRIVATE\ KEY-----[^-]+-----END[A-Z ]*PRIVATE\ KEY-----)
    """,
    re.VERBOSE,
)
_LOCATION = re.compile(
    r"(\w+://|/[a-zA-Z][a-z]{,15}/|~/|\.\.?/|[A-Za-z]:\\).*|[\w./-]+\.[a-z]{2,4}"
)
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
# Local servers are given stand-ins such as `ollama`, and an answer may well use that word.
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
    """Return whether the whole value of a variable that may be a setting is a secret."""
    words = " ".join(_WORD_OR_NUMBER.findall(name)).upper()
    if _SETTING_NAME.search(words):
        return False
    if _SECRET_NAME.search(words) and "CREDENTIAL" not in words:
        return True
    # `GOOGLE_APPLICATION_CREDENTIALS` and `SSH_KEY` hold paths.
    if _LOCATION.fullmatch(value):
        return False
    if _SECRET_NAME.search(words):
        return True
    return bool(_DOUBTFUL_NAME.search(words)) and _looks_generated(value)


def secrets_inside(value: str) -> list[str]:
    """Return the secrets that show by their form alone, such as the password in a URL."""
    found = []
    for match in _SECRET_INSIDE.finditer(value):
        secret = next(filter(None, match.groups()))
        # In `postgres://inventory:inventory@db`, the password is also a name that data may hold.
        if is_ordinary_text(secret) or value.count(secret) > 1:
            found.append(match[0].removeprefix("://"))
        else:
            found += [secret, unquote(secret)]
    return found


def _looks_generated(value: str) -> bool:
    """Return whether `value` is unlike `PLATFORM2`, `customer_id` or `createdAt`."""
    if any(len(_WORD_OR_NUMBER.findall(piece)) > 4 for piece in re.split(r"[\W_]+", value)):
        return True
    return len(value) >= 16 and bool(re.search(r"[0-9]{5}|[a-z]{20}|[A-Z]{20}", value))
