"""The `ingot-conform` command."""

import atexit
import gc

from ingot_ref.io.terminals import guard_standard_streams


def main() -> None:
    # Imports and documents are many objects and few cycles, so looking for garbage is time lost.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    guard_standard_streams()
    from ingot_conform.cli import cli

    cli(prog_name="ingot-conform", windows_expand_args=False)


if __name__ == "__main__":
    main()
