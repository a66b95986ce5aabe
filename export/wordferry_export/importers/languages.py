"""Turns the language codes of checkpoints into BCP 47 tags, and applies the user's choice."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from langcodes.registry_parser import parse_registry

from wordferry.base.errors import CheckpointError, quoted
from wordferry.base.languages import closest, normalize
from wordferry.base.manifest import LanguageGroup, SourceLanguage, TargetLanguage

MARIAN_TOKEN = re.compile(r">>(\w[\w-]*)<<")
_T = TypeVar("_T")

# Codes that OPUS and M2M-100 use against the standard.
_ALIASES = {"pob": "pt-BR", "ns": "nso", "jap": "ja"}


@dataclass(frozen=True, slots=True)
class LanguageChoice:
    """What the user said about a checkpoint's languages. Empty means what the checkpoint says."""

    sources: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    prompt: str | None = None


def tag_of(code: str) -> str | None:
    """The tag of a single language, or None for a family ("roa", "mul") or a made-up code."""
    tag = normalize(_ALIASES.get(code, code))
    return None if tag is None or tag in _families() else tag


def by_tag(codes: Iterable[tuple[str, _T]]) -> dict[str, _T]:
    """Keys values by tag. Of two codes for one tag, the first wins."""
    tagged: dict[str, _T] = {}
    for code, value in codes:
        if tag := tag_of(code):
            tagged.setdefault(tag, value)
    return tagged


def select(offered: dict[str, _T], wanted: tuple[str, ...], flag: str) -> dict[str, _T]:
    """The offered languages that the user asked for, or all of them."""
    chosen = {}
    for tag in wanted:
        match = closest(tag, offered)
        if match is None:
            raise CheckpointError(
                f"{flag} {quoted(tag)} is not among the checkpoint's languages: "
                f"{', '.join(offered)}."
            )
        chosen[match] = offered[match]
    return chosen or offered


def marian_languages(
    name: str,
    choice: LanguageChoice,
    stated: tuple[tuple[str, ...], tuple[str, ...]],
    ids: dict[str, int],
    end: int,
    forced: tuple[int, ...] = (),
) -> LanguageGroup:
    """From the sources and targets that the checkpoint has `stated`, and its >>xx<< tokens."""
    sources = choice.sources or stated[0]
    prompts: dict[str, tuple[int, ...]] = by_tag(
        (found[1], (token,))
        for piece, token in ids.items()
        if (found := MARIAN_TOKEN.fullmatch(piece))
    )
    if prompts:
        # A bilingual model needs no token, but its vocabulary may have picked up stray ones.
        prompts |= {tag: () for tag in stated[1] if closest(tag, prompts) is None}
        prompts = select(prompts, choice.targets, "--to")
    else:
        prompts = dict.fromkeys(choice.targets or stated[1], ())
        if len(prompts) > 1:
            raise CheckpointError(f"{name} has no >>xx<< tokens, so --to must name one language.")
    for flag, side, found_any in (("--from", "source", sources), ("--to", "target", prompts)):
        if not found_any:
            raise CheckpointError(
                f"{name} does not name its {side} languages one by one. Give them to "
                f"`wordferry export`, as in {flag} fr."
            )
    return LanguageGroup(
        dict.fromkeys(sources, SourceLanguage((), (end,))),
        {tag: TargetLanguage(prompt, forced) for tag, prompt in prompts.items()},
    )


@cache
def _families() -> frozenset[str]:
    entries = parse_registry()  # type: ignore[no-untyped-call]
    return frozenset(e["Subtag"] for e in entries if e.get("Scope") in ("collection", "special"))
