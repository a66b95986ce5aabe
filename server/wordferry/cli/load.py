"""`wordferry load`: puts a server under load, and checks it against targets."""

import argparse
import asyncio
import logging
import math
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

from wordferry.base.errors import InputError
from wordferry.cli import flags, load_report, streams
from wordferry.cli.remote import add_connection_flags, open_async_client, translate_options
from wordferry.text.reading import STANDARD_INPUT, describe, read_lines
from wordferry.text.tables.corpus import SEPARATOR
from wordferry_client._load.run import Run
from wordferry_client._load.search import highest_rate
from wordferry_client._load.summary import Summary, Target, summarize
from wordferry_client._load.workload import KINDS, Pair, Workload
from wordferry_client._methods import AsyncMethods

logger = logging.getLogger(__name__)

TARGET_MISSED = 3

_MOST_LINES = 100_000
_TRANSLATED_FIRST = 64  # lines, to have pairs to align
_FEWEST_CALLS = 5  # in a run of the search


def add_to(add_parser: flags.AddParser) -> None:
    parser = add_parser(
        "load",
        help="load-test a server",
        description="Sends the lines of a file to a server, and reports latency and throughput. "
        "With --server http://H:P, it calls the HTTP front.",
    )
    add = parser.add_argument
    about = "a text on each line"
    add("-i", "--input", action=streams.Read, default=STANDARD_INPUT, metavar="FILE", help=about)
    add("--encoding", help="of a file with no byte-order mark (default: utf-8)")
    add("--to", required=True, metavar="LANG", help="the target language, such as de")
    add("--from", dest="source_language", metavar="LANG", help="needed if several are served")
    add("--model", metavar="NAME", help="a loaded model")
    add(
        "--beam",
        type=flags.integer(1, 2**31 - 1),
        metavar="N",
        help="1 is greedy (default: the model's)",
    )
    add("--raw", action="store_true", help="leave the text to the model alone")
    add("--json", action="store_true", help="print each run as one line of JSON")
    add("--plot", type=Path, metavar="FILE", help="latency against throughput: .svg, .png or .html")

    group = parser.add_argument_group("load")
    add, loop = group.add_argument, group.add_mutually_exclusive_group().add_argument
    rates, callers = flags.several(flags.real(0.001, 1e6)), flags.several(flags.integer(1, 20_000))
    loop("--rate", type=rates, metavar="R,R", help="open loop: Poisson calls a second, a run each")
    loop("--concurrency", type=callers, metavar="N,N", help="closed loop: callers (default: 8)")
    add("--mix", type=_mix, default="unary", metavar="KIND=N,..", help=f"of {', '.join(KINDS)}")
    span, day = flags.real(0.01, 1e6), flags.real(0, 86400)
    add("--duration", type=span, default=30.0, metavar="S", help="of each run (default: 30)")
    add("--warmup", type=day, default=3.0, metavar="S", help="before each run (default: 3)")
    add("--timeout", type=day, default=30.0, metavar="S", help="of a call; 0 is none (default: 30)")
    add("--seed", type=int, default=0, metavar="N", help="of the order and the arrivals")

    add = parser.add_argument_group(f"targets; a miss exits with {TARGET_MISSED}").add_argument
    add(
        "--p95", type=flags.real(1e-6, 1e6), metavar="S", help="the highest p95 latency, in seconds"
    )
    add("--max-errors", type=flags.real(0, 1), metavar="X", help="the share that may fail (0)")
    add("--find-rate", action="store_true", help="search for the highest rate that meets them")
    add_connection_flags(parser, f"localhost:{flags.DEFAULT_PORT}", retries=0)
    parser.set_defaults(run=run, extras=lambda args: ["http"] * ("://" in args.server))


def run(args: argparse.Namespace) -> int:
    if args.find_rate and (args.p95 is None or args.concurrency or len(args.rate or ()) > 1):
        raise InputError("--find-rate needs --p95, and takes one --rate at most, to start from.")
    flags.check_text(to=args.to, source=args.source_language, model=args.model)
    options = translate_options(args, args.model)
    pairs = _read_pairs(args.input, args.encoding)
    workload = Workload(pairs, args.to, args.mix, options, args.timeout or None, args.seed)
    wanted = args.p95 is not None or args.max_errors is not None
    target = Target(args.p95, args.max_errors or 0.0) if wanted else None
    with closing(load_report.Report(target, args.json, args.plot)) as report:
        return asyncio.run(_test(workload, report, args))


