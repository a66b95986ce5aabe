"""Imports Marian checkpoints, such as OPUS-MT."""

import re

from wordferry.base.errors import CheckpointError
from wordferry.base.languages import closest
from wordferry.base.manifest import LanguageGroup, SourceLanguage, TargetLanguage
from wordferry_export.checkpoint import Checkpoint, Vocabulary
from wordferry_export.importers.bart_layout import load_model
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.generation import Generation, read_generation
from wordferry_export.importers.languages import LanguageChoice, by_tag, select, tag_of
from wordferry_export.importers.vocabulary import build_vocabulary, read_sentencepiece

_LANGUAGE_TOKEN = re.compile(r">>(\w[\w-]*)<<")


def load(folder: Folder, choice: LanguageChoice) -> Checkpoint:
    generation = read_generation(folder)
    config = folder.json("config.json")
    source_ids = target_ids = folder.json("vocab.json")
    if folder.optional_json("tokenizer_config.json").get("separate_vocabs"):
        target_ids = folder.json("target_vocab.json")
    source = _vocabulary(folder, "source.spm", source_ids, config["vocab_size"])
    target_size = config.get("decoder_vocab_size") or config["vocab_size"]
    target = _vocabulary(folder, "target.spm", target_ids, target_size)
    languages = _languages(folder, choice, source_ids, generation)
    model = load_model(folder, generation, fairseq=False)
    return Checkpoint(model, source, target, (languages,), generation.decoding)


def _vocabulary(folder: Folder, name: str, ids: dict[str, int], size: int) -> Vocabulary:
    control = [piece for piece in ids if _LANGUAGE_TOKEN.fullmatch(piece)]
    return build_vocabulary(folder, read_sentencepiece(folder, name), ids, size, control)


def _languages(
    folder: Folder, choice: LanguageChoice, ids: dict[str, int], generation: Generation
) -> LanguageGroup:
    def stated(key: str) -> tuple[str, ...]:
        codes = folder.optional_json("tokenizer_config.json").get(key) or ""
        return tuple(tag for code in codes.split("+") if (tag := tag_of(code)))

    sources = choice.sources or stated("source_lang")
    prompts: dict[str, tuple[int, ...]] = by_tag(
        (found[1], (token,))
        for piece, token in ids.items()
        if (found := _LANGUAGE_TOKEN.fullmatch(piece))
    )
    if prompts:
        # A bilingual model needs no token, but its vocabulary may have picked up stray ones.
        prompts |= {tag: () for tag in stated("target_lang") if closest(tag, prompts) is None}
        prompts = select(prompts, choice.targets, "--to")
    else:
        prompts = dict.fromkeys(choice.targets or stated("target_lang"), ())
        if len(prompts) > 1:
            raise CheckpointError(
                f"{folder.source} has no >>xx<< tokens, so --to must name one language."
            )
    for flag, side, found_any in (("--from", "source", sources), ("--to", "target", prompts)):
        if not found_any:
            raise CheckpointError(
                f"{folder.source} does not name its {side} languages one by one. Give them to "
                f"`wordferry export`, as in {flag} fr."
            )
    return LanguageGroup(
        dict.fromkeys(sources, SourceLanguage((), (generation.decoding.end_token,))),
        {tag: TargetLanguage(prompt, generation.forced) for tag, prompt in prompts.items()},
    )
