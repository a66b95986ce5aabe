"""Slides, sheets and books, judged by their usual libraries. Words are swapped, not translated."""

import io
import re
import zipfile
from xml.etree import ElementTree

import docx
import openpyxl
import pptx
import pytest
from docx.shared import Pt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.styles import Alignment
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table

from support.documents import parts
from support.office import deck, epub, odt, saved, zipped
from support.shapes import AWKWARD, translated
from wordferry.base.errors import InputError

ARABIC = "قطة"


def result(name, content, word="dog", target="de", **source):
    made = translated(name, content, word, target, **source)[0]
    for path, part in parts(made).items():
        if path.endswith((".xml", ".xhtml", ".opf", ".ncx")):
            ElementTree.fromstring(part)
    assert [*parts(made)] == [*parts(content)]
    return io.BytesIO(made)


def word_file(words="cat"):
    document = docx.Document()
    run = document.add_paragraph().add_run(f"{words} Wordferry 2 {words}.")
    run.bold, run.font.size = True, Pt(20)
    document.add_paragraph("print(x)")
    document.add_table(1, 2).cell(0, 0).text = words
    return saved(document)


@pytest.mark.parametrize(
    ("target", "language"),
    [
        ("de", 'val="de-DE"'),
        ("pt-PT", 'val="pt-PT"'),
        ("ja", 'eastAsia="ja-JP"'),
        ("hi", 'bidi="hi-IN"'),
    ],
)
def test_word_checks_the_spelling_of_the_target(target, language):
    made = parts(result("a.docx", word_file(), target=target).read())
    body, styles = (made[f"word/{name}.xml"].decode() for name in ("document", "styles"))
    assert body.count(f"<w:lang w:{language}/>") == 2
    assert language in styles.partition("</w:rPrDefault>")[0]
    assert ("<w:bCs/>" in body, "<w:bidi/>" in body) == (target == "hi", False)


def test_word_turns_to_the_left_and_back():
    arabic = result("a.docx", word_file(), ARABIC, "ar")
    document = docx.Document(arabic)
    first, code = document.paragraphs
    assert [(run.text, run.font.rtl) for run in first.runs] == [
        (f"{ARABIC} ", True),
        ("Wordferry 2", None),
        (f" {ARABIC}.", True),
    ]
    properties = [each.tag.partition("}")[2] for each in first.runs[0].element.rPr]
    assert properties == ["b", "bCs", "sz", "szCs", "rtl", "lang"]
    assert first.runs[0].element.rPr[3].values() == ["40"]
    assert [bool(p._p.xpath("w:pPr/w:bidi")) for p in (first, code)] == [True, False]
    assert document.tables[0].table_direction
    assert document.element.xpath("//w:sectPr/w:bidi")

    made = parts(arabic.getvalue())
    body = made["word/document.xml"].decode().replace(ARABIC, "cat" * 3)
    made["word/document.xml"] = re.sub(
        r"<w:(b|sz w:val=\"40\")/>", "", body
    )  # as Word would have it
    english = result("a.docx", zipped(made), "dog", "en", language="ar")
    assert not re.search(rb"<w:(bidi|rtl|bidiVisual)/>", parts(english.read())["word/document.xml"])
    [run] = docx.Document(english).paragraphs[0].runs
    assert (run.text, run.bold, run.font.size) == ("dogdogdog Wordferry 2 dogdogdog.", True, Pt(20))


def test_a_direction_that_is_off_is_switched_on_and_a_stray_weight_goes():
    made = parts(word_file())
    off = b'<w:p><w:pPr><w:bidi w:val="0"/></w:pPr>'
    off += b'<w:r><w:rPr><w:bCs/><w:rtl w:val="0"/></w:rPr><w:t>cat</w:t></w:r></w:p>'
    made["word/document.xml"] = made["word/document.xml"].replace(b"<w:body>", b"<w:body>" + off)
    body = parts(result("a.docx", zipped(made), ARABIC, "he").read())["word/document.xml"]
    assert b"<w:body><w:p><w:pPr><w:bidi/></w:pPr><w:r><w:rPr><w:rtl/>" in body


