"""The line that says what a server serves, and how to try it."""

import argparse
import shlex
import sys

from wordferry.models.routing import describe_pairs
from wordferry.service.catalog import Catalog


def greeting(catalog: Catalog, address: str, args: argparse.Namespace) -> str:
    server = ["--server", address]
    if args.tls_cert:
        server += ["--tls-ca", "CA_FILE"]
    if args.tls_client_ca:
        server += ["--tls-cert", "CERT_FILE", "--tls-key", "KEY_FILE"]
    return f"Serving {_describe(catalog)} on {address}. Try:\n  {_example(catalog, server)}"


def _describe(catalog: Catalog) -> str:
    translating = catalog.translating
    methods = dict.fromkeys(model.method.name.lower() for model in catalog.aligner.models)
    parts = [describe_pairs(translating)] if translating else []
    return " and ".join(parts + [f"{method} alignment" for method in methods])


def _example(catalog: Catalog, server: list[str]) -> str:
    # As the user started this one, since it may not be on their PATH.
    program = [sys.executable, "-m", "wordferry"] if sys.argv[0].endswith(".py") else sys.argv[:1]
    if not catalog.translating:
        languages = catalog.aligner.models[0].languages
        pair = ["--from", languages[0], "--to", languages[1]] if languages else []
        text = "Peter slept early . ||| Peter a dormi tôt ."
        return shlex.join([*program, "align", *server, *pair, text])
    group = catalog.translating[0].manifest.languages[0]
    source = "en" if "en" in group.sources else next(iter(group.sources))
    target = min(group.targets, key=lambda tag: (tag == source, tag != "de"))
    arguments = ["translate", *server, "--from", source, "--to", target]
    return shlex.join([*program, *arguments, "Peter slept early."])
