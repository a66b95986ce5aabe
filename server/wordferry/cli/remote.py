"""What the commands that call a server share."""

import argparse
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar, cast, get_args

from wordferry.base.errors import InputError
from wordferry.cli.flags import (
    add_engine_settings,
    engine_settings,
    integer,
    keep_numpy_to_one_thread,
)
from wordferry_client import AsyncClient, Client, Tls, TranslateOptions
from wordferry_client._connection import headers
from wordferry_client._messages import Formality
from wordferry_client._methods import AsyncMethods, Methods

_Client = TypeVar("_Client", Client, AsyncClient)

NUMBER = integer(-(2**31), 2**31 - 1)  # the server knows the real ranges
_URLS = ("http://", "https://")


def add_connection_flags(
    parser: argparse.ArgumentParser, server: str = "", retries: int = 3
) -> None:
    add = parser.add_argument_group("connection to a server").add_argument
    about = f"one, or several with commas (default: {server or 'none; the models run here'})"
    add("--server", default=server, metavar="H:P", help=about)
    add("--tls", action="store_true", help="use TLS; any of the next four implies it")
    add("--tls-ca", metavar="FILE", help="the authority to trust (default: the public ones)")
    add("--tls-cert", metavar="FILE", help="this client's certificate, for mutual TLS")
    add("--tls-key", metavar="FILE", help="its private key")
    add("--tls-server-name", metavar="NAME", help="the name in the server's certificate")
    about = "for a server that has --api-keys ($WORDFERRY_API_KEY, which other users cannot see)"
    add("--api-key", default=os.environ.get("WORDFERRY_API_KEY"), metavar="KEY", help=about)
    add("--header", action="append", type=_header, metavar="NAME=VALUE", help="for every call")
    about = "of a call that is refused or cannot connect (default: %(default)s)"
    add("--retries", type=integer(0, 100), default=retries, metavar="N", help=about)


def add_model_flags(parser: argparse.ArgumentParser, default: str, repeated: str = "") -> None:
    """For a command that runs its models itself or on a server. `repeated` says what several do."""
    about = "a folder, a Hugging Face name, firefox, firefox:PAIR or llm:NAME"
    about += ", or with --server a model's name"
    about += f"; repeat it to {repeated} several" * bool(repeated) + f" (default: {default})"
    action = "append" if repeated else "store"
    parser.add_argument("--model", action=action, metavar="MODEL", help=about)
    add_connection_flags(parser)
    add_engine_settings(parser, "engine, without --server")


def add_decoding_flags(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Returns the way to add more to their group."""
    add = parser.add_argument_group("decoding").add_argument
    add(
        "--beam", type=NUMBER, metavar="N", help="the beam size; 1 is greedy (default: the model's)"
    )
    about = "weigh the whole vocabulary at every step, in a model that has a shortlist"
    add("--no-shortlist", dest="shortlist", action="store_const", const=False, help=about)
    about = "pass on what the model writes, with no search for inventions and no repair"
    add("--no-verify", dest="verify", action="store_const", const=False, help=about)
    about = "send no sentence on for a second opinion"
    add("--no-second-opinion", dest="second_opinion", action="store_const", const=False, help=about)
    add("--background", metavar="TEXT", help="what the text is about, for a language model")
    add(
        "--formality", choices=get_args(Formality), help="how a language model addresses the reader"
    )
    add("--length-penalty", type=float, metavar="X", help="higher favours longer output")
    add("--no-split", action="store_true", help="take each text as one sentence")
    add("--raw", action="store_true", help="leave the text to the model alone, to compare")
    return add


def translate_options(args: argparse.Namespace, model: str | None) -> TranslateOptions:
    """From those flags that a command has."""
    given = {name: getattr(args, name, None) for name in TranslateOptions.__annotations__}
    given |= {
        "model": model if args.server else None,
        "split": not getattr(args, "no_split", False),
    }
    read = {"glossary": None, "format": None, "tm": None}  # by the command, from their files
    return cast(TranslateOptions, given | read)


def _header(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"([\w.-]+)(?<!-bin)\s*[=:]\s*([ -~]*)", text, re.ASCII | re.I)):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE in ASCII")
    return found[1], found[2]


def open_client(kind: type[_Client], server: str, args: argparse.Namespace) -> _Client:
    if server.startswith(_URLS):
        raise InputError("--server takes the gRPC port, as in localhost:50051, and not a URL.")
    with _explaining():
        return kind(
            server,
            tls=_tls(args),
            api_key=args.api_key,
            retries=args.retries,
            metadata=dict(args.header or ()),
        )


def open_async_client(args: argparse.Namespace) -> AsyncMethods:
    """Over HTTP, if --server is a URL."""
    if not args.server.startswith(_URLS):
        return open_client(AsyncClient, args.server, args)
    from wordferry_client._load.http import HttpClient

    with _explaining():
        return HttpClient(args.server, _tls(args), headers(dict(args.header or ()), args.api_key))


def _tls(args: argparse.Namespace) -> Tls | None:
    files = Tls(
        ca=args.tls_ca, cert=args.tls_cert, key=args.tls_key, server_name=args.tls_server_name
    )
    return files if args.tls or files != Tls() else None


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename or 'a TLS file'}: {error.strerror}."
        ) from None
    except ValueError as error:
        raise InputError(str(error)) from None


def connect(
    server: str | None, models: Sequence[str], args: argparse.Namespace, long: bool = False
) -> Methods:
    """Without a server's address, the models run here: in this process, unless the job is long."""
    if server:
        return open_client(Client, server, args)
    keep_numpy_to_one_thread()
    from wordferry.library import Translator

    args.workers = args.workers or (None if long else 1)
    return Translator(models, **engine_settings(args))


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
