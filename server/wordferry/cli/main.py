"""Parses the command line, and turns failures into a message and an exit code."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from tqdm.contrib.logging import logging_redirect_tqdm

from wordferry.errors import InputError, WordferryError

FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141

_EXTRAS = {
    "cpu": (
        *("filelock", "grpc_health", "grpc_reflection", "langcodes", "msgspec", "numba", "numpy"),
        *("opentelemetry", "prometheus_client"),
        *("regex", "sentencepiece", "sentencex", "threadpoolctl", "tokenizers", "turbohtml"),
    ),
    "cpu,export": (
        *("huggingface_hub", "onnx", "onnx_ir", "onnxscript", "safetensors", "torch", "yaml"),
    ),
    "evaluate": ("sacrebleu",),
    "plot": ("matplotlib", "pymupdf_fonts"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC would repeat our errors in its own words
    from wordferry.cli import (
        align,
        attention,
        evaluate,
        export,
        lexicon,
        load,
        models,
        serve,
        tables,
        train,
        translate,
    )

    parser = argparse.ArgumentParser(prog="wordferry", description="A fast translation server.")
    parser.add_argument("--version", action="version", version=version("wordferry"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (
        *(export, serve, translate, align, attention),
        *(train, evaluate, lexicon, tables, load, models),
    ):
        command.add_to(commands.add_parser)
    args = parser.parse_args(arguments)

    logging.basicConfig(format="%(message)s")
    for package in ("wordferry", "wordferry_export"):
        logging.getLogger(package).setLevel(logging.INFO)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale, no character is lost
    with logging_redirect_tqdm():
        return _run(args)


def _run(args: argparse.Namespace) -> int:
    from wordferry.cli.remote import is_callers_fault
    from wordferry_client import ServerError

    try:
        code = int(args.run(args))
        sys.stdout.flush()
        return code
    except WordferryError as error:
        return _fail(str(error), BAD_INPUT if isinstance(error, InputError) else FAILED)
    except ServerError as error:
        return _fail(str(error), BAD_INPUT if is_callers_fault(error) else FAILED)
    except ModuleNotFoundError as error:
        for extra, modules in _EXTRAS.items():
            if (error.name or "").partition(".")[0] in modules:
                return _fail(
                    f"This command needs the package {error.name}. In the Wordferry checkout, run "
                    f'`pip install ".[{extra}]"`.',
                    FAILED,
                )
        raise
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:  # readers explain their own failures, so this is mostly the output
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the final flush
        return PIPE_CLOSED if isinstance(error, BrokenPipeError) else _fail(f"{error}.", FAILED)


def _fail(message: str, code: int) -> int:
    logging.getLogger(__name__).error("wordferry: %s", message)
    return code
