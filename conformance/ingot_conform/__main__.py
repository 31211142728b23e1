"""The `ingot-conform` command."""

import atexit
import gc


def main() -> None:
    # Modules, cases and streams hold no garbage, so looking for it so often is time lost.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from ingot_conform.cli import cli

    cli(prog_name="ingot-conform")


if __name__ == "__main__":
    main()
