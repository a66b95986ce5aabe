"""`wordferry serve`: its flags."""

import argparse
import asyncio
import os
import signal
import sys
from pathlib import Path

from wordferry.base.errors import InputError
from wordferry.base.meter import QueueLimits
from wordferry.cli import extras, flags
from wordferry.serve import logs
from wordferry.service.config import DEFAULT_MODEL, Config


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "serve",
        help="serve models over gRPC and HTTP",
        description="Serves models over gRPC, and with --http-port over HTTP.",
    )
    parser.add_argument(
        "models",
        nargs="*",
        metavar="MODEL",
        help="a bundle or checkpoint folder, a Hugging Face name, firefox for all of Firefox's "
        "models, firefox:en-pt for one, or llm:NAME for a language model at --llm-url; of two "
        f"for a pair, the first wins (default: {DEFAULT_MODEL}; $WORDFERRY_MODELS, with commas)",
    )
    add, limits = flags.add_setting, QueueLimits()
    port, day = flags.integer(0, 65535), 86400
    add(parser, "--model-list", Path, None, "FILE", "bundle folders to serve; changes are followed")

    group = parser.add_argument_group("network")
    add(group, "--host", str, "127.0.0.1", "H", "the address to listen on")
    add(group, "--port", port, flags.DEFAULT_PORT, "P", "0 picks a free one")
    add(group, "--http-port", port, None, "P", "HTTP: our JSON, LibreTranslate, DeepL and a page")
    add(group, "--health-port", port, None, "P", "a plaintext port with only the health service")
    add(group, "--metrics-port", port, None, "P", "an HTTP port for Prometheus")
    add(group, "--tls-cert", Path, None, "FILE", "the server's PEM certificate chain")
    add(group, "--tls-key", Path, None, "FILE", "its private key")
    add(group, "--tls-client-ca", Path, None, "FILE", "accept only clients that this has signed")
    add(
        group,
        "--api-keys",
        Path,
        None,
        "FILE",
        "a key on each line, with a name and a rate if wanted",
    )
    for flag, metavar, about in (
        ("--cors", "ORIGIN", "let pages from this origin call over HTTP, or with * from any"),
        ("--allow-host", "NAME", "the name by which a reverse proxy's callers reach the server"),
    ):
        flags.add_list_setting(group, flag, metavar, about)
    age = flags.real(1, day)
    add(group, "--max-connection-age", age, None, "S", "ask clients to reconnect after this time")

    group = parser.add_argument_group("operation")
    wait, stall, drain = flags.real(0.001, day), flags.real(1, day), flags.real(0, day)
    add(group, "--max-wait", wait, limits.wait_seconds, "S", "refuse calls that would queue longer")
    add(group, "--stall-timeout", stall, limits.stall_seconds, "S", "a longer step has hung")
    add(group, "--drain-delay", drain, 0.0, "S", "after SIGTERM, still take calls for this time")
    add(group, "--drain-timeout", drain, 20.0, "S", "then, calls in flight get this time")
    add(group, "--log-format", flags.one_of(("text", "json")), "text", "text|json", "of the log")
    which = ("all", "failed", "none")
    about = "the calls to log; by default all in JSON and none in text"
    add(group, "--log-calls", flags.one_of(which), None, "|".join(which), about)

    flags.add_engine_settings(parser, "engine")
    parser.set_defaults(run=run, extras=_extras)


def _extras(args: argparse.Namespace) -> list[str]:
    return extras.for_models(() if args.model_list else args.models)


def run(args: argparse.Namespace) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until the event loop takes it over
    logs.set_format(args.log_format)
    _check(args)
    listed = [name.strip() for name in os.environ.get("WORDFERRY_MODELS", "").split(",")]
    args.models = args.models or [name for name in listed if name] or [DEFAULT_MODEL]
    flags.keep_numpy_to_one_thread()
    waits = {"max_wait": args.max_wait, "stall_timeout": args.stall_timeout}
    config = Config(**flags.engine_settings(args), **waits)
    from wordferry.serve.lifecycle import run_server

    return asyncio.run(run_server(args, config))


def _check(args: argparse.Namespace) -> None:
    if args.models and args.model_list:
        raise InputError("Give MODEL arguments or --model-list, not both.")
    if (args.tls_cert or args.tls_key or args.tls_client_ca) and not (
        args.tls_cert and args.tls_key
    ):
        raise InputError("TLS needs both --tls-cert and --tls-key.")
    ports = [
        port for port in (args.port, args.http_port, args.health_port, args.metrics_port) if port
    ]
    if len(set(ports)) < len(ports):
        raise InputError("--port, --http-port, --health-port and --metrics-port must differ.")
