"""The made-up secrets of a live run, and the environment that carries them.

They are the same for every request, so a worker that is started once has them all.
"""

import os
import re
from collections.abc import Mapping

MODEL_KEY_VARIABLE, MODEL_KEY = "INGOT_CONFORM_MODEL_KEY", "made-up-model-key-7c41e9b05d2a86f3"
TOOL_TOKEN_VARIABLE, TOOL_TOKEN = "INGOT_CONFORM_TOOL_TOKEN", "made-up-tool-token-b83d5f1a60c7e492"
LISTED_VARIABLE, UNLISTED_VARIABLE = "INGOT_CONFORM_LISTED", "INGOT_CONFORM_UNLISTED"
"""Both are set. A case names the first in `pass-env`, and none names the second."""
UNSET_VARIABLE = "INGOT_CONFORM_UNSET"

VARIABLES = {
    MODEL_KEY_VARIABLE: MODEL_KEY,
    TOOL_TOKEN_VARIABLE: TOOL_TOKEN,
    LISTED_VARIABLE: "listed-for-the-tool-server",
    UNLISTED_VARIABLE: "not-for-any-tool-server",
}

_LEADS_ELSEWHERE = re.compile(
    rf"\w*_proxy|(INGOT_\w+|OPENAI|ANTHROPIC|GOOGLE_GEMINI)_BASE_URL|{UNSET_VARIABLE}",
    re.IGNORECASE,
)


def environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """Return `inherited` with the made-up secrets, and nothing that could redirect a request."""
    kept = {name: v for name, v in inherited.items() if not _LEADS_ELSEWHERE.fullmatch(name)}
    # The exemption also covers a proxy that is set for the whole system.
    direct = dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost")
    no_user_settings = {"INGOT_CONFIG_DIR": os.path.join(os.path.dirname(__file__), "no-settings")}
    return kept | direct | no_user_settings | VARIABLES