async def _test(workload: Workload, report: load_report.Report, args: argparse.Namespace) -> int:
    async with open_async_client(args) as client:
        workload = await _with_pairs(client, workload)
        latency = await _try_each_kind(client, workload)

        async def measure(rate: float | None, callers: int | None = None) -> Summary:
            run = Run(client, workload, args.warmup, args.duration)
            with closing(load_report.Progress(load_report.level(rate, callers), run)) as progress:
                if rate:
                    await run.open_loop(rate, progress.show)
                else:
                    await run.closed_loop(callers or 1, progress.show)
            report.add(summary := summarize(run, rate, callers))
            if not summary.calls:
                logger.warning("No call was due in the measured time. Raise --duration.")
            return summary

        async def meets(rate: float) -> bool:
            return not report.misses(await measure(rate))

        if args.find_rate:
            first = args.rate[0] if args.rate else 1 / latency
            report.found(best := await highest_rate(meets, first, _FEWEST_CALLS / args.duration))
            return 0 if best else TARGET_MISSED
        levels = [(r, None) for r in args.rate or ()] or [
            (None, n) for n in args.concurrency or [8]
        ]
        summaries = [await measure(*level) for level in levels]
    if any(map(report.misses, summaries)):
        return TARGET_MISSED
    return 1 if any(summary.failed and not summary.latency for summary in summaries) else 0


def _read_pairs(path: str, encoding: str | None) -> list[Pair]:
    lines = (line.partition(SEPARATOR) for line in read_lines(path, encoding))
    found = ((text.strip(), other.strip()) for text, _, other in lines if text.strip())
    pairs = list(islice(found, _MOST_LINES + 1))
    if not pairs:
        raise InputError(f"{describe(path)} has no text. Put a sentence on each line.")
    if len(pairs) > _MOST_LINES:
        logger.info("Only the first %s lines are used.", f"{_MOST_LINES:,}")
    return pairs[:_MOST_LINES]


async def _with_pairs(client: AsyncMethods, workload: Workload) -> Workload:
    """Aligning needs translations. If the file has none, the server makes some."""
    if "align" not in workload.mix or any(translation for _, translation in workload.pairs):
        return workload
    pairs = list(workload.pairs)
    chosen = range(0, len(pairs), math.ceil(len(pairs) / _TRANSLATED_FIRST))
    logger.info("Translating %d lines first, to have pairs to align.", len(chosen))
    texts = [pairs[index][0] for index in chosen]
    results = await client.translate_batch(texts, to=workload.to, **workload.options)
    for index, text, result in zip(chosen, texts, results, strict=True):
        if isinstance(result, Exception):
            raise result
        pairs[index] = (text, result.text or text)
    return replace(workload, pairs=pairs)


async def _try_each_kind(client: AsyncMethods, workload: Workload) -> float:
    """Stops for a wrong address, language or option. Returns the latency of a lone call."""
    began = time.monotonic()
    for kind in workload.mix:
        pair = min((p for p in workload.pairs if p[1] or kind != "align"), key=lambda p: len(p[0]))
        error = (await workload.send(client, kind, pair, began)).error
        if (
            error
            and error.reason not in ("OVERLOADED", "RATE_LIMITED")
            and error.code.name != "DEADLINE_EXCEEDED"
        ):
            raise error
    sample = await workload.send(client, *next(workload.calls()), time.monotonic())
    return sample.ended - sample.scheduled


def _mix(text: str) -> dict[str, float]:
    parts = (part.partition("=") for part in text.split(","))
    kind, weight = flags.one_of(KINDS), flags.real(0, 1e9)
    mix = {kind(name.strip()): weight(share) if given else 1.0 for name, given, share in parts}
    if not any(mix.values()):
        raise argparse.ArgumentTypeError("no kind of call has a share above 0")
    return {name: share for name, share in mix.items() if share}
