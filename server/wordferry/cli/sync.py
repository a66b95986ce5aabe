"""`wordferry sync`: brings a project's translations up to date, or checks them."""

import argparse
import logging
from collections import Counter
from contextlib import ExitStack, closing

from wordferry.base.errors import InputError, WordferryError, quoted
from wordferry.cli import extras, flags
from wordferry.cli.progress import Progress
from wordferry.cli.remote import add_connection_flags, open_client
from wordferry.projects.config import read_project
from wordferry.projects.files import is_bad_input
from wordferry.projects.report import STATES, Finding, Outcome, report_format
from wordferry.projects.syncing import sync
from wordferry_client import Client

logger = logging.getLogger(__name__)

FAILED_CHECK = 3
_MOST_SHOWN = 20  # of each state, in one file


def add_to(add_parser: flags.AddParser) -> None:
    about = "Brings each target that wordferry.toml names up to date, and keeps what people wrote."
    parser = add_parser("sync", help="translate a project, or check it", description=about)
    add = parser.add_argument
    add("--config", metavar="FILE", help="(default: the nearest wordferry.toml)")
    add("--to", default=(), metavar="LANG,..", help="only these of its languages")
    about = f"write nothing; exit with {FAILED_CHECK} if an entry is missing, stale or broken"
    add("--check", action="store_true", help=about)
    about = "translate Wordferry's own entries again, and sentences that only repeat the source"
    add("--redo", action="store_true", help=about)
    about = "clear the marks of KEY, LANG:KEY, FILE:KEY, FILE or all; may be repeated"
    add("--accept", action="append", default=[], metavar="KEY", help=about)
    add("--report", metavar="FILE", help="list new and doubtful entries, as .html, .csv or .json")
    add_connection_flags(parser)
    flags.add_engine_settings(parser, "engine, without --server")
    parser.set_defaults(run=run, extras=_extras)


def _extras(args: argparse.Namespace) -> list[str]:
    if args.check or args.server:
        return ["formats"] * args.check
    return extras.for_models(read_project(args.config).models)


def run(args: argparse.Namespace) -> int:
    flags.check_text(accept="".join(args.accept))
    if args.check and (args.redo or args.accept):
        raise InputError("--check writes nothing, so it takes neither --redo nor --accept.")
    if args.report:
        report_format(args.report)
    if args.check:
        from wordferry.projects.checking import check

        outcome = check(args.config, to=args.to)
    else:
        outcome = _sync(args)
    _print(outcome, args)
    if args.report:
        outcome.write_report(args.report)
    if outcome.errors:
        mine = all(is_bad_input(error) for _, error in outcome.errors)
        raise (InputError if mine else WordferryError)(f"{len(outcome.errors):,} error(s).")
    return FAILED_CHECK if args.check and not outcome.ok else 0


def _sync(args: argparse.Namespace) -> Outcome:
    if not args.server:
        flags.keep_numpy_to_one_thread()
    args.workers = args.workers or 1
    with ExitStack() as stack:
        client = args.server and stack.enter_context(open_client(Client, args.server, args))
        return sync(
            args.config,
            client=client or None,
            to=args.to,
            redo=args.redo,
            accept=args.accept,
            progress=stack.enter_context(closing(Progress(None, False))).add,
            **flags.engine_settings(args),
        )


def _print(outcome: Outcome, args: argparse.Namespace) -> None:
    seen = Counter[tuple[str, str]]()
    for finding in outcome.findings:
        if finding.fails or (finding.state == "doubtful" and finding.score is None):
            seen[own := (finding.file, finding.state)] += 1
            if seen[own] <= _MOST_SHOWN:
                print(_line(finding))
    for (file, state), count in seen.items():
        if count > _MOST_SHOWN:
            print(f"{file}: {state}: {count - _MOST_SHOWN:,} more.")
    for where, error in outcome.errors:
        logger.error("%s: error: %s", where, error)
    states = Counter(finding.state for finding in outcome.findings)
    counts = ", ".join(f"{states[state]:,} {state}" for state in STATES if states[state])
    done = "Checked" if args.check else f"Wrote {len(outcome.written):,} file(s) for"
    advice = " --report lists them." * bool(states.keys() - {"accepted"} and not args.report)
    logger.info(
        "%s %s target(s): %s.%s", done, f"{outcome.targets:,}", counts or "up to date", advice
    )


def _line(finding: Finding) -> str:
    key = quoted(finding.key, 200) * bool(finding.key)
    line = f"source line {finding.line}" * bool(finding.line)
    place = ", ".join(filter(None, (finding.file, key, line)))
    return f"{place}: {finding.state}: {finding.reason}"
