"""Scores translations against references with sacreBLEU, overall and by source length."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import StatisticsError, correlation

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

# Languages without spaces between words. sacreBLEU's own choice for Japanese needs MeCab.
_TOKENIZERS = {"zh": "zh", "yue": "zh"} | dict.fromkeys(("ja", "th", "km", "lo", "my"), "char")
_GROUPS = 5


@dataclass(frozen=True, slots=True)
class Group:
    """The sentences whose source is from `shortest` to `longest` long."""

    shortest: int
    longest: int
    sentences: int
    bleu: float
    chrf: float

    @property
    def span(self) -> str:
        return (
            f"{self.shortest}–{self.longest}" if self.longest > self.shortest else f"{self.longest}"
        )


@dataclass(frozen=True, slots=True)
class Evaluation:
    sentences: int
    bleu: float
    bleu_signature: str
    chrf: float
    chrf_signature: str
    length_unit: str
    by_length: list[Group]


def bleu_for(language: str, tokenize: str | None = None, lowercase: bool = False) -> BLEU:
    tokenize = tokenize or _TOKENIZERS.get(_primary(language), "13a")
    return BLEU(lowercase=lowercase, tokenize=tokenize, force=True)


def evaluate(
    sources: Sequence[str],
    translations: Sequence[str],
    references: Sequence[str],
    source_language: str,
    bleu: BLEU,
    bounds: Sequence[int] = (),
) -> Evaluation:
    """`bounds` has the greatest length of each group; by default, the groups are equally large."""
    chrf = CHRF(lowercase=bleu.lowercase)
    unspaced = _primary(source_language) in _TOKENIZERS
    lengths = [len(source if unspaced else source.split()) for source in sources]

    def score(chosen: Sequence[int]) -> Group:
        texts = [translations[i] for i in chosen], [[references[i] for i in chosen]]
        own = [lengths[i] for i in chosen]
        scores = (metric.corpus_score(*texts).score for metric in (bleu, chrf))
        return Group(min(own), max(own), len(chosen), *scores)

    ordered = sorted(lengths)
    bounds = sorted(bounds or {ordered[len(ordered) * i // _GROUPS] for i in range(1, _GROUPS)})
    groups: list[list[int]] = [[] for _ in range(len(bounds) + 1)]
    for index, length in enumerate(lengths):
        groups[bisect_left(bounds, length)].append(index)
    whole = score(range(len(sources)))
    return Evaluation(
        len(sources),
        whole.bleu,
        str(bleu.get_signature()),
        whole.chrf,
        str(chrf.get_signature()),
        "characters" if unspaced else "words",
        [score(group) for group in groups if group],
    )


def ranking(
    values: Sequence[float], texts: Sequence[str], references: Sequence[str]
) -> float | None:
    """Spearman's correlation of the values with each text's chrF, if both vary."""
    chrf = CHRF()
    scores = [chrf.sentence_score(t, [r]).score for t, r in zip(texts, references, strict=True)]
    try:
        return correlation(_ranks(values), _ranks(scores))
    except StatisticsError:
        return None


def _ranks(values: Sequence[float]) -> list[float]:
    """Equal values share their mean rank."""
    ordered = sorted(values)
    return [(bisect_left(ordered, value) + bisect_right(ordered, value)) / 2 for value in values]


def _primary(language: str) -> str:
    return language.replace("_", "-").partition("-")[0].lower()
