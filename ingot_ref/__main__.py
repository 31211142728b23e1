"""The `ingot-ref` command."""

import atexit
import gc
import sys

from ingot_ref.io.terminals import guard_standard_streams


def main() -> None:
    # A document is millions of small objects and no cycles, so looking for garbage is time lost.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    guard_standard_streams()
    _load_msgspec()
    # The adapter starts for each case, and `test` at each save, so neither waits for click.
    match sys.argv[1:]:
        case ["adapter", argument] if argument == "--worker" or not argument.startswith("-"):
            from ingot_ref import adapter

            sys.exit(adapter.main(argument))
        case ["test", *words] if len(words) <= 2 and not any(w.startswith("-") for w in words):
            from ingot_ref.cli import test

            sys.exit(test.main(test.TestFlags(*words)))  # type: ignore[arg-type]
    from ingot_ref.cli.commands import cli

    cli(prog_name="ingot-ref", windows_expand_args=False)


def _load_msgspec() -> None:
    """Import msgspec without `typing_extensions`, which would add a sixth to a short replay."""
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        import msgspec  # noqa: F401

        del sys.modules["typing_extensions"]


if __name__ == "__main__":
    main()
