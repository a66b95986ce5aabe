"""Parses the command line, and turns failures into a message and an exit code."""

import argparse
import errno
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import Any

from tqdm.contrib.logging import logging_redirect_tqdm

from wordferry.base.errors import InputError, WordferryError
from wordferry.cli.extras import advice
from wordferry.cli.streams import check_files, fill_closed_streams

FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
_COMMANDS = """
    export pull serve translate init sync detect align attention train evaluate lexicon tables tm
    load models
"""


class _Parser(argparse.ArgumentParser):
    def print_help(self, file: Any = None) -> None:
        """argparse's own hides a write that fails, as one longer than the buffer may."""
        print(self.format_help(), end="", file=file)


def main(arguments: Sequence[str] | None = None) -> int:
    fill_closed_streams()
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC would repeat our errors in its own words
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    parser = _Parser(prog="wordferry", description="A fast translation server.")
    parser.add_argument("--version", action="version", version=version("wordferry"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS.split():  # they import gRPC, so after its variable is set
        import_module(f"wordferry.cli.{command}").add_to(commands.add_parser)

    logging.basicConfig(format="%(message)s")
    for package in ("wordferry", "wordferry_export"):
        logging.getLogger(package).setLevel(logging.INFO)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale, no character is lost
    with logging_redirect_tqdm():
        return _run(parser, arguments)


def _run(parser: argparse.ArgumentParser, arguments: Sequence[str] | None) -> int:
    from wordferry.projects.answers import is_callers_fault
    from wordferry_client import ServerError

    try:
        try:
            args = parser.parse_args(arguments)
            check_files(args)
            return int(args.run(args))
        finally:
            sys.stdout.flush()
    except WordferryError as error:
        return _fail(str(error), BAD_INPUT if isinstance(error, InputError) else FAILED)
    except ServerError as error:
        return _fail(str(error), BAD_INPUT if is_callers_fault(error) else FAILED)
    except ImportError as error:
        if (error.name or "").startswith("wordferry"):
            raise
        return _fail(advice(error, args), FAILED)
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:  # readers explain their own failures, so this is mostly the output
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the final flush
        if error.errno == errno.EBADF:
            return _fail("Cannot write to standard output: it is closed.", FAILED)
        return PIPE_CLOSED if isinstance(error, BrokenPipeError) else _fail(f"{error}.", FAILED)


def _fail(message: str, code: int) -> int:
    logging.getLogger(__name__).error("wordferry: %s", message)
    return code
