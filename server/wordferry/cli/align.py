"""`wordferry align`: links the words of sentence pairs."""

import argparse
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import get_args

from wordferry.base.errors import InputError
from wordferry.cli import extras, flags, streams
from wordferry.cli.pairs import add_corpus_flags, corpus_paths, read_corpus
from wordferry.cli.remote import add_model_flags, connect
from wordferry.cli.report import Report
from wordferry.projects.answers import too_long, unless_refused
from wordferry.projects.batches import MAX_LINE_BYTES, batches
from wordferry.service.config import DEFAULT_MODEL
from wordferry.text.reading import is_stream
from wordferry.text.tables.corpus import TextPair, parse_pair, split_words
from wordferry_client import Alignment, AlignOptions, Segment, ServerError
from wordferry_client._alignment import Method, Symmetrization
from wordferry_client._methods import Methods

logger = logging.getLogger(__name__)

_DEFAULT_PAIRS = [{"en", other} for other in ("de", "fr", "ro")]  # that DEFAULT_MODEL translates


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "align",
        help="align the words of sentence pairs",
        description="Prints Pharaoh links (0-0 1-2 2-1) for PAIR, or for each pair of the files or "
        "of standard input. Words are separated by spaces and tabs.",
    )
    add = parser.add_argument
    add("pair", nargs="?", metavar="PAIR", help="'source ||| target'")
    add_corpus_flags(parser)
    about = "by default all that are loaded; statistical with no model trains on the input"
    add("--method", choices=get_args(Method), help=about)
    add("--symmetrize", choices=get_args(Symmetrization), help="(default: average)")
    add("--threshold", type=flags.real(0, 1), metavar="X", help="keep only more confident links")
    add("--raw", action="store_true", help="split off punctuation too; needs --json or --plot")
    add("--json", action="store_true", help="print each whole result as one line of JSON")
    add("--soft", action="store_true", help="add the soft matrix to the JSON")
    add("--plot", type=Path, metavar="FILE", help="draw heat maps to an .svg, .png or .html")
    line = flags.integer(1, 2**62)
    about = "the lines to draw (default: the first 10 that have words)"
    add("--plot-lines", type=flags.several(line), metavar="N,N", help=about)
    about = "gold links, to print precision, recall and AER"
    add("--gold", action=streams.Read, metavar="FILE", help=about)
    add("--gold-base", type=int, choices=(0, 1), help="the first word's index (default: detected)")
    add("--gold-start", type=line, metavar="N", help="the input line of the first gold pair")
    default = f"{flags.DEFAULT_ENCODER}, and {DEFAULT_MODEL} for its own languages"
    add_model_flags(parser, default, "combine")
    parser.set_defaults(run=run, extras=_extras)


def _extras(args: argparse.Namespace) -> list[str]:
    if args.server:
        return []
    return extras.for_models(args.model or (() if _trains(args) else [flags.DEFAULT_ENCODER]))


def _trains(args: argparse.Namespace) -> bool:
    return args.method == "statistical" and not args.model and not args.server


def run(args: argparse.Namespace) -> int:
    _check(args)
    report = Report(args)
    trains = _trains(args)
    pairs: Sequence[TextPair] | None = None
    if args.pair is not None:
        pairs = [parse_pair(args.pair, "the PAIR argument")]
    elif trains and any(map(is_stream, corpus_paths(args))):
        pairs = list(read_corpus(args))  # it is needed twice

    def read() -> Iterator[TextPair]:
        return read_corpus(args) if pairs is None else iter(pairs)

    if pairs is not None or not any(map(is_stream, corpus_paths(args))):
        report.expect(read())  # a bad line is found before any work is done
    with ExitStack() as stack:
        models = args.model or ([] if args.server else _default_models(args))
        if trains:
            from wordferry.cli import self_trained

            if not args.json and not args.plot:
                self_trained.print_links(read, report, args)
                report.score()
                return report.finish()
            models = [stack.enter_context(self_trained.temporary_bundle(read, args))]
        _align_on(stack.enter_context(connect(args.server, models, args)), read(), report, args)
    return report.finish()


def _check(args: argparse.Namespace) -> None:
    flags.check_text(pair=args.pair, source=args.source_language, to=args.target_language)
    for model in args.model or ():
        flags.check_text(model=model)
    corpus_paths(args)
    for wrong, problem in (
        (
            args.pair is not None and (args.input or args.source),
            "Give PAIR or files, but not both.",
        ),
        (args.soft and not args.json, "--soft needs --json."),
        (
            args.raw and not (args.json or args.plot),
            "--raw needs --json or --plot to show the words.",
        ),
        (args.raw and args.gold, "--gold counts the words between spaces; leave out --raw."),
        (args.plot_lines and not args.plot, "--plot-lines needs --plot."),
        (args.gold_base is not None and not args.gold, "--gold-base needs --gold."),
        (args.gold_start and not args.gold, "--gold-start needs --gold."),
        (args.method == "attention" and not args.target_language, "--method attention needs --to."),
    ):
        if wrong:
            raise InputError(problem)


def _default_models(args: argparse.Namespace) -> list[str]:
    from wordferry.base.languages import normalize

    if args.method == "attention":
        return [DEFAULT_MODEL]
    tags = (args.source_language or "", args.target_language or "")
    pair = {(normalize(tag) or "").partition("-")[0] for tag in tags}
    votes = not args.method and pair in _DEFAULT_PAIRS
    both = votes or (args.method == "combined" and args.target_language)
    return [DEFAULT_MODEL, flags.DEFAULT_ENCODER] if both else [flags.DEFAULT_ENCODER]


def _align_on(
    client: Methods, pairs: Iterator[TextPair], report: Report, args: argparse.Namespace
) -> None:
    names = args.model or []
    if names and not args.server:
        names = [model.name for model in client.list_models()]
    options = AlignOptions(
        method=args.method,
        symmetrization=args.symmetrize,
        threshold=args.threshold,
        model=names,
    )

    refused = too_long(f"more than {MAX_LINE_BYTES // 3:,} bytes")

    def call(batch: Sequence[TextPair], soft: bool) -> list[Alignment | ServerError]:
        def send(pairs: list[TextPair]) -> list[Alignment | ServerError]:
            sent = [(_segment(p.source, args.raw), _segment(p.target, args.raw)) for p in pairs]
            languages = {"to": args.target_language, "source_language": args.source_language}
            return client.align_batch(sent, **languages, **options | {"soft_matrix": soft})

        return unless_refused(batch, lambda pair: _bytes(pair) <= MAX_LINE_BYTES, send, refused)

    def weight(pair: TextPair) -> int:
        """The batch must also keep its soft matrices within the server's limit."""
        return _bytes(pair) + (len(pair.source) * len(pair.target) // 16 if args.soft else 0)

    [probe] = call([TextPair("", "")], soft=False)  # a bad option fails before any input is read
    used = (
        [aligner.model.name for aligner in probe.aligners] if isinstance(probe, Alignment) else []
    )
    for name in names:
        if name not in used:
            logger.warning(
                "%s is not used: each method takes one model, which must suit --from and --to.",
                name,
            )
    for batch in batches(pairs, weight):
        report.add_results(batch, call(batch, args.soft))
    report.score()
    report.plot(lambda pair: call([pair], soft=True)[0])


def _bytes(pair: TextPair) -> int:
    """At most what it takes in a request, which has the text and then each word again."""
    return 3 * (len(pair.source.encode()) + len(pair.target.encode()))


def _segment(text: str, raw: bool) -> Segment:
    return Segment(text=text, words=() if raw else split_words(text))
