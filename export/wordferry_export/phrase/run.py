"""A phrase-based training from end to end: two texts in, a bundle out."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from wordferry.align.symmetrize import Symmetrization, symmetrize
from wordferry.base.bundle import file_digests, write_manifest
from wordferry.base.errors import InputError
from wordferry.base.manifest import (
    Decoding,
    LanguageGroup,
    Limits,
    Origin,
    PhraseManifest,
    SourceLanguage,
    TargetLanguage,
)
from wordferry.models.phrase import words as spelling
from wordferry.models.phrase.decoder import Decoder
from wordferry.models.phrase.ngrams import LanguageModel
from wordferry.models.phrase.stored import save_tables
from wordferry.models.phrase.table import PhraseTable
from wordferry.models.statistical.parameters import Parameters
from wordferry.report.evaluation import bleu_for
from wordferry.text.tables.corpus import TextPair
from wordferry_export.phrase.extraction import build_table
from wordferry_export.phrase.kneser_ney import estimate
from wordferry_export.phrase.text import Text, read_text
from wordferry_export.phrase.tuning import UNTUNED, tune
from wordferry_export.statistical import em
from wordferry_export.statistical.corpus import encode_corpus
from wordferry_export.train.spool import Spool, filled

logger = logging.getLogger(__name__)

_SOURCE_TOKENS = 256  # a longer sentence is served in clauses
_TRANSLATIONS = 50  # kept for each source phrase
_LEAST_HELD_OUT = 50  # tuning on fewer would do harm
_FILES = {"words": "words.json", "tables": "tables.npz"}
_ALIGNER = {"aligner_words": "aligner.json", "aligner_parameters": "aligner.npz"}


@dataclass(frozen=True, slots=True)
class Settings:
    """Each field is the flag of the same name."""

    source_language: str
    target_language: str
    phrase_length: int
    order: int
    distortion_limit: int
    rounds: int
    max_length: int


@dataclass(frozen=True, slots=True)
class Trained:
    table: PhraseTable
    model: LanguageModel
    aligner: Parameters


@dataclass(frozen=True, slots=True)
class Trainer:
    settings: Settings
    extra: Sequence[str]  # more target text
    given_model: LanguageModel | None
    threads: int | None
    deadline: float

    def run(
        self, pairs: Iterable[TextPair], dev: Iterable[TextPair] | None, folder: Path, name: str
    ) -> None:
        scratch = folder / "corpus.txt"
        corpus = Spool(scratch, pairs, None if dev is None else filled(dev))
        if corpus.empty:
            logger.warning("Skipped %d pairs with an empty side.", corpus.empty)
        held_out = dev is None
        if not self.settings.rounds or (held_out and len(corpus.dev) < _LEAST_HELD_OUT):
            if self.settings.rounds:
                logger.info("They are too few to tune on, so the weights keep their defaults.")
            weights, bleu = UNTUNED, None
            trained = self._train(corpus.whole())
        else:
            trained = self._train(corpus)
            weights, bleu = self._tune(trained, corpus.dev)
            if held_out:
                logger.info("Training again, with the sentences that were held out.")
                del trained
                trained = self._train(corpus.whole())
        scratch.unlink()
        self._write(trained, weights, bleu, folder, name)

    def _train(self, pairs: Iterable[TextPair]) -> Trained:
        settings = self.settings
        text = read_text(pairs, self.extra, settings.max_length)
        if text.too_long:
            message = "Skipped %d pairs with more than %d tokens on a side."
            logger.warning(message, text.too_long, settings.max_length)
        logger.info("Aligning %s pairs.", f"{len(text.source.starts) - 1:,}")
        aligner, links = self._align(text)
        table = build_table(text, links, settings.phrase_length, _TRANSLATIONS)
        model = self.given_model or estimate(text.target_words, text.target, settings.order)
        sizes = (f"{len(table.scores):,}", f"{len(model.trie) - 1:,}")
        logger.info("The tables have %s phrase pairs and %s n-grams.", *sizes)
        return Trained(table, model, aligner)

    def _align(self, text: Text) -> tuple[Parameters, np.ndarray]:
        corpus = encode_corpus(text.bare_pairs(), fold=True)
        # With NULL, a word that moves far tends to stay unlinked, and phrases then drop it.
        aligner = em.train(corpus, em.Schedule(null=False), self.threads)
        offsets = zip(text.source.starts[:-1], text.target.starts, strict=False)
        links = [
            np.argwhere(symmetrize(posteriors, Symmetrization.GROW_DIAG_FINAL_AND, None)) + offset
            for posteriors, offset in zip(
                em.align_corpus(corpus, aligner, self.threads), offsets, strict=True
            )
        ]
        return aligner, np.concatenate(links)

    def _tune(self, trained: Trained, dev: list[TextPair]) -> tuple[dict[str, float], float]:
        settings = self.settings
        fitting = [pair for pair in dev if 0 < len(spelling.split(pair.source)) <= _SOURCE_TOKENS]
        if not fitting:
            raise InputError(f"Every development pair has more than {_SOURCE_TOKENS} tokens.")
        if len(fitting) < len(dev):
            message = "Skipped %d development pairs with more than %d tokens."
            logger.warning(message, len(dev) - len(fitting), _SOURCE_TOKENS)
        decoder = Decoder(trained.table, trained.model, settings.distortion_limit)
        bleu = bleu_for(settings.target_language)
        return tune(decoder, fitting, bleu, settings.rounds, self.threads, self.deadline)

    def _write(
        self,
        trained: Trained,
        weights: dict[str, float],
        bleu: float | None,
        folder: Path,
        name: str,
    ) -> None:
        settings = self.settings
        save_tables(trained.table, trained.model, *(folder / file for file in _FILES.values()))
        trained.aligner.save(*(folder / file for file in _ALIGNER.values()))
        sources = {settings.source_language: SourceLanguage((), ())}
        manifest = PhraseManifest(
            name=name,
            origin=Origin("wordferry train phrase"),
            languages=(LanguageGroup(sources, {settings.target_language: TargetLanguage()}),),
            limits=Limits(_SOURCE_TOKENS, _SOURCE_TOKENS * settings.phrase_length + 1),
            decoding=Decoding(spelling.END, spelling.END),
            weights=weights,
            distortion_limit=settings.distortion_limit,
            training=asdict(settings) | {"bleu": bleu},
            files=file_digests(folder),
            **_FILES | _ALIGNER,  # type: ignore[arg-type]
        )
        write_manifest(folder, manifest)
