"""The commands of `ingot-conform`. Each is the `command` of the module that has its name."""

import errno
import io
import signal
import sys
from importlib import import_module
from types import FrameType
from typing import Any

import click

from ingot_conform.cli import check
from ingot_ref.errors import IngotError
from ingot_ref.io.text import printable

_COMMANDS = ("add", "bless", "coverage", "diff", "explain", "fuzz", "report", "validate")
CANNOT_JUDGE = 2


class _Commands(click.Group):
    """Imports only the command that is run, and turns errors and signals into exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), _interrupt)
        # A terminal that lacks a character gets an escape, and not a traceback.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except (IngotError, OSError) as error:
            if isinstance(error, OSError) and error.errno == errno.EPIPE:
                raise  # A reader such as `head` has closed the pipe, which click handles.
            click.echo(f"error: {printable(str(error))}", err=True)
            ctx.exit(CANNOT_JUDGE)
        except KeyboardInterrupt as interrupt:
            click.echo("interrupted", err=True)
            ctx.exit(128 + (interrupt.args or (signal.SIGINT,))[0])


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Raise `KeyboardInterrupt`, so that backends are ended. Ignore a repeat of the signal."""
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt(number)


cli = _Commands(
    params=check.command.params,
    callback=check.command.callback,
    help=check.command.help,
    invoke_without_command=True,
    subcommand_metavar="[COMMAND]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
