"""What the parsers give the model to read, and where tags go for given links."""

import numpy as np
import pytest

from wordferry.base.errors import MarkupError, NestingTooDeepError
from wordferry.text.flow import OBJECT
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document
from wordferry.translate.links import word_pair
from wordferry.translate.restore import tags


def read(text, text_format):
    return [flow.text.replace(OBJECT, "□") for flow in Document(text, text_format).flows]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<p>a <B>b</B><p>c<br>d", ["a b", "c", "d"]),
        ("a &lt; b &amp c &eacute;&#x21; < d", ["a < b □ c é! < d"]),
        ('<a title="x > y">a</a>\r\n<img alt="b"> c', ["a\r\n□ c"]),
        ("<script>if (a<b) '</p>'</script><style>p{}</style>a", ["a"]),
        ("a <code>b <i>c</i></code> d <kbd>e</kbd>", ["a □ d □"]),
        ("<div translate=no>a<p translate=yes>b</p>c</div>d", ["b", "d"]),
        ('a <span class="x notranslate">b</span>', ["a □"]),
        ("<ul><li translate=no>a<li>b</ul>", ["b"]),
        ("<title>a</title><textarea>b</textarea><!-- c -->", ["a", "□"]),
        ("<ul>" + "<li>a" * 600, ["a"] * 600),
    ],
)
def test_html_is_read_as_a_browser_reads_it(text, expected):
    assert read(text, Format.HTML) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('é <g id="1">b</g><x id="2"/>c &amp; d', ["é bc & d"]),
        ('<?xml version="1.0" encoding="UTF-16"?><r><a>b</a>\n<a>c <i>d</i></a></r>', ["b", "c d"]),
        ('a <bpt id="1">&lt;b></bpt>b<ept id="1">&lt;/b></ept> <ph>{0}</ph>', ["a b □"]),
        ('<a translate="no">b</a><a><![CDATA[c & d]]></a>', ["c & d"]),
        ('<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]><a>e &d; &nbsp;</a>', ["e □ □"]),
    ],
)
def test_xml_gives_its_text_and_expands_no_entity(text, expected):
    assert read(text, Format.XML) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [("a\n<b>c</d>", "line 2, column 7: mismatched tag"), ("<b>c", "<b> is never closed")],
)
def test_bad_xml_is_refused_with_its_place(text, message):
    with pytest.raises(MarkupError, match=message):
        read(text, Format.XML)


@pytest.mark.parametrize("text_format", [Format.HTML, Format.XML])
def test_elements_may_nest_to_the_limit_and_no_further(text_format):
    assert read("<b>" * 512 + "a" + "</b>" * 512, text_format) == ["a"]
    with pytest.raises(NestingTooDeepError):
        read("<b>" * 513 + "a" + "</b>" * 513, text_format)


def project(source, target):
    """Each letter is linked to its capital."""
    [flow] = Document(source, Format.XML).flows
    pair = word_pair(flow.text, target, flow.marks, [])
    links = np.array([[a.upper() in b for b in pair[1].words()] for a in pair[0].words()], "f")
    for at, mark in reversed(tags.place(flow.marks, *pair, links).marks):
        target = target[:at] + mark.text + target[at:]
    return target


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("a <b>b</b> <i>c</i>", "C A B", "<i>C</i> A <b>B</b>"),
        ("a <b>b <i>c</i></b> d", "C B D A", "<b><i>C</i> B</b> D A"),
        ("a <b>b c</b> d", "A B Z C D", "A <b>B Z C</b> D"),
        ("a <b>b</b> c d", "A BC D", "A <b>BC</b> D"),
        ('a <bx id="1"/>b c<ex id="1"/> d', "C B A D", '<bx id="1"/>C B<ex id="1"/> A D'),
        ("a b<x/> c", "B A C", "B<x/> A C"),
    ],
)
def test_tags_go_where_their_words_went(source, target, expected):
    assert project(source, target) == expected


def test_a_documents_own_declarations_only_say_what_not_to_translate():
    subset = """<!ATTLIST b translate (yes|no) "no"><!-- ]> --><!ENTITY e "]>\n">"""
    prolog = f'<?xml version="1.0" standalone="yes"?><!DOCTYPE a [{subset}]>'
    assert read(f'{prolog}<a c="&e;"><b>no</b><d>é &e;</d></a>', Format.XML) == ["é □"]
    with pytest.raises(MarkupError, match="line 2, column 10"):
        read(f"{prolog}<a></b>", Format.XML)
