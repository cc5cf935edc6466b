"""The command-line interface. Commands import their dependencies when they run, so that `--help` is fast."""

import errno
import io
import sys
import warnings

import click

from gnnkg import __version__
from gnnkg.cli import inference, runs, studies
from gnnkg.errors import InputError


@click.group(
    commands=[*runs.COMMANDS, *inference.COMMANDS, *studies.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def gnnkg() -> None:
    """Knowledge-graph completion with and without GCNs. To begin, run: gnnkg train"""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Note: {message}", err=True)
            gnnkg.main(arguments, "gnnkg", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _report_failure(error.format_message(), error.exit_code)
    except InputError as error:
        _report_failure(str(error), 1)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        if error.errno == errno.ENOSPC:
            message += " Free some space and repeat the command; saved files are intact."
        _report_failure(message, 1)
    except click.Abort:
        _report_failure("Interrupted. A train or study command resumes when it is repeated.", 130)


def _report_failure(message: str, exit_code: int) -> None:
    click.echo(f"Error: {message}", err=True)
    sys.exit(exit_code)
