"""The `ingot-ref` command."""

import sys


def main() -> None:
    # A runner starts the adapter once for each case, so it does not wait for click to load.
    match sys.argv[1:]:
        case ["adapter", argument] if argument == "--worker" or not argument.startswith("-"):
            from ingot_ref import adapter

            sys.exit(adapter.main(argument))
    from ingot_ref.cli import cli

    cli(prog_name="ingot-ref")


if __name__ == "__main__":
    main()
