"""A translation memory's files, as tools write them and as people save them, and TBX."""

import gzip
import random

import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.shop import MEMORY
from wordferry.base.errors import InputError, TmTooLargeError
from wordferry.base.limits import MAX_TM_PAIRS
from wordferry.text.memory import tmx
from wordferry.text.memory.directions import Wanted, fitting
from wordferry.text.memory.files import MemoryFile
from wordferry.text.pairs import Pair
from wordferry.text.tables.tbx import Termbase

PAIRS = [("Your order", "Seu pedido"), ("Shipping, if any", "Frete, se houver"), ("Action", "Ação")]


def each(shape):
    return "".join(shape.format(*pair) for pair in PAIRS)


def unit(source, target, attributes="", inside="", to="pt-BR"):
    sides = (("en-US", source), (to, target))
    variants = "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in sides)
    return f"<tu{attributes}>{inside}{variants}</tu>\n"


def in_tmx(*units):
    return f'<tmx version="1.4"><header srclang="en-US"/><body>\n{"".join(units)}</body></tmx>\n'


def in_xliff(units):
    head = '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">\n'
    head += '<file source-language="en" target-language="pt-BR"><body>\n'
    return f"{head}{units}</body></file></xliff>"


PO_HEAD = (
    'msgid ""\nmsgstr ""\n"Language: pt_BR\\n"\n"Plural-Forms: nplurals=2; plural=(n > 1);\\n"\n\n'
)
FILES = {
    "a.tmx": in_tmx(unit("{0}", "{1}")).replace(unit("{0}", "{1}"), each(unit("{0}", "{1}"))),
    "a.xlf": in_xliff(each("<trans-unit><source>{}</source><target>{}</target></trans-unit>\n")),
    "b.xliff": '<xliff version="2.0" srcLang="en" trgLang="pt"><file id="f">\n'
    + each("<unit><segment><source>{}</source><target>{}</target></segment></unit>\n")
    + "</file></xliff>",
    "a.po": PO_HEAD + each('msgid "{}"\nmsgstr "{}"\n\n'),
    "a.tsv": each("{}\t{}\n"),
    "b.tsv": "pt-BR\ten\n\n" + each("{1}\t{0}\n"),
    "a.csv": "source,target\n" + each('"{}","{}"\n'),
    "b.csv": "Our memory;\n;\nEnglish;Portuguese\n" + each("{};{}\n") + ";\n",
}
SAVED = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def read(name, content, to="pt", encoding=""):
    content = content.encode() if isinstance(content, str) else content
    found = MemoryFile(name, content, encoding).read(Wanted("en", to))
    return [pair for tags in fitting(found, ("en", to), name) for pair in found[tags]]


def sides(*arguments, **keywords):
    return [pair[:2] for pair in read(*arguments, **keywords)]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_its_pairs_however_it_was_saved(name, saved):
    assert sides(name, SAVED[saved](FILES[name])) == PAIRS


@pytest.mark.parametrize("name", FILES)
def test_a_legacy_encoding_is_named_or_refused(name):
    content = FILES[name].encode("cp1252")
    assert sides(name, content, encoding="cp1252") == PAIRS
    with pytest.raises(InputError, match=r"Line \d"):
        read(name, content)


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(name, fuzz):
    generator, refused = random.Random(name), 0
    for _ in range(fuzz):
        content = bytearray(FILES[name].encode())
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(content))
            content[at : at + generator.randint(0, 9)] = generator.choice([b"", b'"', b"<", b"\n"])
        try:
            assert all(pair.source and pair.target for pair in read(name, bytes(content)))
        except InputError as error:
            refused += name in str(error)
    assert refused


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.tmx", in_tmx(unit("a", "b"), unit("a & b", "c")), 3),
        ("a.tmx", in_tmx(unit("a", "b"), "<tu><tuv><seg>a</seg></tuv></tu>\n"), 3),
        ("a.xlf", in_xliff("\n<trans-unit><source>a</target></trans-unit>"), 4),
        ("a.po", PO_HEAD + 'msgid "a\nmsgstr "b"\n', 6),
        ("a.tsv", "a\tb\nc\td\nno translation\ne\tf\n", 3),
        ("a.csv", "a,b\nc,d\nYes, please,Sim, por favor\n", 3),
    ],
)
def test_a_broken_file_names_its_line(name, text, line):
    with pytest.raises(InputError, match=rf"{name}, line {line}\b"):
        read(name, text)


@pytest.mark.parametrize("order", [1, -1])
def test_with_no_header_the_languages_tell_which_column_is_which(order):
    assert sides("a.tsv", "".join("\t".join(pair[::order]) + "\n" for pair in MEMORY)) == MEMORY


def test_a_file_past_the_limit_is_refused_before_it_is_parsed():
    with pytest.raises(TmTooLargeError, match="500,000 pairs"):
        read("a.tmx", "not XML </tu>" * (MAX_TM_PAIRS + 9))


