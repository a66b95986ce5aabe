"""Lets the model choose the ending of a term that the source has in its plural."""

from dataclasses import replace

from wordferry.models.routing import Route
from wordferry.text.flow import Kept
from wordferry.text.stems import possible_plurals, stem
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.request import Request
from wordferry.translate.steps import Steps

_MOST_TERMS = 8  # of one sentence
_MOST_FORMS = 8  # of one word
_PLURALS_DUE = 2.0  # nats by which the singular must lead, since a model knows it better


def with_inflected_terms(request: Request, segment: SourceSegment) -> Steps[SourceSegment]:
    """Each such term then has its plural as its translation, and is forced like any other."""
    sentence = segment.sentence
    plural = [kept for kept in sentence.kept if kept.inflected][:_MOST_TERMS]
    if not plural or request.onward or not request.route.model.family.token_by_token:
        return segment
    forms: dict[Kept, Kept] = {}
    for kept in plural:
        written = sentence.flow.text[kept.start : kept.end].lower()
        forms[kept] = replace(kept, reading=(yield from _inflected(request, written, kept.reading)))
    return replace(
        segment, sentence=replace(sentence, kept=[forms.get(k, k) for k in sentence.kept])
    )


def _inflected(request: Request, source: str, term: str) -> Steps[str]:
    """The form that the model finds likeliest as the translation of the plural by itself."""
    route, words = request.route, term.split()
    forms = [term]
    for at in {0, len(words) - 1}:  # a language has its noun first or last
        for word in _forms(route, words[at]):
            forms.append(" ".join([*words[:at], word, *words[at + 1 :]]))
    read, encode = route.model.source_tokenizer.encode(source), route.model.target_tokenizer.encode
    jobs = [route.forced_job(read, encode(form)) for form in forms]
    limits = route.model.manifest.limits
    if (
        len(jobs[0].source) > limits.source_tokens
        or max(j.max_length for j in jobs) > route.model.longest_target
    ):
        return term
    scores = [sum(answer[0].log_probabilities) for answer in (yield jobs)]
    scores[0] -= _PLURALS_DUE
    return forms[scores.index(max(scores))]


def _forms(route: Route, word: str) -> list[str]:
    """Those with the usual endings, and those of its stem that the model's vocabulary has."""
    language, tokenizer = route.target_tag, route.model.target_tokenizer
    own = stem(word, language)
    known = (w for w in tokenizer.words_from(word[0]) if 0 <= len(w) - len(word) <= 2)
    forms = {w for w in known if stem(w, language) == own and w != word}
    readable = (w for w in forms | possible_plurals(word, language) if all(map(tokenizer.has, w)))
    return sorted(readable, key=lambda form: (tokenizer.cost(form), form))[:_MOST_FORMS]
