"""`wordferry init`: writes a project's `wordferry.toml`."""

import argparse
import logging

from wordferry.cli import flags
from wordferry.projects.initial import init

logger = logging.getLogger(__name__)


def add_to(add_parser: flags.AddParser) -> None:
    about = "Finds a project's catalogues and docs, and writes the wordferry.toml that sync reads."
    parser = add_parser("init", help="set a project up for sync", description=about)
    add = parser.add_argument
    add("folder", nargs="?", default=".", metavar="DIR", help="the project's (default: this one)")
    add("--from", dest="source_language", default="", metavar="LANG", help="(default: en)")
    add("--to", default=(), metavar="LANG,..", help="(default: the languages that it has)")
    about = "as for serve; repeat it for several (default: firefox)"
    add("--model", action="append", default=[], metavar="MODEL", help=about)
    add("--force", action="store_true", help="replace a wordferry.toml that is there")
    parser.set_defaults(run=run, extras=lambda _: [])


def run(args: argparse.Namespace) -> int:
    own = {"to": args.to, "models": args.model, "force": args.force}
    path = init(args.folder, source_language=args.source_language, **own)
    print(path.read_text("utf-8"), end="")
    logger.info("Wrote %s. Read it over, and run `wordferry sync`.", path)
    return 0
