"""`wordferry models`: lists what a server offers."""

import argparse

from wordferry.cli.flags import DEFAULT_PORT, AddParser
from wordferry.cli.remote import add_connection_flags, open_client, print_columns
from wordferry.projects.answers import json_line
from wordferry_client import Client, ModelState

_TIMEOUT_SECONDS = 30


def add_to(add_parser: AddParser) -> None:
    parser = add_parser(
        "models", help="list a server's models", description="Lists a server's models."
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object for each model")
    add_connection_flags(parser, f"localhost:{DEFAULT_PORT}")
    parser.set_defaults(run=run, extras=lambda _: [])


def run(args: argparse.Namespace) -> int:
    with open_client(Client, args.server, args) as client:
        models = client.list_models(timeout=_TIMEOUT_SECONDS)
    if args.json:
        print(*map(json_line, models), sep="\n")
        return 0
    rows: list[tuple[str, ...]] = [
        ("NAME", "DEVICE", "PRECISION", "DIGEST", "STATE", "LICENCE", "LANGUAGES")
    ]
    for model in models:
        arrow = "→" if model.languages else "↔"
        pairs = "; ".join(
            f"{','.join(group.source_languages)} {arrow} {','.join(group.target_languages)}"
            for group in model.languages or model.alignment_languages
        )
        if not model.languages:
            pairs = f"{pairs or 'any'} ({model.family} alignment only)"
        digest = model.digest.removeprefix("sha256:")[:12]
        state = ModelState.Name(model.state).removeprefix("MODEL_STATE_").lower()
        cells = (model.precision, digest, state, model.license)
        rows.append((model.name, model.device, *(cell or "-" for cell in cells), pairs))
    print_columns(rows)
    return 0
