"""`wordferry tables`: prints a phrase-based model's tables in the formats of other tools."""

import argparse
import sys
from pathlib import Path

from wordferry.base.errors import InputError
from wordferry.cli import flags


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "tables",
        help="print a phrase-based model's phrase table or language model",
        description="Prints the phrase table in Moses's format, or the language model as ARPA.",
    )
    add = parser.add_argument
    add("bundle", type=Path, metavar="DIR", help="a bundle from `wordferry train phrase`")
    add("--format", choices=("moses", "arpa"), default="moses", help="(default: %(default)s)")
    parser.set_defaults(run=run, extras=lambda _: ["cpu"])


def run(args: argparse.Namespace) -> int:
    from wordferry.base.bundle import explaining
    from wordferry.base.manifest import PhraseManifest
    from wordferry.models.families import open_bundle
    from wordferry.models.phrase.stored import load_tables
    from wordferry_export.phrase.arpa import arpa_lines
    from wordferry_export.phrase.moses import moses_lines

    bundle = open_bundle(args.bundle)
    manifest = bundle.manifest
    if not isinstance(manifest, PhraseManifest):
        raise InputError(
            f"{args.bundle} holds a model of the family {manifest.family}, which has no such "
            "tables. Make one with `wordferry train phrase`."
        )
    with explaining(bundle):
        table, model = load_tables(args.bundle / manifest.words, args.bundle / manifest.tables)
    lines = moses_lines(table) if args.format == "moses" else arpa_lines(model)
    sys.stdout.writelines(f"{line}\n" for line in lines)
    return 0
