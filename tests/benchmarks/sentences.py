"""Where we and ICU cut NTREX's lines, each of which is nearly always one sentence."""

from itertools import accumulate, pairwise

from icu4py.breakers import SentenceBreaker

from benchmarks import setting
from wordferry.text.sentences import sentence_ends

# Each tag that Firefox has a model for, with NTREX's name for it.
_NAMES = """
    ar:arb az:aze-Latn
    be:bel bg:bul bn:ben bs:bos ca:cat cs:ces da:dan de:deu el:ell en:eng-GB es:spa
    et:est eu:eus fa:fas fi:fin fr:fra gl:glg gu:guj he:heb hi:hin hr:hrv hu:hun id:ind is:isl
    it:ita ja:jpn kn:kan ko:kor lt:lit lv:lav ml:mal mr:mar ms:msa mt:mlt nb:nob nl:nld nn:nno
    pl:pol pt:por-BR ro:ron ru:rus sk:slk sl:slv sq:sqi sr:srp-Cyrl sr-Latn:srp-Latn sv:swe
    ta:tam te:tel th:tha tr:tur uk:ukr ur:urd vi:vie zh-Hans:zho-CN zh-Hant:zho-TW
"""
LANGUAGES = dict(each.split(":") for each in _NAMES.split())


def ours(text, language):
    return [end for end in sentence_ends(text, language) if text[end:].strip()]


def icu(text, language):
    """With its lists of abbreviations, for the languages that have one."""
    ends = accumulate(map(len, SentenceBreaker(text, f"{language}@ss=standard")))
    return [len(text[:end].rstrip()) for end in ends][:-1]


def errors(split, lines, language):
    """Cuts inside a line; those after a number; and ends that are missed when a line follows."""
    space = "" if language[:2] in ("ja", "zh") else " "
    cuts = [line[:end] for line in lines for end in split(line, language)]
    missed = sum(len(a) not in split(a + space + b, language) for a, b in pairwise(lines) if a)
    return len(cuts), sum(cut.endswith(".") and cut[-2:-1].isdigit() for cut in cuts), missed


def main():
    data = setting.parser(__doc__, ["newstest2019-ref.*.txt"]).parse_args().data
    rows = []
    for language, name in LANGUAGES.items():
        if any(data.rglob(f"newstest2019-ref.{name}.txt")):
            lines = [line.strip() for _, line in setting.ntrex(data, name)]
            rows.append([language, *errors(ours, lines, language), *errors(icu, lines, language)])
    worse = [row[0] for row in rows if row[1] + row[3] > row[4] + row[6]]
    rows.append(["All", *(sum(column) for column in [*zip(*rows, strict=True)][1:])])
    kinds = ["cuts", "after a number", "missed"]
    setting.print_table(["", *(f"{who}: {k}" for who in ("Ours", "ICU") for k in kinds)], rows)
    print("More errors than ICU:", ", ".join(worse) or "none")


if __name__ == "__main__":
    main()
