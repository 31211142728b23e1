"""The `ingot-conform` command."""

from ingot_conform.cli import cli
from ingot_ref.io.terminals import guard_standard_streams


def main() -> None:
    guard_standard_streams()
    cli(prog_name="ingot-conform", windows_expand_args=False)


if __name__ == "__main__":
    main()
