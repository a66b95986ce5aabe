"""`wordferry attention`: shows where a translation model looks, for one sentence."""

import argparse
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from wordferry.base.errors import InputError
from wordferry.cli import flags
from wordferry.service.config import DEFAULT_MODEL, PRECISIONS

if TYPE_CHECKING:
    from wordferry.report.plots.attention import Heads
    from wordferry_export.attention_maps import AttentionMaps

logger = logging.getLogger(__name__)

_SOURCE, _READ = "Source token", "Target token that is read"
_KINDS = {
    "encoder": "Encoder self-attention",
    "decoder": "Decoder self-attention (masked)",
    "cross": "Cross-attention",
}


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "attention",
        help="plot where a translation model looks",
        description="Plots the cross-attention of the heads that align, and prints the "
        "translation. --layer, --head and --kind choose other maps.",
    )
    add = parser.add_argument
    add("text", metavar="TEXT")
    add("translation", nargs="?", metavar="TRANSLATION", help="(default: the model's own)")
    add("--to", required=True, metavar="LANG", help="the target language, such as de")
    add("--from", dest="source", default="", metavar="LANG", help="the source language")
    add("--plot", type=Path, metavar="FILE", help="an .svg, .png or .html to write")
    add("--json", action="store_true", help="print the tokens and the weights as one line of JSON")
    for name in ("layer", "head"):
        add(f"--{name}", type=_index, metavar="N|all", help=f"show this {name}, counted from 0")
    about = "cross-attention, a stack's self-attention, or all three (default: cross)"
    add("--kind", choices=[*_KINDS, "all"], default="cross", help=about)
    about = "a bundle folder or Hugging Face name (default: %(default)s)"
    add("--model", default=DEFAULT_MODEL, metavar="MODEL", help=about)
    add("--precision", choices=PRECISIONS, help="the graphs to use; by default the fastest")
    flags.add_mirror_setting(parser)
    parser.set_defaults(run=run, extras=lambda _: ["cpu", "export"])


def run(args: argparse.Namespace) -> int:
    flags.check_text(text=args.text, translation=args.translation, to=args.to, source=args.source)
    if not (args.plot or args.json):
        raise InputError("Give --plot FILE, or --json.")
    from wordferry.base.results import Method
    from wordferry.models.families import FAMILIES
    from wordferry.models.routing import Direction
    from wordferry.report.plots.attention import plot_attention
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
    kinds = list(_chosen(maps, args))
    for warning in maps.warnings:
        logger.warning("warning: %s", warning.message)
    if args.plot:
        plot_attention(args.plot, f"Attention of {bundle.manifest.name}", kinds)
        logger.info("Wrote %s.", args.plot)
    shown = [
        {name: getattr(kind, name) for name in ("title", "layers", "heads", "queries", "keys")}
        | {"weights": kind.weights.astype(float).round(4).tolist()}
        for kind in kinds
    ]
    whole = {"translation": maps.translation, "maps": shown}
    print(json.dumps(whole, ensure_ascii=False) if args.json else maps.translation)
    return 0


def _index(text: str) -> int | str:
    return text if text == "all" else flags.integer(0, 9999)(text)


def _chosen(maps: "AttentionMaps", args: argparse.Namespace) -> Iterator["Heads"]:
    from wordferry.report.plots.attention import Heads

    tokens = {_SOURCE: maps.source_tokens, _READ: maps.target_tokens}
    for kind in _KINDS if args.kind == "all" else [args.kind]:
        weights, title = getattr(maps, kind), _KINDS[kind]
        sides = (_SOURCE if kind == "encoder" else _READ, _READ if kind == "decoder" else _SOURCE)
        labels = (tokens[sides[0]], tokens[sides[1]], sides)
        if not weights.size:
            if args.kind != "all":
                raise InputError(f"{args.model} is an RNN, which has only cross-attention.")
        elif args.layer is not None or args.head is not None:
            layers = _range("layer", args.layer, weights.shape[0])
            heads = _range("head", args.head, weights.shape[1])
            yield Heads(title, weights[layers][:, heads], *labels, layers, heads)
        elif kind == "cross":
            own = (maps.written_tokens, maps.source_tokens, ("Target token", _SOURCE))
            yield Heads(f"{title} of the heads that align", maps.links[None, None], *own)
        else:
            yield Heads(f"{title}, mean of all heads", weights.mean((0, 1), keepdims=True), *labels)


def _range(name: str, chosen: int | str | None, count: int) -> list[int]:
    if not isinstance(chosen, int):
        return list(range(count))
    if chosen >= count:
        raise InputError(f"--{name} is {chosen}, and this model's are from 0 to {count - 1}.")
    return [chosen]
