"""`wordferry attention`: plots every head of a translation model for one sentence."""

import argparse
import logging
from pathlib import Path

from wordferry.base.errors import InputError
from wordferry.cli import flags
from wordferry.service.config import DEFAULT_MODEL, PRECISIONS

logger = logging.getLogger(__name__)


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "attention",
        help="plot each layer's and head's attention",
        description="Plots encoder self-attention, masked decoder self-attention and "
        "cross-attention for one sentence, and prints the translation.",
    )
    add = parser.add_argument
    add("text", metavar="TEXT")
    add("translation", nargs="?", metavar="TRANSLATION", help="(default: the model's own)")
    add("--to", required=True, metavar="LANG", help="the target language, such as de")
    add("--from", dest="source", default="", metavar="LANG", help="the source language")
    add("--plot", required=True, type=Path, metavar="FILE", help="an .svg, .png or .html to write")
    about = "a bundle folder or Hugging Face name (default: %(default)s)"
    add("--model", default=DEFAULT_MODEL, metavar="MODEL", help=about)
    add("--precision", choices=PRECISIONS, help="the graphs to use; by default the fastest")
    flags.add_mirror_setting(parser)
    parser.set_defaults(run=run, extras=lambda _: ["cpu", "export"])


def run(args: argparse.Namespace) -> int:
    flags.check_text(text=args.text, translation=args.translation, to=args.to, source=args.source)
    from wordferry.base.results import Method
    from wordferry.models.families import FAMILIES
    from wordferry.models.routing import Direction
    from wordferry.report.plots.attention import Heads, plot_attention
    from wordferry.service.bundles import Bundles
    from wordferry_export.attention_maps import attention_maps

    bundle = Bundles(args.mirror).open(args.model, args.precision or "int8")
    family = FAMILIES[bundle.manifest.family]
    if family.aligns is not Method.ATTENTION:
        raise InputError(
            f"{args.model} is {family.description}, so it has no attention to plot. A Transformer "
            "has, and so has a model from `wordferry train attention-rnn`."
        )
    direction = Direction(args.source, args.to)
    maps = attention_maps(bundle, args.precision, direction, args.text, args.translation)
    source, target = maps.source_tokens, maps.target_tokens
    kinds = [
        Heads("Encoder self-attention", maps.encoder, source, source),
        Heads("Decoder self-attention (masked)", maps.decoder, target, target),
        Heads("Cross-attention", maps.cross, target, source),
    ]
    kinds = [kind for kind in kinds if kind.weights.size]
    plot_attention(args.plot, f"Attention of {bundle.manifest.name}", kinds)
    print(maps.translation)
    for warning in maps.warnings:
        logger.warning("warning: %s", warning.message)
    logger.info("Wrote %s.", args.plot)
    return 0
