"""`wordferry tm`: changes, lists and exports the translation memories that a server stores."""

import argparse
import logging
import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from wordferry.base.errors import InputError
from wordferry.cli import flags, streams
from wordferry.cli.remote import add_connection_flags, open_client, print_columns
from wordferry.projects.answers import json_line
from wordferry_client import Client, Origin, Tm, TmFile, TmUse, TranslatedFile, Translation, read_tm

logger = logging.getLogger(__name__)


def add_to(add_parser: flags.AddParser) -> None:
    about = "Changes, lists and exports the translation memories of a server that has --tms."
    parser = add_parser("tm", help="manage a server's translation memories", description=about)
    commands = parser.add_subparsers(required=True, metavar="ACTION")
    for run, name, about in (
        (_add, "add", "add pairs, which replace older translations of the same source"),
        (_remove, "remove", "remove the translations of a source"),
        (_list, "list", "list the memories"),
        (_export, "export", "print a memory as TMX"),
        (_delete, "delete", "delete a memory"),
    ):
        own = commands.add_parser(name, help=about, description=about.capitalize() + ".")
        add = own.add_argument
        if name == "list":
            add("--json", action="store_true", help="print one JSON object for each memory")
        else:
            add("name", metavar="NAME", help="the memory's")
        if name == "add":
            about = "TMX, XLIFF, PO, TSV or CSV; repeat it for several"
            add("-i", "--input", action=streams.ReadEach, metavar="FILE", help=about)
            add("--encoding", help="of files that do not say theirs (default: utf-8)")
        if name in ("add", "remove"):
            text = partial(add, metavar="TEXT", default="")
            text("--source", required=name == "remove", help="one pair's source")
            text("--target", help="its translation")
            text("--context", help="its key or msgctxt")
            add("--from", dest="source_language", metavar="LANG", help="the sources' language")
            add("--to", metavar="LANG", help="the translations'; only tables and pairs need these")
        add_connection_flags(own, f"localhost:{flags.DEFAULT_PORT}")
        own.set_defaults(run=run, extras=lambda _: [])


def add_memory_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("translation memory").add_argument
    about = "past translations as TMX, XLIFF, PO, TSV or CSV; repeat it for several"
    add("--tm", action=streams.ReadEach, metavar="FILE", help=about)
    about = "a stored memory's name; repeat it for several"
    add("--tm-id", dest="tm_ids", action="append", metavar="NAME", help=about)
    about = "use only exact matches, and keep the model from leaning on near ones"
    add("--no-adapt", dest="adapt", action="store_const", const=False, help=about)
    about = "use no match that is less similar, from 0 to 1 (default: 0)"
    add("--tm-threshold", type=flags.real(0, 1), metavar="X", help=about)


class MemoryReport:
    """Counts where the sentences came from."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._origins = Counter[int]()
        self._wanted = args.adapt is not False and args.tm_threshold != 1
        self._only_exact = False

    def add(self, result: Translation | TranslatedFile) -> None:
        if result.tm_use:
            self._origins.update(sentence.origin for sentence in result.sentences)
            self._only_exact |= result.tm_use == TmUse.TM_USE_EXACT_ONLY

    def log(self) -> None:
        own = self._origins
        recalled = own[Origin.ORIGIN_MEMORY] + own[Origin.ORIGIN_REPAIRED]
        if own.total():
            counts = (f"{n:,}" for n in (own.total(), recalled, own[Origin.ORIGIN_ADAPTED]))
            logger.info("Of %s sentence(s), %s came from the memory and %s leaned on it.", *counts)
        if self._only_exact and self._wanted:
            logger.info(
                "Only exact matches were used. Leaning on near ones needs a Transformer on the CPU "
                "that translates with no pivot, or a language model with a place for them in "
                "its prompt."
            )


def memory_files(paths: Sequence[str], encoding: str | None) -> list[TmFile]:
    try:
        return [read_tm(path, encoding) for path in paths]
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _add(args: argparse.Namespace) -> int:
    if bool(args.source) != bool(args.target) or not (args.source or args.input):
        raise InputError("Give -i FILE, or one pair with --source and --target.")
    files = memory_files(args.input or (), args.encoding)
    return _update(
        args, add=[*files, *[(args.source, args.target, args.context)] * bool(args.source)]
    )


def _remove(args: argparse.Namespace) -> int:
    return _update(args, remove=[(args.source, args.target, args.context)])


def _update(args: argparse.Namespace, **changes: Any) -> int:
    flags.check_text(name=args.name, source=args.source, target=args.target, context=args.context)
    if args.source and not (args.source_language and args.to):
        raise InputError("A pair needs its languages, as in --from en --to de.")
    with open_client(Client, args.server, args) as client:
        memory = client.update_tm(
            args.name, source_language=args.source_language, to=args.to, **changes
        )
    logger.info("%s has %s pair(s): %s.", memory.id, f"{memory.pair_count:,}", _languages(memory))
    return 0


def _list(args: argparse.Namespace) -> int:
    with open_client(Client, args.server, args) as client:
        memories = client.list_tms()
    if args.json:
        sys.stdout.writelines(json_line(memory) + "\n" for memory in memories)
    else:
        rows = ((m.id, f"{m.pair_count:,}", m.update_time, _languages(m)) for m in memories)
        print_columns([("NAME", "PAIRS", "CHANGED", "LANGUAGES"), *rows])
    return 0


def _export(args: argparse.Namespace) -> int:
    flags.check_text(name=args.name)
    with open_client(Client, args.server, args) as client:
        sys.stdout.buffer.write(client.export_tm(args.name))
    return 0


def _delete(args: argparse.Namespace) -> int:
    flags.check_text(name=args.name)
    with open_client(Client, args.server, args) as client:
        client.delete_tm(args.name)
    return 0


def _languages(memory: Tm) -> str:
    return (
        ", ".join(f"{d.source_language}→{d.target_language}" for d in memory.directions) or "none"
    )
