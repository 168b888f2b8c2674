"""The command line. The commands import what they need when they run, so that help is instant."""

import atexit
import errno
import gc
import io
import os
import shlex
import signal
import sys
from contextlib import suppress
from typing import Any

import click

import wl1lab

from .commands import checking, reading, running, sharing
from .errors import Interrupted, SweepError

RESUMABLE = ("run", "reproduce", "rerun", "repair")
LONG = (*RESUMABLE, "verify")  # These go on whatever becomes of their output.


def _resume_advice(command: str | None) -> str:
    arguments = [word for word in sys.argv[1:] if not word.startswith("--redo=")]
    while "--redo" in arguments:  # Repeating it would discard the new results too.
        place = arguments.index("--redo")
        del arguments[place : place + 2]
    from subprocess import list2cmdline

    line = list2cmdline(arguments) if sys.platform == "win32" else shlex.join(arguments)
    advice = f" Finished trials are saved. To resume: wl1lab {line}"
    return advice if command in RESUMABLE else ""


def _explain(error: BaseException, command: str | None) -> tuple[int, str] | None:
    """The exit status and the message for an error that is no fault of this program."""
    if isinstance(error, KeyboardInterrupt):
        number = error.args[0] if isinstance(error, Interrupted) else signal.SIGINT
        return 128 + number, f"Stopped.{_resume_advice(command)}"
    if isinstance(error, SweepError):
        return 2, f"Error: {error}"
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        cause = (
            f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}."
        )
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return (1, cause + _resume_advice(command)) if full else (2, cause)
    if isinstance(error, wl1lab.cluster.ClusterError):
        return 1, f"Error: {error}"
    if isinstance(error, ValueError) and isinstance(error, wl1lab.solvers.InputError):
        return 2, f"Error: {error}"
    return None


def _write_utf8() -> None:
    """To a file or a pipe, Windows would write a code page that lacks most letters."""
    for stream in (sys.__stdout__, sys.__stderr__):
        if isinstance(stream, io.TextIOWrapper) and "PYTHONIOENCODING" not in os.environ:
            with suppress(OSError, ValueError):  # It is closed.
                if not stream.isatty():
                    stream.reconfigure(encoding="utf-8", errors=stream.errors)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Exception, KeyboardInterrupt) as error:
            explained = _explain(error, ctx.invoked_subcommand)
            if explained is None:
                raise
            click.echo(explained[1], err=True)
            ctx.exit(explained[0])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(wl1lab.__version__, prog_name="wl1lab")
@click.pass_context
def main(ctx: click.Context) -> None:
    """A Monte-Carlo laboratory for sparse recovery by weighted l1 minimisation.

    The exit status is 0 when done, 1 if a trial, job or check failed, and 2 for bad input.
    """
    gc.set_threshold(200_000)  # Collecting while the libraries load takes a fifth of start-up.
    atexit.register(gc.freeze)
    _write_utf8()
    if ctx.invoked_subcommand in LONG:
        wl1lab.cluster.internal.make_streams_harmless()
        ctx.call_on_close(wl1lab.cluster.internal.let_go)  # No run follows.


for _command in (*running.COMMANDS, *reading.COMMANDS, *checking.COMMANDS, *sharing.COMMANDS):
    main.add_command(_command)
