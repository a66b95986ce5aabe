"""`wordferry translate --column`: adds translated columns to a table, or to a folder of them."""

import argparse
import csv
import logging
from collections.abc import Sequence
from contextlib import closing

from wordferry.base.errors import InputError, WordferryError
from wordferry.cli import flags
from wordferry.cli.progress import Progress
from wordferry.cli.remote import connect
from wordferry.datasets.added import EXTRAS
from wordferry.datasets.cells import Cells
from wordferry.datasets.chunks import Chunks
from wordferry.datasets.copying import Copying, Wanted
from wordferry.datasets.settings import Settings
from wordferry.datasets.shards import READERS, copies_of, is_data_set, shards_in
from wordferry.projects.terms import Terms
from wordferry.service.config import DEFAULT_MODEL
from wordferry.text.reading import STANDARD_INPUT
from wordferry.text.tables.glossary import GlossaryFile
from wordferry_client import TranslateOptions

logger = logging.getLogger(__name__)

_IN_FLIGHT = 3  # chunks for each server, so that it never waits for the next
_MANY_CHARACTERS = 200_000  # fewer are done before more processes have started


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tables: Parquet, CSV, TSV and JSON Lines").add_argument
    about = "the columns to translate; each gets a new one, as in text_pt"
    add("--column", action="extend", type=_names, metavar="NAME,..", help=about)
    about = f"more columns for each: {', '.join(EXTRAS)}"
    add("--add", action="extend", type=_names, metavar="WHAT,..", help=about)


def is_for_tables(args: argparse.Namespace) -> bool:
    if args.column or args.add or args.format in READERS:
        return True
    return not args.format and bool(args.input) and all(map(is_data_set, args.input))


def translate_tables(
    args: argparse.Namespace,
    targets: Sequence[str],
    options: TranslateOptions,
    glossary: GlossaryFile | None,
) -> int:
    """Returns the number of rows that have warnings."""
    copying = _planned(args, targets)
    if args.format in ("html", "xml"):
        options["format"] = args.format
    models, many = args.model or [DEFAULT_MODEL], copying.characters >= _MANY_CHARACTERS
    with connect(args.server, models, args, many) as client:
        terms = Terms(glossary, client, args.source_language, options["model"])
        sample = copying.sample() if glossary else ""
        each = {to: options | terms.options(to, sample) for to in targets}
        cells = {
            to: Cells(client, to, own, "language" in (args.add or ())) for to, own in each.items()
        }
        second = args.escalate and [args.escalate, args.escalate_share, args.escalate_below]
        engine = [models, args.precision, *(second or ())]
        local = (None, None) if args.server else (args.glossaries, engine)
        settings = Settings(client, cells, each, *local)
        chunks = Chunks(_IN_FLIGHT * (args.server.count(",") + 1))
        with closing(Progress(copying.characters, quiet=False)) as progress:
            counts = copying.run(cells, settings, chunks, progress.add)
    rows = f"of {counts['rows']:,} row(s)"
    if counts["warned"]:
        advice = " --add warnings puts them in a column." * ("warnings" not in (args.add or ()))
        logger.warning("%s %s have warnings.%s", f"{counts['warned']:,}", rows, advice)
    if counts["failed"]:
        advice = " Run the command again to try those again." * bool(counts["passing"])
        raise (WordferryError if advice else InputError)(
            f"{counts['failed']:,} {rows} failed. Each has a null, and its reason in a column "
            f"that ends in _error.{advice}"
        )
    return counts["warned"]


def _planned(args: argparse.Namespace, targets: Sequence[str]) -> Copying:
    if args.text is not None:
        raise InputError("--column and --add are for a table, as in -i rows.csv, and not for TEXT.")
    if args.json or args.lines or args.document or args.prefix:
        raise InputError("--json, --lines, --document and --prefix do not suit a table.")
    if args.format not in (None, "text", "html", "xml", *READERS):
        raise InputError(f"A table's cells can be text, html or xml, and not {args.format}.")
    columns = [*dict.fromkeys(args.column or ())]
    flags.check_text(column="".join(columns))
    kind = args.format if args.format in READERS else None
    shards = [*shards_in(args.input or [STANDARD_INPUT], kind)]
    if not columns:
        shards[0].open([], args.encoding)  # which says what there is to choose from
    if not args.output:
        place = f"out{''.join(shards[0].path.suffixes[-2:])}" if shards[0].alone else "out/"
        raise InputError(f"Say where the translated table goes, as in -o {place}.")
    copies = copies_of(shards, targets, args.output, args.files_read)
    return Copying(copies, Wanted(columns, sorted({*(args.add or ())}), args.encoding, args.force))


def _names(text: str) -> list[str]:
    """A name that has a comma goes in quotation marks, as in CSV."""
    return [name for name in next(csv.reader([text], skipinitialspace=True), []) if name]
