"""Imports Marian checkpoints that were converted for Hugging Face, such as OPUS-MT."""

from wordferry_export.checkpoint import Checkpoint, Vocabulary
from wordferry_export.importers.bart_layout import load_model
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.generation import read_generation
from wordferry_export.importers.languages import (
    MARIAN_TOKEN,
    LanguageChoice,
    marian_languages,
    tag_of,
)
from wordferry_export.importers.vocabulary import build_vocabulary, read_sentencepiece


def load(folder: Folder, choice: LanguageChoice) -> Checkpoint:
    generation = read_generation(folder)
    config = folder.json("config.json")
    source_ids = target_ids = folder.json("vocab.json")
    if folder.optional_json("tokenizer_config.json").get("separate_vocabs"):
        target_ids = folder.json("target_vocab.json")
    source = _vocabulary(folder, "source.spm", source_ids, config["vocab_size"])
    target_size = config.get("decoder_vocab_size") or config["vocab_size"]
    target = _vocabulary(folder, "target.spm", target_ids, target_size)
    stated = _stated(folder, "source_lang"), _stated(folder, "target_lang")
    ending = generation.decoding.end_token, generation.forced
    languages = marian_languages(folder.source, choice, stated, source_ids, *ending)
    model = load_model(folder, generation, "marian")
    return Checkpoint(model, source, target, (languages,), generation.decoding)


def _vocabulary(folder: Folder, name: str, ids: dict[str, int], size: int) -> Vocabulary:
    control = [piece for piece in ids if MARIAN_TOKEN.fullmatch(piece)]
    return build_vocabulary(folder, read_sentencepiece(folder, name), ids, size, control)


def _stated(folder: Folder, key: str) -> tuple[str, ...]:
    codes = folder.optional_json("tokenizer_config.json").get(key) or ""
    return tuple(tag for code in codes.split("+") if (tag := tag_of(code)))
