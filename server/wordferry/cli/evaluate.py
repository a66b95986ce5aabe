"""`wordferry evaluate`: translates a test set, and scores it against its references."""

import argparse
import json
import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from tqdm import tqdm

from wordferry.base.errors import InputError
from wordferry.cli import extras, flags
from wordferry.cli.evaluate_escalation import curve_table, escalation_curve
from wordferry.cli.pairs import add_corpus_flags, read_corpus
from wordferry.cli.remote import add_decoding_flags, add_model_flags, connect, translate_options
from wordferry.projects.answers import Failures, too_long, unless_refused
from wordferry.projects.batches import batches
from wordferry.service.config import DEFAULT_MODEL
from wordferry.text.tables.corpus import TextPair
from wordferry_client import ServerError, Translation, WarningCode
from wordferry_client._methods import Methods

if TYPE_CHECKING:
    from wordferry.report.evaluation import Evaluation

logger = logging.getLogger(__name__)

_BATCH_BYTES, _LONGEST_LINE = 1 << 15, 4_000_000
_TOKENIZERS = ("13a", "intl", "zh", "char", "none")  # sacreBLEU's others need more downloads


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "evaluate",
        help="score a model on a test set",
        description="Translates the sources of a test set, and prints sacreBLEU and chrF against "
        "its targets, overall and by source length.",
    )
    add_corpus_flags(parser)
    add = parser.add_argument
    add("--json", action="store_true", help="print one line of JSON for each model")
    add("--plot", type=Path, metavar="FILE", help="the scores by length, as .svg, .png or .html")
    add("--output", type=Path, metavar="FILE", help="keep the translations, one for each line")
    add = parser.add_argument_group("scoring").add_argument
    add("--lowercase", action="store_true", help="ignore case")
    add("--tokenize", choices=_TOKENIZERS, help="for BLEU (default: by the target language)")
    about = "the longest source of each group, as in 10,20,30 (default: five groups of one size)"
    add(
        "--lengths",
        type=flags.several(flags.integer(1, 10**9)),
        default=(),
        metavar="N,N",
        help=about,
    )
    add_decoding_flags(parser)
    add_model_flags(parser, DEFAULT_MODEL, "compare")
    parser.set_defaults(run=run, extras=_extras)


def _extras(args: argparse.Namespace) -> list[str]:
    local = [] if args.server else extras.for_models(args.model or [DEFAULT_MODEL])
    return [*local, "evaluate"]


def run(args: argparse.Namespace) -> int:
    from wordferry.base.unicode import normalized
    from wordferry.report.evaluation import bleu_for, evaluate

    _check(args)
    pairs = list(read_corpus(args))
    scored = {
        i: pair for i, pair in enumerate(pairs) if pair.source.strip() and pair.target.strip()
    }
    if not scored:
        raise InputError("The test set has no pair with text on both sides.")
    if len(scored) < len(pairs):
        logger.warning("Skipped %d pairs with an empty side.", len(pairs) - len(scored))
    sources, references = zip(*((p.source, p.target) for p in scored.values()), strict=True)
    if odd := sum(normalized("NFC", text) != text for text in references):
        message = "%d references are not in Unicode's NFC, so a right accent may count as wrong."
        logger.warning(message, odd)
    bleu = bleu_for(args.target_language, args.tokenize, args.lowercase)
    failures, evaluations = Failures(), []
    for model in args.model or [None]:
        with connect(args.server, [model or DEFAULT_MODEL], args) as client:
            results = dict(zip(scored, _translate(client, model, sources, args), strict=True))
        done = {i: result for i, result in results.items() if isinstance(result, Translation)}
        for index, result in results.items():
            if isinstance(result, ServerError):
                failures.add(index + 1, result)
        if not done:
            break
        first = next(iter(done.values()))
        texts = [done[i].text if i in done else "" for i in scored]
        scores = evaluate(sources, texts, references, first.source_language, bleu, args.lengths)
        warned = Counter(WarningCode.Name(w.code) for r in done.values() for w in r.warnings)
        evaluations.append((first.model.name, scores))
        ranks = _rankings([(r, scored[i].target) for i, r in done.items() if r.sentences])
        points = escalation_curve([results[i] for i in scored], references, bleu)
        if args.json:
            extra = {"failed": len(scored) - len(done), "warnings": warned, "ranking": ranks}
            extra |= {"escalation": [*map(asdict, points)]} if points else {}
            print(json.dumps({"model": first.model.name} | asdict(scores) | extra))
        else:
            tables = *_table(first.model.name, scores, warned, ranks), *curve_table(points, args)
            print(*tables, sep="\n", flush=True)
        if args.output:
            _keep(args.output, pairs, done)
    if args.plot and evaluations:
        from wordferry.report.plots.lengths import plot_by_length

        plot_by_length(args.plot, evaluations)
    failures.check(len(scored) * len(args.model or [None]), "were scored as empty")
    return 0


