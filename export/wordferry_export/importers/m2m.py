"""Imports M2M-100 and NLLB, which share an architecture and differ in their tokenizers."""

import re
from typing import Any

from wordferry.base.manifest import LanguageGroup, SourceLanguage, TargetLanguage
from wordferry_export.checkpoint import Checkpoint, Vocabulary
from wordferry_export.importers.bart_layout import load_model
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.generation import Generation, read_generation
from wordferry_export.importers.languages import LanguageChoice, by_tag, select
from wordferry_export.importers.vocabulary import added_tokens, build_vocabulary, read_sentencepiece

_SENTENCEPIECE = "sentencepiece.bpe.model"
_NLLB_CODE = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")
# M2M-100 checkpoints do not store the ids of their language tokens. They follow the vocabulary,
# in the order of the list that tokenizer_config.json names.
_M2M_CODES = {
    "m2m100": """
        af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu
        ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr
        ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr
        uk ur uz vi wo xh yi yo zh zu""",
    "wmt21": "en ha is ja cs ru zh de",
}


def load(folder: Folder, choice: LanguageChoice) -> Checkpoint:
    generation = read_generation(folder)
    size = folder.json("config.json")["vocab_size"]
    vocabulary, codes = (_m2m if folder.has("vocab.json") else _nllb)(folder, size)
    tokens = by_tag((code, token) for code, token in codes.items() if token < size)
    if not tokens:
        raise folder.unreadable("its tokenizer has no language tokens")
    trailing = folder.optional_json("tokenizer_config.json").get("legacy_behaviour", False)
    languages = tagged_languages(tokens, choice, generation, trailing)
    model = load_model(folder, generation, "m2m_100")
    return Checkpoint(model, vocabulary, vocabulary, (languages,), generation.decoding)


def tagged_languages(
    tokens: dict[str, int], choice: LanguageChoice, generation: Generation, trailing: bool = False
) -> LanguageGroup:
    """A language's token opens the output, and opens the source or is `trailing` it."""
    end = generation.decoding.end_token
    sources = {
        tag: SourceLanguage((), (end, token)) if trailing else SourceLanguage((token,), (end,))
        for tag, token in select(tokens, choice.sources, "--from").items()
    }
    # A checkpoint that forces a language token was tuned to write that language.
    tuned = {tag: token for tag, token in tokens.items() if token in generation.forced}
    others = tuple(token for token in generation.forced if token not in tuned.values())
    written = select(tokens, choice.targets, "--to") if choice.targets else tuned or tokens
    targets = {tag: TargetLanguage((), (token, *others)) for tag, token in written.items()}
    return LanguageGroup(sources, targets)


def fairseq_ids(model: Any) -> dict[str, int]:
    pieces = [piece.piece for piece in model.pieces]
    if "<pad>" not in pieces:  # fairseq puts its own four tokens in place of SentencePiece's three
        pieces[:3] = ["<s>", "<pad>", "</s>", "<unk>"]
    return {piece: token for token, piece in enumerate(pieces)}


def _m2m(folder: Folder, size: int) -> tuple[Vocabulary, dict[str, int]]:
    ids = folder.json("vocab.json")
    listed = folder.optional_json("tokenizer_config.json").get("language_codes", "m2m100")
    codes = {code: len(ids) + index for index, code in enumerate(_M2M_CODES[listed].split())}
    control = [f"__{code}__" for code in codes]
    model = read_sentencepiece(folder, _SENTENCEPIECE)
    return build_vocabulary(folder, model, ids, size, control), codes


def _nllb(folder: Folder, size: int) -> tuple[Vocabulary, dict[str, int]]:
    model = read_sentencepiece(folder, _SENTENCEPIECE)
    ids = fairseq_ids(model)
    codes = {code: t for code, t in added_tokens(folder).items() if _NLLB_CODE.fullmatch(code)}
    return build_vocabulary(folder, model, ids, size, codes), codes
