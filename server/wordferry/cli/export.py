"""`wordferry export`: makes a bundle from a checkpoint."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from wordferry.base.errors import InputError
from wordferry.base.sources import WEIGHTS, is_checkpoint, marian_models, trained_weights
from wordferry.cli import extras
from wordferry.cli.flags import AddParser, integer, language_tag
from wordferry.service.config import PRECISIONS

if TYPE_CHECKING:
    from wordferry_export.importers.languages import LanguageChoice

logger = logging.getLogger(__name__)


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
    from wordferry_export.importers.languages import LanguageChoice
    from wordferry_export.staging import BundleExistsError, staged

    choice = LanguageChoice(_tags(args.sources, "--from"), _tags(args.targets, "--to"), args.prompt)
    args.precision = list(dict.fromkeys(args.precision or ["int8"]))
    local = is_checkpoint(Path(args.source))
    try:
        with staged(args.out, replace=args.force) as staging:
            if trained := trained_weights(args.source):
                _export_trained(trained, staging, args)
            elif local and marian_models(Path(args.source)):
                _export_marian(choice, staging, args)
            else:
                _export(choice, staging, args)
    except BundleExistsError:
        if not args.keep:
            raise
        logger.info("Kept the bundle in %s.", args.out)
    else:
        logger.info("Wrote the bundle %s.", args.out)
    return 0


def _export_marian(choice: "LanguageChoice", staging: Path, args: argparse.Namespace) -> None:
    from wordferry_export.bundle import write_bundle
    from wordferry_export.native.importer import import_marian

    if args.layer or args.revision:
        raise InputError(f"{args.source} holds Marian's files; leave out --layer and --revision.")
    checkpoint, origin = import_marian(Path(args.source), choice)
    name = args.name or origin.source
    logger.info("Exporting %s to %s graphs.", name, " and ".join(args.precision))
    write_bundle(checkpoint, staging, name, origin, args.precision, args.portable)


def _export(choice: "LanguageChoice", staging: Path, args: argparse.Namespace) -> None:
    from wordferry_export.bundle import write_bundle
    from wordferry_export.embedding import write_embedding_bundle
    from wordferry_export.importers.folder import Folder
    from wordferry_export.importers.registry import import_checkpoint, import_encoder, is_encoder

    folder = Folder(args.source, args.revision)
    what = (staging, args.name or folder.name, folder.origin(), args.precision)
    announcement = f"Exporting {folder.name} to {' and '.join(args.precision)} graphs."
    if is_encoder(folder):
        if choice.sources or choice.targets or choice.prompt is not None:
            raise InputError(
                f"{folder.name} aligns any languages; leave out --from, --to and --prompt."
            )
        encoder = import_encoder(folder, args.layer)
        logger.info("%s", announcement)
        write_embedding_bundle(encoder, *what, args.portable)
    else:
        if args.layer:
            raise InputError(f"--layer is for BERT and XLM-RoBERTa, and {folder.name} is neither.")
        checkpoint = import_checkpoint(folder, choice)
        logger.info("%s", announcement)
        write_bundle(checkpoint, *what, args.portable)


def _export_trained(path: Path, staging: Path, args: argparse.Namespace) -> None:
    from wordferry_export import saved
    from wordferry_export.bundle import write_bundle

    if args.sources or args.targets or args.prompt is not None or args.layer or args.revision:
        raise InputError(
            f"{args.source} comes from `wordferry train`; leave out --from, --to, --prompt, "
            "--layer and --revision."
        )
    model = saved.load(path)
    logger.info("Exporting %s to %s graphs.", path, " and ".join(args.precision))
    saved.save(staging / WEIGHTS, saved.Saved(model.checkpoint, model.origin))
    name = args.name or args.out.resolve().name
    write_bundle(model.checkpoint, staging, name, model.origin, args.precision, args.portable)


def _tags(listed: str, flag: str) -> tuple[str, ...]:
    return tuple(language_tag(text, flag) for text in listed.split(",") if text)
