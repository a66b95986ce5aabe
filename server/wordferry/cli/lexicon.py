"""`wordferry lexicon`: prints the word translations that a statistical aligner has learned."""

import argparse
from dataclasses import replace
from pathlib import Path

from wordferry.base.errors import InputError
from wordferry.cli import flags


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "lexicon",
        help="print a trained aligner's lexicon as TSV",
        description="Prints a word, a translation and its probability on each line, with tabs.",
    )
    add = parser.add_argument
    add("bundle", type=Path, metavar="DIR", help="from `wordferry train aligner` or `phrase`")
    about = "P(target | source), the default; P(source | target), target first; or their mean"
    add("--direction", choices=("forward", "reverse", "average"), default="forward", help=about)
    about = "leave out less likely translations (default: %(default)s)"
    add("--min-probability", type=flags.real(0, 1), default=0.001, metavar="P", help=about)
    parser.set_defaults(run=run, extras=lambda _: ["cpu"])


def run(args: argparse.Namespace) -> int:
    from wordferry.base.bundle import explaining
    from wordferry.base.manifest import PhraseManifest, StatisticalManifest
    from wordferry.models.families import open_bundle
    from wordferry.models.statistical.model import load_parameters
    from wordferry_export.statistical.dictionary import entries

    bundle = open_bundle(args.bundle)
    if isinstance(bundle.manifest, PhraseManifest):
        bundle = replace(bundle, manifest=bundle.manifest.aligner)
    if not isinstance(bundle.manifest, StatisticalManifest):
        raise InputError(
            f"{args.bundle} holds a model of the family {bundle.manifest.family}, which has no "
            "lexicon. Make one with `wordferry train aligner`."
        )
    with explaining(bundle):
        parameters = load_parameters(bundle)
    for word, translation, probability in entries(parameters, args.direction, args.min_probability):
        print(f"{word}\t{translation}\t{probability:.7g}")
    return 0
