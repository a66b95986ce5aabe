"""Argument types, and the flags that say how models are loaded."""

import argparse
import os
from collections.abc import Callable, Sequence
from typing import Any

from wordferry.engine.step import Budget

AddParser = Callable[..., argparse.ArgumentParser]

DEFAULT_MODEL = "google-t5/t5-small"
DEFAULT_PORT = 50051
PRECISIONS = ("int8", "fp32", "fp16")


def integer(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        try:
            if low <= int(text) <= high:
                return int(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {low} to {high}")

    return parse


def one_of(names: Sequence[str]) -> Callable[[str], str]:
    """Like argparse's `choices`, which does not check a default taken from the environment."""

    def parse(text: str) -> str:
        if text not in names:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(names)}")
        return text

    return parse


def add_setting(
    parser: argparse._ActionsContainer,
    flag: str,
    parse: Callable[[str], Any],
    default: object,
    metavar: str,
    description: str,
) -> None:
    """Adds a flag whose default comes from its WORDFERRY_* variable, if that is set."""
    variable = "WORDFERRY_" + flag.removeprefix("--").replace("-", "_").upper()

    preset = os.environ.get(variable)
    if preset and preset.startswith("tcp://"):
        preset = None  # Kubernetes sets WORDFERRY_PORT so, beside a Service named wordferry

    def parse_either(text: str) -> Any:
        try:
            return parse(text)
        except argparse.ArgumentTypeError as error:
            origin = f" (from {variable})" if text == preset else ""
            raise argparse.ArgumentTypeError(f"{error}{origin}") from None

    shown = "" if default is None else f"default: {default}; "
    parser.add_argument(
        flag,
        type=parse_either,
        default=preset or default,
        metavar=metavar,
        help=f"{description} ({shown}${variable})",
    )


def add_engine_settings(parser: argparse.ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title)
    budget = Budget()
    cache_tokens = budget.source_slots + budget.target_slots
    devices = ("auto", "cpu", "cuda")
    for setting in (
        ("--device", one_of(devices), "auto", "|".join(devices), "where models run"),
        (
            "--precision",
            one_of(PRECISIONS),
            None,
            "|".join(PRECISIONS),
            "the graphs to use; by default the fastest",
        ),
        ("--threads", integer(1, 1024), None, "N", "threads for each model; by default all cores"),
        ("--max-rows", integer(1, 65536), budget.rows, "N", "hypotheses in one decoding step"),
        (
            "--cache-tokens",
            integer(192, 1 << 24),
            cache_tokens,
            "N",
            "each model's key-value cache",
        ),
        ("--max-queue", integer(1, 1 << 24), 8192, "N", "sentences that may wait for each model"),
    ):
        add_setting(group, *setting)