def _check(args: argparse.Namespace) -> None:
    if not args.target_language:
        raise InputError("--to is required, as in --to de.")
    flags.check_text(to=args.target_language, model="".join(args.model or ()))
    flags.check_text(**{"from": args.source_language})
    if out := args.output:
        if len(args.model or ()) > 1:
            raise InputError("--output keeps the translations of one model. Give one --model.")
        if not out.parent.is_dir():
            raise InputError(f"Cannot write {out}: the folder {out.parent} does not exist.")


def _translate(
    client: Methods, model: str | None, sources: Sequence[str], args: argparse.Namespace
) -> Iterator[Translation | ServerError]:
    call = partial(
        client.translate_batch, to=args.target_language, **translate_options(args, model)
    )
    refused = too_long(f"more than {_LONGEST_LINE:,} bytes")
    with tqdm(total=len(sources), unit=" lines", disable=None, leave=False) as bar:
        for batch in batches(iter(sources), lambda text: len(text.encode()), _BATCH_BYTES):
            yield from unless_refused(
                batch, lambda s: len(s.encode()) <= _LONGEST_LINE, call, refused
            )
            bar.update(len(batch))


def _rankings(results: Sequence[tuple[Translation, str]]) -> dict[str, float | None]:
    """How well each of two scores orders the lines by chrF. A line has its sentences' mean."""
    from wordferry.report.evaluation import ranking

    quality, likelihood = [], []
    for result, _ in results:
        best = [sentence.hypotheses[0] for sentence in result.sentences]
        quality.append(fmean(sentence.quality for sentence in result.sentences))
        tokens = sum(h.token_count for h in best)
        likelihood.append(sum(h.log_probability for h in best) / tokens if tokens else -math.inf)
    texts = [result.text for result, _ in results], [reference for _, reference in results]
    return {"quality": ranking(quality, *texts), "log_probability": ranking(likelihood, *texts)}


def _table(
    name: str, scores: "Evaluation", warned: Counter[str], ranks: dict[str, float | None]
) -> Iterator[str]:
    yield f"{name}, on {scores.sentences:,} sentences"
    yield f"  BLEU {scores.bleu:6.2f}  {scores.bleu_signature}"
    yield f"  chrF {scores.chrf:6.2f}  {scores.chrf_signature}"
    if None not in ranks.values():
        both = "quality score {quality:.3f}, log-probability per token {log_probability:.3f}"
        yield f"  Rank correlation with chrF: {both.format(**ranks)}"
    if warned:
        counts = (f"{n:,} {code.removeprefix('WARNING_CODE_')}" for code, n in warned.most_common())
        yield f"  Warnings: {', '.join(counts)}"
    yield f"  {'source ' + scores.length_unit:<18}{'sentences':>10}{'BLEU':>8}{'chrF':>8}"
    for group in scores.by_length:
        yield f"  {group.span:<18}{group.sentences:>10,}{group.bleu:>8.2f}{group.chrf:>8.2f}"


def _keep(path: Path, pairs: Sequence[TextPair], done: dict[int, Translation]) -> None:
    lines = (done[i].text if i in done else "" for i in range(len(pairs)))
    try:
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
