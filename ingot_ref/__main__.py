"""The `ingot-ref` command."""

import atexit
import gc
import sys


def main() -> None:
    # A document is millions of small objects and no cycles, so looking for garbage is time lost.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # A runner starts the adapter once for each case, so it does not wait for click to load.
    match sys.argv[1:]:
        case ["adapter", argument] if argument == "--worker" or not argument.startswith("-"):
            from ingot_ref import adapter

            sys.exit(adapter.main(argument))
    from ingot_ref.cli import cli

    cli(prog_name="ingot-ref")


if __name__ == "__main__":
    main()
