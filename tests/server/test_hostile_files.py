"""No file makes a reader crash, stall or swell. A stall would run into the test's time limit."""

import json
import random
import re
import tracemalloc
from contextlib import suppress

import openpyxl
import pytest

from support import office, shapes
from support.documents import parts
from wordferry.base.errors import (
    BadFileError,
    FileTooLargeError,
    InputError,
    UnsupportedFormatError,
)
from wordferry.service.files import Job
from wordferry.text.documents.source import Source

pytestmark = pytest.mark.timeout(60)

ODD = [
    *"\0\r\n\t\\\"'<>&#%{}[]:,-*",
    "\ufeff",
    "\u2028",
    "\x85",
    "😀",
    "\\ud800",
    "9" * 5000,
    "-->",
]
RUN = "<w:r><w:t>cat</w:t></w:r>"
FIELD = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'


def mutated(tokens, chance):
    tokens = [*tokens]
    for _ in range(chance.choice([1, 1, 2, 4])):
        start, other = chance.randrange(len(tokens)), chance.randrange(len(tokens))
        end = start + chance.choice([0, 1, 1, 3, 12])
        new = [[], [chance.choice(ODD)], tokens[other : other + 8], tokens[start:end] * 3]
        tokens[start:end] = chance.choice(new)
    return "".join(tokens)


@pytest.mark.parametrize("name", shapes.NAMES)
def test_a_damaged_file_is_translated_or_refused_with_its_cause(name, fuzz):
    chance, tokens, read = random.Random(0), shapes.tokens(name), 0
    for _ in range(fuzz):
        with suppress(InputError):
            source = shapes.packed(name, mutated(tokens, chance))
            shapes.translated(name, source, target=shapes.target_for(name))
            read += 1
    assert read > fuzz / 20


def sheet():
    book = openpyxl.Workbook()
    for row in (["cat", "a cat"], ['=COUNTIF(T[cat],"*a")', 1]):
        book.active.append(row)
    book.active.add_table(openpyxl.worksheet.table.Table(displayName="T", ref="A1:B2"))
    return office.saved(book)


@pytest.mark.parametrize("name", ["a.pptx", "a.xlsx", "a.odt", "a.epub"])
def test_so_is_a_zip_with_a_damaged_part(name, fuzz):
    make = {"a.pptx": office.deck, "a.odt": office.odt, "a.epub": office.epub}.get(name)
    whole, chance, read = parts(make("cat") if make else sheet()), random.Random(0), 0
    whole = {
        n: part
        for n, part in whole.items()
        if not re.search("Layout|Master|theme|embed|Prop|bin", n)
    }
    for _ in range(fuzz):
        tokens = shapes.split(whole[path := chance.choice([*whole])].decode())
        with suppress(InputError):
            shapes.translated(
                name, office.zipped(whole | {path: mutated(tokens, chance)}), target="ar"
            )
            read += 1
    assert read > fuzz / 20


@pytest.mark.parametrize("name", [*shapes.CATALOGUES, *shapes.PAGES])
def test_so_is_a_damaged_target_or_a_changed_source_and_a_second_run_changes_nothing(name, fuzz):
    chance, tokens, target = random.Random(0), shapes.tokens(name), shapes.target_for(name)
    stood, record, _ = shapes.translated(name, "".join(tokens).encode(), target=target)
    read = 0
    for turn in range(fuzz):
        source = (mutated(tokens, chance) if turn % 2 else "".join(tokens)).encode()
        previous = stood if turn % 2 else mutated(shapes.split(stood.decode()), chance).encode()
        try:
            earlier = {"previous": previous, "record": record * (turn % 3 > 0)}
            content, new, _ = shapes.translated(name, source, target=target, **earlier)
        except InputError:
            continue
        again = shapes.translated(name, source, "fox", target, previous=content, record=new)[0]
        assert again == content or content == source, (source, previous)
        read += 1
    assert read > fuzz / 20


def android(text):
    return f'<resources><string name="a"><![CDATA[{text}]]></string></resources>'


def word(text):
    return f'<w:document xmlns:w="w">{text}</w:document>'


