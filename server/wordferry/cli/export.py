"""`wordferry export`: makes a bundle from a checkpoint."""

import argparse
from pathlib import Path

from wordferry.cli import extras
from wordferry.cli.flags import AddParser, integer, language_tag
from wordferry.service.config import PRECISIONS


def add_to(add_parser: AddParser) -> None:
    parser = add_parser(
        "export",
        help="make a servable bundle from a checkpoint",
        description="Exports and verifies a T5, mT5, Marian, M2M-100, NLLB or mBART-50 "
        "checkpoint, or for word alignment a BERT or XLM-RoBERTa, or a trained model again.",
    )
    add = parser.add_argument
    add(
        "source",
        metavar="SOURCE",
        help="a Hugging Face name or folder, Marian's own files, or what `train` wrote",
    )
    add("--out", required=True, type=Path, metavar="DIR", help="the bundle to write")
    about = "int8 (the default) and fp32 run on the CPU, fp16 on CUDA; repeat it for several"
    add("--precision", action="append", choices=PRECISIONS, help=about)
    add("--portable", action="store_true", help="leave out the fused int8 graphs: smaller, slower")
    add("--name", help="the name that requests select it by (default: the checkpoint's)")
    add("--revision", help="a branch, tag or commit on the Hub")
    add("--from", dest="sources", default="", metavar="LANGS", help="source languages, as in es,fr")
    add("--to", dest="targets", default="", metavar="LANGS", help="target languages")
    add("--prompt", metavar="TEXT", help="what a fine-tuned T5's inputs start with")
    about = "the last layer of BERT or XLM-RoBERTa to keep (default: two thirds of them)"
    add("--layer", type=integer(1, 1024), metavar="N", help=about)
    existing = parser.add_mutually_exclusive_group().add_argument
    existing("--force", action="store_true", help="replace a bundle that is already at DIR")
    existing("--keep", action="store_true", help="do nothing if a bundle is already at DIR")
    parser.set_defaults(run=run, extras=lambda args: extras.for_export(args.source))


def run(args: argparse.Namespace) -> int:
    from wordferry_export.exporting import export

    same = ("portable", "name", "revision", "prompt", "layer", "force", "keep")
    export(
        args.source,
        args.out,
        precision=args.precision or "int8",
        source_languages=_tags(args.sources, "--from"),
        to=_tags(args.targets, "--to"),
        **{name: getattr(args, name) for name in same},
    )
    return 0


def _tags(listed: str, flag: str) -> tuple[str, ...]:
    return tuple(language_tag(text, flag) for text in listed.split(",") if text)
