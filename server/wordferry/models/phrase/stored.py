"""The two tables of a phrase-based bundle, on disk. docs/bundle-format.md describes the format."""

import json
from pathlib import Path

import numpy as np

from wordferry.models.phrase.ngrams import LanguageModel
from wordferry.models.phrase.table import PhraseTable
from wordferry.models.phrase.trie import Trie

Tables = tuple[PhraseTable, LanguageModel]


def save_tables(table: PhraseTable, model: LanguageModel, words: Path, arrays: Path) -> None:
    listed = {"source": table.source_words, "target": table.target_words, "ngrams": model.words}
    words.write_text(json.dumps(listed, ensure_ascii=False), "utf-8")
    np.savez_compressed(
        arrays,
        sources=table.sources.keys,
        first_pairs=table.first_pairs,
        targets=table.targets,
        links=table.links,
        scores=table.scores,
        ngrams=model.trie.keys,
        ngram_scores=model.scores,
        backoffs=model.backoffs,
    )


def load_tables(words: Path, arrays: Path) -> Tables:
    listed = json.loads(words.read_bytes())
    with np.load(arrays, allow_pickle=False) as stored:
        pairs = (stored[name] for name in ("first_pairs", "targets", "links", "scores"))
        ngrams = Trie(stored["ngrams"]), stored["ngram_scores"], stored["backoffs"]
        table = PhraseTable(listed["source"], listed["target"], Trie(stored["sources"]), *pairs)
        return table, LanguageModel(listed["ngrams"], *ngrams)
