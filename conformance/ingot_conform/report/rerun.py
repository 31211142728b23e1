"""The command that runs a case again."""

from ingot_conform.backend import DEFAULT_TIMEOUT
from ingot_conform.suite.versions import NEWEST
from ingot_ref.io import shell


def rerun_command(**settings: object) -> str:
    """Return `ingot-conform` with a flag for each setting that is not its default."""
    defaults = {"compare": "bytes", "timeout": DEFAULT_TIMEOUT, "repeat": 1, "spec": NEWEST}
    words = ["ingot-conform"]
    for name, given in settings.items():
        for value in given if isinstance(given, tuple) else (given,):
            if not value or value == defaults.get(name):
                continue
            words.append(f"--{name}")
            if type(value) is float:
                words.append(str(value).removesuffix(".0"))
            elif value is not True:
                words.append(str(value))
    return shell.join(words)
