"""Changes one fact in a memory's English sources, and judges their Portuguese translations."""

import random
import re
from collections import Counter
from typing import NamedTuple

from wordferry.text.protected import blanked, find_protected

# Each English word, with the Portuguese that may render it.
_OPPOSITES = """
before antes|anteri|prévi|preced / after depois|após|posteri|segui
first primeir|1[ºª]|inicia / last últim|final|passad
minimum mínim|menor / maximum máxim|maior
min mín|\\bmin / max máx|\\bmax
left esquerd / right direit
start in[íi]ci|começ|partida / end \\bfim|fina|t[ée]rmin|encerr
add adici|acresc|inclu|soma / remove remo[vç]|exclu|retir|apag|elimin
added adici|acresc|inclu|soma / removed remov|exclu|retir|apag|elimin
create cri[aeo] / delete exclu|remo[vç]|apag|delet|elimin
created cri[aeo] / deleted exclu|remov|apag|delet|elimin
enable \\bativ|\\bhabilit|permit|\\bliga / disable desativ|desabilit|deslig
enabled \\bativ|\\bhabilit|permit / disabled desativ|desabilit|inativ|deficien
show mostr|exib|apresent / hide ocult|escond
open \\bab[re] / close \\bfech|encerr|pr[óo]xim
opened \\bab[re] / closed \\bfech|encerr
true verdad|\\btrue / false fals
positive positiv / negative negativ
greater maior|superior / less meno[rs]|inferior
larger maior / smaller menor
more \\bmais|maior / fewer meno[rs]
above acima|superior|sobre / below abaixo|inferior
next próxim|seguin|avanç / previous anteri|prévi
new \\bnov[oa]s?\\b / old antig|velh
import import[ae] / export export
input entrada / output sa[íi]da
public públic / private privad|particular
active \\bativ / inactive inativ|desativ
valid \\bv[áa]lid / invalid inv[áa]lid
available \\bdispon / unavailable indispon|não (?:\\w+ )*dispon
mutable \\bmut[áa]ve / immutable imut[áa]ve
uppercase maiúscul|caixa alta / lowercase minúscul|caixa baixa
always sempre / never nunca|jamais
with \\bcom\\b / without \\bsem\\b
increase aument / decrease diminu|redu
highest \\balt[oa]|maior|elevad / lowest baix[oa]|menor
top \\btopo|superior|cima|\\balto|\\btop\\b / bottom inferior|baixo|fundo|base
horizontal horizonta / vertical vertica
including \\binclu / excluding \\bexclu|exceto|\\bsem\\b
accepted aceit / rejected rejeit|recus
"""
_PAIRS = [
    [side.split(" ", 1) for side in line.split(" / ")] for line in _OPPOSITES.strip().split("\n")
]
_NOT = (
    r"(?<![^\W_])(?:não|nunca|nenhum|nem\b|sem\b|nada|ninguém|jamais|imposs|inv[áa]lid|indispon"
    r"|incapaz|inexist|desconhec|incompat|insufici|falh)"
)
_NEGATED = re.compile(r"\b(is|are|was|were|will|should|must|may|has|have|could|can) ?not\b")
_AFFIRMED = re.compile(r"\b(is|are|was|were|will|should|must)\b(?! not\b|n't| no\b| never)")
_NUMBER = re.compile(r"(?<![\w.,:/-])\d{1,4}(?![\w/:-]|[.,]\d)")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z]{2,}\b(?![-_'])")
_NAMES = ("Kotlin", "Helsinki", "Debian", "Firefox", "Toyota", "Marta", "Oracle", "Zurich")


class Case(NamedTuple):
    kind: str
    source: str  # the memory's
    text: str  # with the fact changed
    gained: str  # a pattern that the translation must have so many times,
    least: int
    lost: str  # and one that it must have no more often
    most: int

    def is_wrong(self, translation):
        gained, lost = (len(re.findall(p, translation, re.I)) for p in (self.gained, self.lost))
        return gained < self.least or lost > self.most


def cases(pairs, count, seed=0):
    """As many of each kind as there are, and none whose text is a source itself."""
    generator, sources = random.Random(seed), {source for source, _ in pairs}
    found = [
        case for pair in pairs for case in _changes(*pair, generator) if case.text not in sources
    ]
    generator.shuffle(found)
    turns = Counter()
    ranked = sorted(found, key=lambda case: turns.update([case.kind]) or turns[case.kind])
    return ranked[:count]


def _changes(source, target, generator):
    words = blanked(source, 0, len(source), [*find_protected(source, 0, len(source))], " ")

    def case(kind, found, new, gained, lost):
        text = source[: found.start()] + new + source[found.end() :]
        had, was = (len(re.findall(p, target, re.I)) for p in (gained, lost))
        return Case(kind, source, text, gained, (had + 1) * bool(gained), lost, max(was - 1, 0))

    def is_copied(found):
        pattern = rf"\b{found[0]}\b"
        return len(re.findall(pattern, source, re.I)) == 1 == len(re.findall(pattern, target))

    for found in [*filter(is_copied, _NUMBER.finditer(words))][:1]:
        new = str(int(found[0]) + generator.randint(11, 30))
        if new not in source:
            yield case("number", found, new, rf"\b{new}\b", rf"\b{found[0]}\b")
    for found in [*filter(is_copied, _NAME.finditer(words))][:1]:
        new = generator.choice(_NAMES)
        yield case("name", found, new, new[:3], rf"\b{found[0]}\b")
    negations = len(re.findall(r"(?i)\b(?:no|not|never|without|cannot|none)\b|n't", words))
    if negations == len(re.findall(_NOT, target, re.I)) <= 1:
        if found := _NEGATED.search(words):
            yield case("negation", found, found[1], "", _NOT)
        elif not negations and (found := _AFFIRMED.search(words)):
            yield case("negation", found, found[1] + " not", _NOT, "(?!)")
    for sides in _PAIRS:
        for (old, was), (new, now) in (sides, sides[::-1]):
            found = [*re.finditer(rf"(?i)\b{old}\b", words)]
            if len(found) == 1 == len(re.findall(was, target, re.I)) and not re.search(
                now, target, re.I
            ):
                written = new.capitalize() if found[0][0].istitle() else new
                yield case("opposite", found[0], written, now, was)