def test_slides_have_their_notes_tables_and_charts_translated():
    [slide] = pptx.Presentation(result("a.pptx", deck("cat"), AWKWARD)).slides
    title, body, table, chart = slide.shapes
    assert title.text == slide.notes_slide.notes_text_frame.text == AWKWARD
    assert table.table.cell(0, 1).text == chart.chart.plots[0].categories[0] == AWKWARD
    runs = body.text_frame.paragraphs[0].runs
    assert [(run.text, run.font.bold, run.hyperlink.address) for run in runs] == [
        ("The old ", None, None),
        (AWKWARD, True, "https://example.org/"),
        (" sleeps in the house.", None, None),
    ]
    assert {run._r.rPr.get("lang") for run in runs} == {"de-DE"}


def test_slides_turn_to_the_left():
    presentation = pptx.Presentation(result("a.pptx", deck("cat"), ARABIC, "ar"))
    title, _, table, _ = presentation.slides[0].shapes
    assert title.element.xpath(".//a:pPr/@rtl") == table.element.xpath(".//a:tblPr/@rtl") == ["1"]
    assert presentation.slide_master.element.xpath("//p:bodyStyle/a:lvl1pPr/@algn") == ["r"]


def workbook(*rows):
    book = openpyxl.Workbook()
    book.active.title = "cat"
    for row in rows:
        book.active.append(row)
    return book


def test_a_workbook_keeps_its_formulas_numbers_and_sheet_names():
    rich = CellRichText("A ", TextBlock(InlineFont(b=True), "cat"), " sleeps here.")
    book = workbook(["cat\ncat", 1.5, "=B1*2", "007", rich, "=cat!A1"])
    book.active["A1"].alignment = Alignment(horizontal="left")
    book.create_chartsheet().add_chart(BarChart())
    book.active["A1"].comment = Comment("cat", "Ann")
    made = result("a.xlsx", source := saved(book), f"={AWKWARD}")
    assert parts(made.read())["xl/worksheets/sheet1.xml"].count(b"<f>") == 2
    sheet = openpyxl.load_workbook(made, rich_text=True)["cat"]
    assert [cell.data_type for cell in sheet[1]] == [*"snfssf"]
    first, *others, rich, last = (cell.value for cell in sheet[1])
    assert (first, others, last) == (f"={AWKWARD}\n={AWKWARD}", [1.5, "=B1*2", "007"], "=cat!A1")
    assert (rich[1].text, rich[1].font.b) == (f"={AWKWARD}", True)
    assert sheet["A1"].comment.text == f"={AWKWARD}"
    arabic = openpyxl.load_workbook(result("a.xlsx", source, ARABIC, "ar")).active
    assert (arabic.sheet_view.rightToLeft, arabic["A1"].alignment.horizontal) == (True, "right")


def test_what_a_formula_looks_for_stays_with_a_warning():
    cells = ["Old cat", "a cat fish", "cat & co", "my cat", "cat food", "other cat"]
    book = workbook(cells, ['=COUNTIF(1:1,"<>old cat")', '=COUNTIF(1:1,"*fish")', '=C1="cat & co"'])
    book.active["A3"] = '=SEARCH("food",E1)'
    book.active.add_data_validation(DataValidation("list", '"none,my cat"', sqref="D1"))
    made, _, warnings = translated("a.xlsx", saved(book))
    assert [cell.value for cell in openpyxl.load_workbook(io.BytesIO(made)).active[1]] == [
        *cells[:5],
        "other dog",
    ]
    assert [warning.key for warning in warnings] == [f"cat, {column}1" for column in "ABCDE"]


def test_every_search_counts_up_to_a_limit_past_which_a_workbook_is_refused():
    def searching(count):
        formulas = ([f'=SEARCH("cat{number}x",A1)'] for number in range(count))
        return saved(workbook([f"a cat{number}x cat" for number in range(0, 2000, 50)], *formulas))

    made, _, warnings = translated("a.xlsx", searching(2000))
    assert "dog" not in str(next(openpyxl.load_workbook(io.BytesIO(made)).active.values))
    assert len(warnings) == 40
    with pytest.raises(InputError, match="more than 10,000 texts that wildcards"):
        translated("a.xlsx", searching(10_001))