def test_what_no_person_has_passed_is_left_out():
    catalogue = polib.POFile()
    catalogue.metadata = {"Language": "pt_BR"}
    for source, fields in {
        "kept": {},
        "fuzzy": {"flags": ["fuzzy"]},
        "obsolete": {"obsolete": True},
        "same": {"msgstr": "same"},
        "empty": {"msgstr": ""},
    }.items():
        catalogue.append(polib.POEntry(**{"msgid": source, "msgstr": "x"} | fields))
    targets = {
        "kept": 'state="final"',
        "unreviewed": 'state="needs-review-translation"',
        "machine": 'state-qualifier="mt-suggestion"',
    }
    shape = "<trans-unit><source>{}</source><target {}>x</target></trans-unit>"
    files = {
        "a.po": str(catalogue),
        "a.xlf": in_xliff("".join(shape.format(*each) for each in targets.items())),
        "a.tmx": in_tmx(unit("kept", "x"), unit("machine", "x", ' creationid="MT!"')),
        "a.csv": "source,target,fuzzy\nkept,x,False\nfuzzy,x,True\n",
    }
    for name, text in files.items():
        assert sides(name, text) == [("kept", "x")], name


def test_keys_dates_and_plural_forms_are_kept():
    plural = 'msgid "%d file"\nmsgid_plural "%d files"\nmsgstr[0] "%d item"\nmsgstr[1] "%d itens"\n'
    found = read("a.po", PO_HEAD + 'msgctxt "verb"\nmsgid "Order"\nmsgstr "Pedir"\n\n' + plural)
    assert [pair[:2] for pair in found[1:3]] == [("%d file", "%d item"), ("%d files", "%d itens")]
    note = '<prop type="x-context">verb</prop>'
    dated = [
        *read("a.tmx", in_tmx(unit("Order", "Pedir", ' changedate="19700102T000000Z"', note))),
        *read("a.csv", "key,en,pt,date\nverb,Order,Pedir,1970-01-02\n"),
    ]
    assert (found[0].context, dated) == ("verb", [Pair("Order", "Pedir", "verb", 86400)] * 2)


def test_inline_codes_become_tags_and_placeholders():
    bold = '<bpt i="1">&lt;b&gt;</bpt>{}<ept i="1">&lt;/b&gt;</ept> <ph x="2">%s</ph>'
    rtf = '<bpt i="1">{{\\b </bpt>{}<ept i="1">}}</ept>'
    text = in_tmx(*(unit(shape.format("Pay"), shape.format("Pague")) for shape in (bold, rtf)))
    assert sides("a.tmx", text) == [
        ("<b>Pay</b> %s", "<b>Pague</b> %s"),
        ("<1>Pay</1>", "<1>Pague</1>"),
    ]


def test_another_regions_pairs_count_only_if_nothing_is_closer():
    both = in_tmx(unit("Screen", "Tela"), unit("Screen", "Ecrã", to="pt-PT"))
    assert [sides("a.tmx", both, to)[0][1] for to in ("pt-BR", "pt-PT")] == ["Tela", "Ecrã"]
    assert sides("a.tmx", in_tmx(unit("Screen", "Tela")), "pt-PT") == [("Screen", "Tela")]


_PARTS = ["<b>", "</b>", "<br/>", "<a href='x&y'>", "&amp;", "%s", "\r\n", "\t", "\x01", '"', "]]>"]
_TEXTS = st.lists(st.sampled_from(_PARTS) | st.text(max_size=4), max_size=6).map("".join)
_SIDES = _TEXTS.map(str.strip).filter(bool)


@settings(max_examples=200)
@given(st.lists(st.builds(Pair, _SIDES, _SIDES, _TEXTS, st.integers(0, 2**32)), max_size=4))
def test_an_export_reads_back_whole(pairs):
    assert read("a.tmx", "".join(tmx.write(("en", "pt", pair) for pair in pairs))) == pairs


@pytest.mark.parametrize(
    "names",
    [("martif", "termEntry", "langSet", "tig"), ("tbx", "conceptEntry", "langSec", "termSec")],
)
def test_a_termbase_gives_each_synonym_the_preferred_term(names):
    root, concept, language, group = names

    def terms(tag, **statuses):
        shape = '<{0}><term>{1}</term><termNote type="administrativeStatus">{2}</termNote></{0}>'
        inside = "".join(shape.format(group, *each) for each in statuses.items())
        return f'<{language} xml:lang="{tag}">{inside}</{language}>'

    english = terms("en-US", basket="", cart="")
    portuguese = terms(
        "pt-BR", cesta="deprecatedTerm-admn-sts", sacola="", carrinho="preferredTerm"
    )
    text = (
        f"<{root}><text><body><{concept}>{english}{portuguese}</{concept}></body></text></{root}>"
    )
    assert Termbase([text], "a.tbx").terms("en", "pt") == {"basket": "carrinho", "cart": "carrinho"}
    with pytest.raises(InputError, match=r"no terms for en→de\. It has en-US"):
        Termbase([text], "a.tbx").terms("en", "de")