STALLS = {
    "open variables": ("a.xml", lambda: android("<x:g " * 100_000)),
    "open comments": ("a.xml", lambda: android("<!-- " * 100_000)),
    "quotes in a tag": ("a.html", lambda: '<p title="a"' + '"' * 1_000_000 + ">cat"),
    "open footnotes": ("a.md", lambda: "[^a]: b\n\n" + ("[^" + "x" * 300) * 3000),
    "spaces": ("a.md", lambda: "a" + " " * 1_000_000 + "cat }"),
    "open shortcodes": ("a.md", lambda: "cat " + "{{< a \n\n{% b \n\n" * 20_000),
    "open highlights": ("a.md", lambda: "{% highlight a %} cat\n\n" * 10_000),
    "open expressions": ("a.mdx", lambda: "{ cat\n\n" * 20_000),
    "open tags": ("a.mdx", lambda: "<A b={ cat\n\n" * 10_000),
    "open code": ("a.md", lambda: "<pre>\n\ncat\n\n" * 10_000),
    "open roles": ("a.rst", lambda: " :a:`b *c |d ``e cat" * 20_000),
    "a long name": ("a.rst", lambda: "cat " + "a-" * 200_000 + "a_b"),
    "open styles": ("a.xml", lambda: android("<style " * 50_000)),
    "open front matter": ("a.md", lambda: "---\n" + "cat\n\n" * 30_000),
    "a long tag": ("a.srt", lambda: "1\n00:00:01,000 --> 00:00:02,000\n<" + "a" * 1_000_000),
    "a long cue": ("a.srt", lambda: "1\n00:00:01,000 --> 00:00:02,000\n" + "a cat\n" * 40_000),
}


@pytest.mark.parametrize("case", STALLS)
def test_a_long_run_of_one_sign_is_read_in_good_time(case):
    name, make = STALLS[case]
    content = shapes.translated(name, source := make().encode())[0]
    assert content.count(b"dog") == source.count(b"cat")


def peak(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.json", "a.yml"])
def test_a_long_key_is_not_repeated_for_each_item_under_it(name):
    key, items = "k" * 40_000, json.dumps(["cat"] * 2000)
    source = f'{{"{key}": {items}}}' if name == "a.json" else f"? {key}\n: {items}"
    assert peak(lambda: shapes.translated(name, source.encode())) < 20e6


SWELLS = {
    "paragraphs": ("a.docx", lambda: word(f"<w:p>{RUN}</w:p>" * 130_000), "signs of markup"),
    "a repeated style": (
        "a.docx",
        lambda: word(f"<w:p><w:r><w:rPr>{' ' * 10**6}</w:rPr>{'<w:tab/>' * 5000}</w:r></w:p>"),
        "styles",
    ),
    "fields": ("a.docx", lambda: word(f"<w:p>{FIELD.format('begin') * 2000}</w:p>"), "fields"),
    "text boxes": (
        "a.docx",
        lambda: word("<w:p><w:r><w:pict>" * 160 + "</w:pict></w:r></w:p>" * 160),
        "nested",
    ),
    "plurals": (
        "a.json",
        lambda: '"' + "{n, plural, other {" * 15 + "cat" + "}}" * 15 + '"',
        "line 1: This message has too many plurals",
    ),
    "indentation": ("a.yml", lambda: " " * 100_000 + "a: cat", "indented"),
    "one paragraph": ("a.md", lambda: "a <!-- & " * 100_000, "block at line 1"),
    "lists": ("a.md", lambda: "- " * 5000 + "cat", "lists inside each other"),
    "quotes": ("a.rst", lambda: "".join(" " * n + "a\n\n" for n in range(400)), "nested too deep"),
    "placeables": ("a.ftl", lambda: "a = " + "{" * 5000, "nested too deep"),
    "lines": ("a.txt", lambda: "\n" * 600_000, "500,000 lines"),
}


@pytest.mark.parametrize("case", SWELLS)
def test_a_small_file_that_would_take_much_memory_is_refused_first(case):
    name, make, message = SWELLS[case]
    source = Source(name, shapes.packed(name, make()))

    def read():
        with pytest.raises((FileTooLargeError, BadFileError), match=message):
            Job(source, "ar")

    assert peak(read) < 30e6


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *[(f"a.{ending}", "columns") for ending in ("csv", "TSV", "jsonl")],
        *[(f"a.{e}", "--format text") for e in ("stringsdict", "adoc", "tex", "toml")],
        ("a.ppt", "a presentation"),
        ("a.pdf", "PDF"),
    ],
)
def test_a_known_format_is_refused_by_name_unless_it_is_called_text(name, words):
    with pytest.raises(UnsupportedFormatError, match=words):
        shapes.translated(name, b"cat")
    assert shapes.translated(name, b"cat", format="text")[0] == b"dog"
