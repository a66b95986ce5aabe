"""`wordferry attention`: plots every head of a translation model for one sentence."""

import argparse
import logging
from pathlib import Path

from wordferry.cli import flags
from wordferry.errors import InputError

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
    add(
        "--model",
        default=flags.DEFAULT_MODEL,
        metavar="MODEL",
        help="a bundle folder or Hugging Face name (default: %(default)s)",
    )
    add("--precision", choices=flags.PRECISIONS, help="the graphs to use; by default the fastest")
    parser.set_defaults(run=run, extras=lambda _: ["cpu", "export"])


def run(args: argparse.Namespace) -> int:
    flags.check_text(text=args.text, translation=args.translation, to=args.to, source=args.source)
    from wordferry.cli.loading import find_bundle
    from wordferry.engine.device import Device
    from wordferry.engine.variants import choose_variant
    from wordferry.manifest import Manifest
    from wordferry.plot.attention import Heads, plot_attention
    from wordferry.plot.output import check_path
    from wordferry.routing import Direction
    from wordferry_export.attention_maps import attention_maps

    check_path(args.plot)
    bundle = find_bundle(args.model, args.precision or "int8")
    if not isinstance(bundle.manifest, Manifest):
        family = bundle.manifest.family
        raise InputError(f"{args.model} is of the family {family}, so it has no attention to plot.")
    if not bundle.manifest.heads:
        raise InputError(
            f"{args.model} is a fixed-context RNN, so it has no attention to plot. "
            "`wordferry train attention-rnn` makes one that has."
        )
    variant = choose_variant(bundle, Device(), args.precision)
    direction = Direction(args.source, args.to)
    maps = attention_maps(bundle, variant, direction, args.text, args.translation)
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
