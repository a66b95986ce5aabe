"""`wordferry serve`: runs the gRPC server until it is told to stop."""

import argparse
import asyncio
import logging
import os
import shlex
import signal
import sys
from contextlib import closing
from typing import TYPE_CHECKING

from wordferry.cli import flags

if TYPE_CHECKING:
    from wordferry.catalog import Catalog

logger = logging.getLogger(__name__)


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "serve", help="serve models over gRPC", description="Serves models over gRPC."
    )
    parser.add_argument(
        "models",
        nargs="*",
        metavar="MODEL",
        help="a bundle folder, or a Hugging Face name to export on first use; of two for a "
        f"pair, the first wins (default: {flags.DEFAULT_MODEL}; $WORDFERRY_MODELS, with commas)",
    )
    flags.add_setting(parser, "--host", str, "127.0.0.1", "H", "the address to listen on")
    port = flags.integer(0, 65535)
    flags.add_setting(parser, "--port", port, flags.DEFAULT_PORT, "P", "0 picks a free one")
    flags.add_engine_settings(parser, "engine")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    # While loading, leave through the `finally` blocks, one of which stops an export.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    from wordferry.cli.loading import load_catalog
    from wordferry.rpc.server import check_address

    check_address(args.host, args.port)  # before a first export makes the user wait
    listed = [name.strip() for name in os.environ.get("WORDFERRY_MODELS", "").split(",")]
    sources = args.models or [name for name in listed if name] or [flags.DEFAULT_MODEL]
    with closing(load_catalog(sources, args)) as catalog:
        asyncio.run(_serve(catalog, args.host, args.port))
    return 0


async def _serve(catalog: "Catalog", host: str, port: int) -> None:
    from wordferry.rpc.server import serving

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(catalog, host, port) as address:
        logger.info(
            "Serving %s on %s. Try:\n  %s",
            _describe(catalog),
            address,
            _example(catalog, address),
        )
        await stop.wait()
        logger.info("Stopping once the calls in flight have finished.")


def _describe(catalog: "Catalog") -> str:
    from wordferry.routing import describe_pairs

    translating = catalog.translator.models
    methods = dict.fromkeys(model.method.name.lower() for model in catalog.aligner.models)
    parts = [describe_pairs(translating)] if translating else []
    return " and ".join(parts + [f"{method} alignment" for method in methods])


def _example(catalog: "Catalog", address: str) -> str:
    # As the user started this one, since it may not be on their PATH.
    program = [sys.executable, "-m", "wordferry"] if sys.argv[0].endswith(".py") else sys.argv[:1]
    if not catalog.translator.models:
        languages = catalog.aligner.models[0].languages
        pair = ["--from", languages[0], "--to", languages[1]] if languages else []
        text = "Peter slept early . ||| Peter a dormi tôt ."
        return shlex.join([*program, "align", "--server", address, *pair, text])
    group = catalog.translator.models[0].manifest.languages[0]
    source = "en" if "en" in group.sources else next(iter(group.sources))
    target = min(group.targets, key=lambda tag: (tag == source, tag != "de"))
    arguments = ["translate", "--server", address, "--from", source, "--to", target]
    return shlex.join([*program, *arguments, "Peter slept early."])
