"""Notices where matches have pushed a word of the sentence out of its translation.

A translation that has lost a word is as likely without it, while the model's own is not. That is
true of a team's own term as well, but the matches that have the word bear that out.
"""

from contextlib import suppress

from wordferry.base.errors import CacheTooSmallError
from wordferry.base.results import Match
from wordferry.text.memory.index import words_in_gist
from wordferry.translate.check.contrast import losses, scorings
from wordferry.translate.check.differences import Difference, word_places, words_in
from wordferry.translate.check.evidence import STEM, Evidence, stems, words_of_tokens
from wordferry.translate.check.lexical import is_rare, rendered, token_ranges
from wordferry.translate.steps import Steps

_MOST = 4  # words that are tried
# In nats, that are lost without a word of the source:
_IGNORED = 4.5  # by a translation that may lack it
_NEEDED, _TIMES = 4.0, 4  # by the model's own translation; as a multiple of the other's
_TELLING = 2.0  # by the model's word for it
_USUAL = 2 / 3  # of the matches with a word have the model's, so the team has no other
_HABIT = 4  # matches, of which at most one in so many has the model's word


def displacing(evidence: Evidence, is_first: bool) -> Steps[set[Match]]:
    """The matches to blame. After a first try, those are all that lack the word."""
    unseen = _unseen(evidence)
    rare = [each for each in unseen if is_rare(evidence.route.model, each.own[0])]
    if not (rare and evidence.overruled):
        return set()
    if intruding := _intruding(evidence, unseen):
        return intruding
    with suppress(CacheTooSmallError):
        if lost := (yield from _lost(evidence, rare[:_MOST])):
            word, place = lost
            others = evidence.examples.keys() - evidence.having(word)
            voters = others & evidence.voters(evidence.best.tokens[place])
            return (voters if is_first and voters else others) or {*evidence.examples}
    return set()


def _unseen(evidence: Evidence) -> list[Difference]:
    """Takes out each word that is neither copied nor seen to be rendered. This is free."""
    model, source, tokens = evidence.route.model, evidence.source, evidence.best.tokens
    if len(spans := word_places(source)) < 2:  # one word has too many translations
        return []
    seen = [False] * len(spans)
    if model.shortlist:
        ranges = token_ranges(model.source_tokenizer.spans(source), spans)
        seen = rendered(model.shortlist, model.source_tokenizer.encode(source), tokens, ranges)
    copied = words_in(model.target_tokenizer.decode(tokens))
    rest = {at: source[slice(*at)].lower() for at, own in zip(spans, seen, strict=True) if not own}
    return [Difference(span, (word,), ()) for span, word in rest.items() if word not in copied]


def _intruding(evidence: Evidence, unseen: list[Difference]) -> set[Match]:
    """Those that gave a word which stands for none of the sentence, in the shortlist or a match."""
    if not (shortlist := evidence.route.model.shortlist):
        return set()
    tokens = evidence.best.tokens
    listed = set[int]().union(*shortlist.among(evidence.job.source, tokens))
    strange = [at for at in evidence.overruled if tokens[at] not in listed]
    strange = [at for at in strange if not shortlist.always[tokens[at]]]
    for word, places in evidence.words if strange else ():
        is_new = len(word) >= STEM and word.isalpha() and word not in evidence.source.lower()
        if is_new and any(at in places for at in strange):
            givers = {match for match, own in evidence.target_stems.items() if word[:STEM] in own}
            if givers and not any(givers & evidence.having(each.own[0]) for each in unseen):
                return givers & evidence.examples.keys()
    return set()


def _lost(evidence: Evidence, tried: list[Difference]) -> Steps[tuple[str, int] | None]:
    """A word that the translation lacks, and the overruled place where the model most wanted it."""
    route, source, best = evidence.route, evidence.source, evidence.best
    own = zip(tried, losses((yield scorings(route, source, best, tried))), strict=True)
    ignored = {each: lost for each, lost in own if sum(lost) < _IGNORED}
    names = [each.own[0] for each in tried if _is_name(evidence, each.own[0])]
    if not (ignored or names):
        return None
    alone = yield from evidence.alone()
    words = words_of_tokens(route, alone.tokens)
    if name := next((each.text for each in words if each.text in names), None):
        return name, evidence.overruled[0]
    written = {each.text[:STEM] for each in evidence.words}
    lacking = [each for each in words if each.text.isalpha() and each.text[:STEM] not in written]
    if not (lacking and ignored):
        return None
    dues = losses((yield scorings(route, source, alone, [*ignored])))
    for (difference, lost), due in zip(ignored.items(), dues, strict=True):
        shares = {text: sum(due[places.start : places.stop]) for text, places in lacking}
        telling = [text for text, share in shares.items() if share > _TELLING]
        if telling and sum(due) >= max(_NEEDED, _TIMES * sum(lost)):
            usual = max(telling, key=lambda text: (len(text) >= STEM, shares[text]))
            if not _is_borne_out(evidence, difference.own[0], usual, [each.text for each in words]):
                return difference.own[0], min(evidence.overruled, key=lambda at: lost[at : at + 1])
    return None


def _is_name(evidence: Evidence, word: str) -> bool:
    """Whether people have always left it as it is, with a capital."""
    targets = [match.target for match in evidence.having(word)]
    written = ((target[slice(*span)] for span in word_places(target)) for target in targets)
    return bool(targets) and all(any(w != w.lower() == word for w in own) for own in written)


def _is_borne_out(evidence: Evidence, word: str, usual: str, alone: list[str]) -> bool:
    """Whether the translation has the team's word for it, or the team is used to leaving it out.

    `usual` is the model's word, among those of its translation `alone`.
    """
    matches = evidence.having(word)
    starts = ({each[:STEM] for each in words_in_gist(match.target)} for match in matches)
    agreeing = sum(usual[:STEM] in each for each in starts)
    theirs, written = evidence.peculiar_to(matches), stems(each.text for each in evidence.words)
    if theirs & (written - stems(alone)):
        return agreeing < _USUAL * len(matches)
    return len(matches) >= _HABIT * max(agreeing, 1) and theirs <= written
