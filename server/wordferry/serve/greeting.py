"""The line that says what a server serves, and how to try it."""

import argparse
import shlex
import sys

from wordferry.base.results import Method, ModelInfo
from wordferry.models.router import describe_pairs
from wordferry.service.catalog import Catalog


def greeting(catalog: Catalog, address: str, args: argparse.Namespace) -> str:
    server = ["--server", address]
    if args.tls_cert:
        server += ["--tls-ca", "CA_FILE"]
    if args.tls_client_ca:
        server += ["--tls-cert", "CERT_FILE", "--tls-key", "KEY_FILE"]
    return f"Serving {_describe(catalog)} on {address}. Try:\n  {_example(catalog, server)}"


def _translating(catalog: Catalog) -> list[ModelInfo]:
    return [info for entry in catalog.entries if (info := entry.info()).languages]


def _aligning(catalog: Catalog) -> list[tuple[Method, ModelInfo]]:
    """By another method than a translating model's attention."""
    found = ((info.alignment_method, info) for info in (entry.info() for entry in catalog.entries))
    return [(method, info) for method, info in found if method and method is not Method.ATTENTION]


def _describe(catalog: Catalog) -> str:
    translating = _translating(catalog)
    methods = dict.fromkeys(method.name.lower() for method, _ in _aligning(catalog))
    parts = [describe_pairs(translating)] if translating else []
    return " and ".join(parts + [f"{method} alignment" for method in methods])


def _example(catalog: Catalog, server: list[str]) -> str:
    # As the user started this one, since it may not be on their PATH.
    program = [sys.executable, "-m", "wordferry"] if sys.argv[0].endswith(".py") else sys.argv[:1]
    if not (translating := _translating(catalog)):
        sides = _aligning(catalog)[0][1].alignment_languages
        pair = ["--from", sides[0][0][0], "--to", sides[0][1][0]] if sides else []
        text = "Peter slept early . ||| Peter a dormi tôt ."
        return shlex.join([*program, "align", *server, *pair, text])
    groups = [group for offer in translating for group in offer.languages]
    sources, targets = min(groups, key=lambda g: ("en" not in g[0], "de" not in g[1]))
    source = "en" if "en" in sources else sources[0]
    target = min(targets, key=lambda tag: (tag == source, tag != "de"))
    arguments = ["translate", *server, "--from", source, "--to", target]
    return shlex.join([*program, *arguments, "Peter slept early."])