def test_a_tables_columns_keep_the_names_of_their_cells():
    book = workbook(
        ["cat", "big cat", "big dog", "cat count"], [1, 2, 3, 4], ["=SUM(T[cat count])"]
    )
    book.active.add_table(Table(displayName="T", ref="A1:D2"))
    sheet = openpyxl.load_workbook(result("a.xlsx", saved(book))).active
    names = ["dog", "big cat", "big dog", "cat count"]
    assert sheet.tables["T"].column_names == [cell.value for cell in sheet[1]] == names


def test_strings_inside_a_sheet_are_translated_too():
    made = parts(saved(workbook([1])))
    cells = '<c r="A1" t="inlineStr"><is><t>cat</t></is></c><c r="B1" t="str"><v>cat</v></c>'
    sheet = made[name := "xl/worksheets/sheet1.xml"].decode()
    made[name] = re.sub("<c .*</c>", cells + '<c r="C1" t="str"><f>A1</f><v>cat</v></c>', sheet)
    book = openpyxl.load_workbook(result("a.xlsx", zipped(made), AWKWARD))
    assert [cell.value for cell in book.active[1]] == [AWKWARD, AWKWARD, "=A1"]
    assert book.calculation.fullCalcOnLoad


def test_an_odt_keeps_its_styles_links_notes_and_spaces():
    made = parts(result("a.odt", odt("cat"), "d<g").read())
    text = re.sub(
        r"</?office:\w+[^>]*>|text:", "", made["content.xml"].decode().partition("<office:body>")[2]
    )
    assert text.startswith(
        "<tracked-changes><p>cat</p></tracked-changes><h>d&lt;g</h>"
        '<p>The old <span style-name="Bold">d&lt;g</span>'
        "<s/>sleeps <s/>here.<note><note-body><p>d&lt;g</p></note-body></note><tab/>"
        '<a xlink:href="https://example.org/">d&lt;g</a><page-number>cat</page-number></p>'
    )
    assert b'fo:language="de" fo:country="DE"' in made["styles.xml"]
    assert b"<text:p>d&lt;g</text:p>" in made["styles.xml"]
    arabic = parts(result("a.odt", odt("cat"), ARABIC, "ar").read())
    assert b'style:writing-mode="rl-tb"' in arabic["styles.xml"]
    assert b'style:font-weight-complex="bold"' in arabic["content.xml"]


def test_a_book_has_its_chapters_contents_title_and_language_translated():
    made = result("a.epub", epub("cat"), "d&g", "ar")
    first = zipfile.ZipFile(made).infolist()[0]
    assert (first.filename, first.compress_type) == ("mimetype", zipfile.ZIP_STORED)
    book = {name: part.decode() for name, part in parts(made.getvalue()).items()}
    assert [book[f"a/{n}"].count("d&amp;g") for n in ("b.opf", "c d.xhtml", "toc.ncx")] == [1, 3, 1]
    assert ">ar</dc:language>" in book["a/b.opf"]
    assert 'page-progression-direction="rtl"' in book["a/b.opf"]
    assert 'dir="rtl"' in book["a/c d.xhtml"]


LOCK = '<encryption><CipherReference URI="a/c%20d.xhtml"/></encryption>'


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.pdf", lambda: b"%PDF-1.7", "a.pdf is PDF .* save it as .docx"),
        ("a.txt", lambda: b"%PDF-1.7", "a.txt is a PDF"),
        ("a.xls", lambda: b"", "Save it as .xlsx"),
        ("a.pptx", lambda: b"\xd0\xcf\x11\xe0", "has a password"),
        ("a.xlsx", word_file, "no xl/workbook.xml, so it is no XLSX"),
        ("a.pptx", lambda: deck("cat")[:-99], "cannot be read as PPTX"),
        ("a.epub", lambda: zipped(parts(epub("a")) | {"META-INF/encryption.xml": LOCK}), "locked"),
        ("a.odt", lambda: zipped({"META-INF/manifest.xml": "<m:encryption-data/>"}), "password"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(name, make, message):
    with pytest.raises(InputError, match=message):
        translated(name, make())
