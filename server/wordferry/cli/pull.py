"""`wordferry pull`: puts models in the cache, for a machine that will have no network."""

import argparse
import logging

from wordferry.base.errors import InputError, WordferryError
from wordferry.base.machine import has_gpu
from wordferry.base.sources import cache_folder, is_firefox
from wordferry.cli import extras, flags
from wordferry.service.config import PRECISIONS

logger = logging.getLogger(__name__)


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "pull",
        help="fetch models ahead of their use",
        description="Fetches and exports models into the cache, and prints each one's name, "
        "licence and bundle.",
    )
    about = "firefox, a pair such as firefox:en-pt, or a Hugging Face name"
    parser.add_argument("names", nargs="+", metavar="NAME", help=about)
    about = "repeat it for several (default: int8, and on a machine that runs CUDA fp16 too)"
    parser.add_argument("--precision", action="append", choices=PRECISIONS, help=about)
    flags.add_mirror_setting(parser)
    parser.set_defaults(run=run, extras=lambda args: extras.for_models(args.names))


def run(args: argparse.Namespace) -> int:
    """One that fails does not stop the others."""
    from wordferry.engine.runtime import has_cuda_provider
    from wordferry.service.bundles import Bundles
    from wordferry.service.firefox import Release

    bundles = Bundles(args.mirror)
    sources: list[str | Release] = []
    for name in args.names:
        sources += bundles.registry.find(name, refresh=True) if is_firefox(name) else [name]
    usual = ["int8", "fp16"] if has_gpu() and has_cuda_provider() else ["int8"]
    wanted = [(source, precision) for source in sources for precision in args.precision or usual]
    failures = []
    for number, (source, precision) in enumerate(wanted, 1):
        name = source if isinstance(source, str) else source.name
        if len(wanted) > 1:
            logger.info("Model %d of %d: %s.", number, len(wanted), name)
        try:
            bundle = bundles.open(source, precision)
        except WordferryError as error:
            if len(wanted) == 1:
                raise
            logger.error("%s: error: %s", name, error)
            failures.append(error)
            continue
        licence = bundle.manifest.origin.license or "unstated"
        print(name, licence, bundle.folder, sep="\t", flush=True)
    if failures:
        kind = InputError if all(isinstance(f, InputError) for f in failures) else WordferryError
        raise kind(f"{len(failures)} of {len(wanted)} models failed. Run this again to retry them.")
    logger.info("A machine with a copy of %s needs no network for these.", cache_folder())
    return 0
