"""Argument types, and the flags that say how models are loaded."""

import argparse
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from wordferry.base.errors import InputError, quoted
from wordferry.base.meter import QueueLimits
from wordferry.service.config import (
    PRECISIONS,
    RANGES,
    REAL_RANGES,
    Config,
    parse_bytes,
    parse_device,
    parse_llm,
    parse_url,
)

AddParser = Callable[..., argparse.ArgumentParser]
_Number = TypeVar("_Number", bound=float)

DEFAULT_ENCODER = "sentence-transformers/LaBSE"
DEFAULT_PORT = 50051


def _within(kind: type[_Number], what: str, low: float, high: float) -> Callable[[str], _Number]:
    def parse(text: str) -> _Number:
        with suppress(ValueError):
            if low <= kind(text) <= high:
                return kind(text)
        bounds = (f"{bound:g}" if kind is float else bound for bound in (low, high))
        raise argparse.ArgumentTypeError("{!r} is not {} from {} to {}".format(text, what, *bounds))

    return parse


integer, real = partial(_within, int, "a whole number"), partial(_within, float, "a number")


def several(parse: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    return lambda text: [parse(part) for part in text.split(",")]


def language_tag(text: str, flag: str) -> str:
    from wordferry.base.languages import normalize

    if (tag := normalize(text)) is None:
        raise InputError(f'{flag} has {quoted(text)}, which is not a BCP 47 tag such as "de".')
    return tag


def check_text(**arguments: str | None) -> None:
    """Python passes on the bytes that it cannot decode as surrogates, which are not text."""
    for name, text in arguments.items():
        if any("\udc80" <= character <= "\udcff" for character in text or ""):
            raise InputError(f"The {name} argument has bytes that are not valid in this locale.")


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
    preset = os.environ.get(variable := _variable(flag))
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


def add_list_setting(
    parser: argparse._ActionsContainer, flag: str, metavar: str, about: str
) -> None:
    """It may be repeated, and adds to the list that its variable has."""
    preset = os.environ.get(_variable(flag), "").replace(",", " ").split()
    about = f"{about}; several go with commas (${_variable(flag)})"
    parser.add_argument(
        flag, action="extend", type=several(str.strip), default=preset, metavar=metavar, help=about
    )


def _variable(flag: str) -> str:
    return "WORDFERRY_" + flag.removeprefix("--").replace("-", "_").upper()


def add_engine_settings(parser: argparse.ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title)
    add, config = partial(add_setting, group), Config(workers=None, max_queue=QueueLimits().queue)
    about = "where models run: auto, cpu, cuda, one GPU as in cuda:1, or cuda:all"
    add("--device", _parsed(parse_device), config.device, "DEVICE", about)
    about = "the graphs to use; by default the fastest"
    add("--precision", one_of(PRECISIONS), None, "|".join(PRECISIONS), about)
    for name, about in {
        "workers": "processes; by default 1, or one a core for a big table or a server on 4+ cores",
        "threads": "of each worker; by default, cores ÷ workers",
        "max_rows": "hypotheses in one decoding step; by default 128, or what suits the GPU",
        "cache_tokens": "each model's key-value cache; by default 18432, or what suits the GPU",
        "max_queue": "sentences that may wait for each model",
    }.items():
        add(
            f"--{name.replace('_', '-')}", integer(*RANGES[name]), getattr(config, name), "N", about
        )
    about = "load models on demand, and unload idle ones to keep the process under this, as in 2GB"
    add("--memory", _parsed(parse_bytes), None, "SIZE", about)
    add_mirror_setting(group)
    add("--glossaries", str, None, "DIR", "a folder of stored glossaries, which calls can name")
    add("--tms", str, None, "DIR", "a folder of stored translation memories, which calls can name")

    add = partial(add_setting, parser.add_argument_group("language model"))
    about = "an OpenAI-compatible server, for llm:NAME; its key is $WORDFERRY_LLM_KEY"
    add("--llm-url", _parsed(parse_url), None, "URL", about)
    add("--llm-prompt", str, None, "NAME|FILE", "its prompt; by default by the model's name")
    places = integer(*RANGES["llm_concurrency"])
    add("--llm-concurrency", places, config.llm_concurrency, "N", "requests to it in flight")
    add(
        "--escalate",
        _parsed(parse_llm),
        None,
        "llm:NAME",
        "gives doubtful sentences a second opinion",
    )
    for name, metavar, about in (
        ("escalate_share", "X", "the most that goes on, of each key's last 1,000 sentences"),
        ("escalate_below", "X", "a sentence with no warning goes on if its quality is lower"),
        ("llm_timeout", "S", "a request that takes longer has hung"),
    ):
        add(
            f"--{name.replace('_', '-')}",
            real(*REAL_RANGES[name]),
            getattr(config, name),
            metavar,
            about,
        )


def add_mirror_setting(parser: argparse._ActionsContainer) -> None:
    about = "where Firefox's models come from, in place of Mozilla's address"
    add_setting(parser, "--mirror", str, None, "URL|DIR", about)


def _parsed(parse: Callable[[str], object]) -> Callable[[str], object]:
    def explained(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return explained


def engine_settings(args: argparse.Namespace) -> dict[str, Any]:
    names = ("device", "precision", "memory", "mirror", "glossaries", "tms", *RANGES)
    of_llms = ("llm_url", "llm_prompt", "escalate", *REAL_RANGES)
    return {name: getattr(args, name) for name in (*names, *of_llms)}


def keep_numpy_to_one_thread() -> None:
    """Its own threads would spin on the cores that the models need."""
    from threadpoolctl import threadpool_limits

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for a NumPy that is yet to be imported
    threadpool_limits(1, "blas")
