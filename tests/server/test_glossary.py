"""Which terms a text has, and how glossary files are read."""

import gzip

import pytest

from wordferry.base.errors import InputError
from wordferry.text.glossary import Glossary
from wordferry.text.tables.glossary import GlossaryFile

TERMS = {"bank": "Geldhaus", "interest rate": "Leitzins, fest"}


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["bank"], "Bank, BANK, banker, embank, bank's", ["Bank", "BANK", "bank"]),
        (["Apple", "IT"], "apple Apple APPLE it It IT", ["Apple", "APPLE", "IT"]),
        (["red", "red wine", "wine glass set"], "red wine glass set", ["red", "wine glass set"]),
        (["interest rate"], "interest\n  rate", ["interest\n  rate"]),
        (["C++", ".NET", "3"], "C++ and .NET 3.5 or 3", ["C++", ".NET", "3"]),
        (["café", "don't"], "cafe\u0301 don’t", ["cafe\u0301", "don’t"]),
        (["supplier", "sup"], "sup\xadplier sup\u2060plier", ["sup\xadplier", "sup\u2060plier"]),
        (["profile", "ﬂag", "sup\xadply"], "proﬁle flag supply", ["proﬁle", "flag", "supply"]),
        (["check-in", "PC", "coeur"], "check\u2011in ＰＣ cœur", ["check\u2011in", "ＰＣ", "cœur"]),
        (["银行", "राम"], "这家银行很大 रामायण राम", ["银行", "राम"]),
    ],
)
def test_terms_match_whole_words_and_the_longest_first(terms, text, expected):
    found = Glossary([(term, "x") for term in terms]).find(text, 0, len(text))
    assert [text[term.start : term.end] for term in found] == expected


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([("a", "b"), ("a ", "c")], "Keep one of them"),
        ([("a" * 257, "b")], "the limit is 256"),
        ([("a", "b\nc")], "control character"),
    ],
)
def test_a_bad_entry_is_refused_by_its_number(entries, message):
    with pytest.raises(InputError, match=rf"glossary\[{len(entries) - 1}\].*{message}"):
        Glossary(entries)


@pytest.fixture
def read(tmp_path):
    def run(content, source="en", target="de"):
        (tmp_path / "terms").write_bytes(content.encode() if isinstance(content, str) else content)
        return GlossaryFile(str(tmp_path / "terms"), None).terms(source, target)

    return run


@pytest.mark.parametrize(
    "table",
    [
        "bank\tGeldhaus\ninterest rate\tLeitzins, fest",
        'bank,Geldhaus\n\n"interest rate", "Leitzins, fest"\n',
        "Source;Target\r\n;\r\nbank;Geldhaus\r\ninterest rate;Leitzins, fest\r\n;\r\n",
        "sep=;\nbank;Geldhaus;;\ninterest rate ; Leitzins, fest;;\n",
        "Our terms\t\t\nfr\tde-DE\ten\nx\tGeldhaus\tbank\n\tLeitzins, fest\tinterest rate\n",
        "# finance\nbank\tGeldhaus\tnoun\ninterest rate\tLeitzins, fest\nbank\tGeldhaus\n",
    ],
)
def test_a_glossary_reads_alike_however_it_was_saved(read, table):
    saved = [
        table,
        table.encode("utf-8-sig"),
        table.encode("utf-16"),
        gzip.compress(table.encode()),
    ]
    assert [read(content) for content in saved] == [TERMS] * len(saved)


@pytest.mark.parametrize(
    "table",
    [
        "1,house,Gebäude\n",
        "house,7,Gebäude,2026-01-31\n",
        "house,Gebäude,EN,DE\nhouse,maison,EN,FR\nHaus,home,DE,EN\n",
        "en,de-AT,house,Hütte\nen,de-DE,house,Gebäude\n",
        "house,fr,maison\nhouse,de,Gebäude\n",
        "house,Gebäude,noun,no\n",
        "house,Gebäude,only for the large ones\n",
        "source,target,source_lang,target_lang\nhouse,Gebäude,en,de\nhouse,maison,en,fr\n",
        "German (Germany),English (United States)\nGebäude,house\n",
        "English (US),French (France),German (Germany)\nhouse,maison,Gebäude\n",
        "en-us,fr-fr,de-de\nhouse,maison,Gebäude\n",
        "EN_GB;DE_CH;DE_DE\nhouse;Hütte;Gebäude\n",
        "en,de-AT,de-DE\nhouse,Hütte,Gebäude\n",
        "en,de-AT,de\nhouse,Hütte,Gebäude\n",
        "Englisch;Deutsch (Österreich);Deutsch (Deutschland)\nhouse;Hütte;Gebäude\n",
        "ID,Swedish,Swiss High German,German [de-DE],eng\n1,hus,Hütte,Gebäude,house\n",
        "Key,English,German\nlabel.house,house,Gebäude\n",
        "Term (de),Term (en)\nGebäude,house\n",
    ],
)
def test_the_languages_pick_the_columns_and_rows(read, table):
    assert read(table, target="de-DE") == {"house": "Gebäude"}


def test_a_column_in_another_script_is_never_taken(read):
    table = "English,Chinese (Simplified),Chinese (Traditional)\ncar,车,車\n"
    assert [read(table, target=tag)["car"] for tag in ("zh", "zh-TW")] == ["车", "車"]
    with pytest.raises(InputError, match="no column for zh-TW"):
        read("en,zh-CN\ncar,车\n", target="zh-TW")


def test_a_first_row_that_only_looks_like_a_header_is_a_term(read):
    assert read("English,Englisch\nsource,Quelle\n") == {"English": "Englisch", "source": "Quelle"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("\n\n", "has no terms"),
        ("a,b\nc\n", "Line 2 .* not both a term and its translation"),
        ("a,b\nc,d\ne,f,g\n", "Line 3 .* too many columns"),
        ("a,b\na,c\n", "Line 2 .* and line 1 as 'b'"),
        ("en,fr\na,b\n", "no column for de"),
        ("fr,de\na,b\n", "no column for en"),
        ("French,Spanish\na,b\n", "no column for de"),
        ("Source (en),Target (fr)\na,b\n", "no column for de"),
        ("English,German\n", "a header, and no terms"),
        ("en,de-AT,de-DE\na,b,c\n", "'de-AT' and 'de-DE' for de. Name one with --to"),
        ("house,maison,Gebäude\ncar,voiture,Wagen\n", "columns 2 and 3 could both be"),
        ("T-1,house,Gebäude\nT-2,car,Wagen\n", "column 1 holds ids"),
        ("1,house\n2,car\n", "column 1 holds ids"),
        ("house,maison,EN,FR\n", "no terms for en→de: line 1 is marked 'EN→FR'"),
        ("Gebäude,house,DE,EN\n", "no terms for en→de"),
        (b"oil;\xd6l\n", "not valid utf-8"),
    ],
)
def test_a_glossary_that_could_be_misread_is_refused(read, table, message):
    with pytest.raises(InputError, match=message):
        read(table)
