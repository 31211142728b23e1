"""The `ingot-conform` command."""

from ingot_conform.cli import cli


def main() -> None:
    cli(prog_name="ingot-conform")


if __name__ == "__main__":
    main()
