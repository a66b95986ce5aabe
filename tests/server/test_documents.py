"""Formats on their own: words are swapped in place of a translation, so each byte is known."""

import io
import json
import re
import zipfile

import docx
import polib
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from support.documents import parts, skeleton
from support.shapes import AWKWARD, SHAPES, after, before, translated, untranslated
from wordferry.base.errors import BadFileError, FileTooLargeError, OutputExistsError


@st.composite
def shapes(draw, name):
    head, pieces, tail = SHAPES[name]
    chosen = draw(st.lists(st.sampled_from(pieces), min_size=1, max_size=6))
    text = head + "".join(piece.replace("¤", str(n)) for n, piece in enumerate(chosen, 1)) + tail
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


@pytest.mark.parametrize("name", SHAPES)
@settings(max_examples=25)
@given(data=st.data(), encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_only_the_words_change(name, data, encoding):
    shape = data.draw(shapes(name))
    for word in ("cat", "dog"):
        content, _, warnings = translated(name, before(shape).encode(encoding), word)
        assert (content.decode(encoding), warnings) == (after(shape, word), [])
        assert content == after(shape, word).encode(encoding)


@pytest.mark.parametrize("name", sorted(SHAPES.keys() - {"a.mdx"}))  # whose judge needs Node
@pytest.mark.parametrize("target", ["en", "ar"])
def test_a_translation_with_the_formats_own_signs_stays_text(name, target):
    source = untranslated(name)
    content = translated(name, source.encode(), AWKWARD, target)[0]
    assert b"@g" in content
    assert skeleton(name, content) == skeleton(name, source.encode())


def word_file(*runs):
    document = docx.Document()
    paragraph = document.add_paragraph()
    for words, bold in runs:
        paragraph.add_run(words).bold = bold
    document.add_table(1, 1).cell(0, 0).text = document.sections[0].header.paragraphs[0].text = (
        "cat"
    )
    document.save(saved := io.BytesIO())
    return saved.getvalue()


@settings(max_examples=8)
@given(st.lists(st.tuples(st.sampled_from([" cat ", "a & b ", "\t", " cat\n"]), st.booleans())))
def test_a_word_file_keeps_its_parts_and_each_letters_style(runs):
    source = word_file(*runs)
    assert parts(translated("a.docx", source, "cat")[0]) == parts(source)
    result = docx.Document(io.BytesIO(translated("a.docx", source, AWKWARD)[0]))
    letters = [(letter, run.bold) for run in result.paragraphs[0].runs for letter in run.text]
    assert letters == [(c, bold) for words, bold in runs for c in words.replace("cat", AWKWARD)]
    assert (
        result.tables[0].cell(0, 0).text == result.sections[0].header.paragraphs[0].text == AWKWARD
    )


def test_a_zip_that_unpacks_past_the_limit_is_refused():
    with zipfile.ZipFile(
        bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("word/document.xml", bytes(49 << 20))
    with pytest.raises(FileTooLargeError, match="limit"):
        translated("a.docx", bomb.getvalue())


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{\n"a": "b"\n"c": 1}', "line 3: it is not JSON"),
        ("a.json", "[" * 100_000, "nested more than"),
        ("a.yml", "a: b\n c: [\n", "line 2: it is not YAML"),
        ("a.po", 'msgid "a"\nmsgstr ""\n\nmsgid "b\n', "line 4"),
        ("a.xlf", "<xliff>\n<file></xliff>", "line 2"),
        ("a.xml", '<resources>\n<string name="a">A & B</string></resources>', "line 2"),
        ("a.srt", "1\n00:00:01,000 -> 00:00:02,000\nHi\n", "line 2: a cue's times"),
        ("a.vtt", "00:01.000 --> 00:02.000\nHi\n", "WEBVTT"),
        ("a.md", "Hi\n\nCaf\udce9\n", "line 3: it is not valid utf-8"),
        ("a.md", "+++\na = 1\nb\n+++\n", "line 3: it is not TOML"),
        ("a.strings", '"a" = "b";\n"c" = "d"\n"e" = "f";', "line 2: an entry should be here"),
        ("a.properties", "a=b\nc=\\u12\n", r"line 2: it has a bad \\u escape"),
        ("a.ftl", "a = b\nc = { d\n", "line 3: it is not Fluent"),
        ("a.resx", "<resources/>", "its root is <resources>"),
        ("a.xcstrings", '{"a": "b"}', "no string catalogue"),
        ("a.docx", "PK", "cannot be read as DOCX"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_broken_file_gets_its_line_and_cause(name, text, message):
    with pytest.raises(BadFileError, match=f"^{name}.*{message}"):
        translated(name, text.encode(errors="surrogateescape"))


def test_plurals_take_the_targets_forms():
    def polish(name, text):
        return translated(name, text.encode(), target="pl")[0].decode()

    forms = ["one", "few", "many", "other"]
    assert [*json.loads(polish("a.json", '{"a_one": "cat", "a_other": "cat"}'))] == [
        f"a_{f}" for f in forms
    ]
    assert [
        *yaml.safe_load(polish("a.yml", "en:\n  a:\n    one: cat\n    other: cat\n"))["pl"]["a"]
    ] == forms
    android = polish("a.xml", before(SHAPES["a.xml"][0] + SHAPES["a.xml"][1][-1] + "</resources>"))
    assert re.findall(r'quantity="(\w+)', android) == forms
    [entry] = polib.pofile(polish("a.pot", 'msgid "cat"\nmsgid_plural "a cat"\nmsgstr[0] ""\n'))
    assert (entry.msgstr_plural, entry.fuzzy) == ({0: "dog", 1: "a dog", 2: "a dog"}, True)
    arb = polish(
        "a.arb", '{"@@locale": "en", "a": "I see {n, plural, one {# cat} other {# cat}}."}'
    )
    branches = " ".join(f"{form} {{I see # dog.}}" for form in forms)
    assert json.loads(arb) == {"@@locale": "pl", "a": f"{{n, plural, {branches}}}"}


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
def test_a_file_with_no_entries_and_no_record_is_not_put_over_its_translation(name):
    with pytest.raises(OutputExistsError):
        translated(name, b"cat", previous=b"mine")


def test_a_page_says_its_new_language_and_direction():
    page = translated("a.html", b'<html lang=en><p>cat <i lang="la">id est</i>', target="ar")[0]
    assert page == b'<html dir="rtl" lang="ar"><p>dog <i lang="la">id est</i>'


def test_a_link_still_finds_its_heading_and_its_label():
    source = b"# A cat\n\n[cat] and [up](#a-cat)\n\n[cat]: /x\n"
    expected = b'# <a id="a-cat"></a>A dog\n\n[dog][cat] and [up](#a-cat)\n\n[cat]: /x\n'
    assert translated("a.md", source)[0] == expected
