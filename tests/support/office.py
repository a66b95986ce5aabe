"""Small files of the office's formats, around one word."""

import io
import zipfile

import pptx
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Cm

_ODF = "urn:oasis:names:tc:opendocument:xmlns"
_SPACES = " ".join(f'xmlns:{name}="{_ODF}:{name}:1.0"' for name in ("office", "text", "style"))
_SPACES += f' xmlns:fo="{_ODF}:xsl-fo-compatible:1.0" xmlns:xlink="http://www.w3.org/1999/xlink"'


def saved(document):
    document.save(out := io.BytesIO())
    return out.getvalue()


def zipped(parts):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else None)
    return out.getvalue()


def deck(word):
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[1])
    slide.shapes.title.text = slide.notes_slide.notes_text_frame.text = word
    paragraph = slide.placeholders[1].text_frame.paragraphs[0]
    for words in ("The old ", word, " sleeps in", " the house."):
        paragraph.add_run().text = words
    linked = paragraph.runs[1]
    linked.font.bold, linked.hyperlink.address = True, "https://example.org/"
    paragraph.runs[2]._r.get_or_add_rPr().set("dirty", "0")
    slide.shapes.add_table(1, 2, Cm(1), Cm(8), Cm(10), Cm(2)).table.cell(0, 1).text = word
    (data := CategoryChartData()).categories = [word]
    data.add_series("2026", [1])
    slide.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, Cm(12), Cm(8), Cm(10), Cm(8), data)
    return saved(presentation)


def odt(word):
    def style(name, properties):
        own = f"<style:text-properties {properties}/>"
        return f'<style:style style:name="{name}" style:family="text">{own}</style:style>'

    styles = style("Bold", 'fo:font-weight="bold"') + style("Same", 'fo:language="en"')
    body = (
        f"<text:tracked-changes><text:p>{word}</text:p></text:tracked-changes>"
        f"<text:h>{word}</text:h>"
        f'<text:p>The\n  old <text:span text:style-name="Bold">{word}</text:span> sleeps '
        "<text:s/>he"
        '<text:span text:style-name="Same">re</text:span>.<text:note><text:note-body>'
        f'<text:p>{word}</text:p></text:note-body></text:note><text:tab/><text:a xlink:href="'
        f'https://example.org/">{word}</text:a><text:page-number>{word}</text:page-number></text:p>'
    )
    default = (
        '<office:styles><style:default-style style:family="paragraph"><style:paragraph-properties/>'
        '<style:text-properties fo:language="en" fo:country="US"/></style:default-style>'
        '</office:styles><office:master-styles><style:master-page style:name="Standard">'
        f"<style:header><text:p>{word}</text:p></style:header></style:master-page>"
        "</office:master-styles>"
    )
    kind = "application/vnd.oasis.opendocument.text"
    entries = (("/", kind), ("content.xml", "text/xml"), ("styles.xml", "text/xml"))
    listed = "".join(f'<m:file-entry m:full-path="{p}" m:media-type="{t}"/>' for p, t in entries)
    return zipped(
        {
            "mimetype": kind,
            "META-INF/manifest.xml": f'<m:manifest xmlns:m="{_ODF}:manifest:1.0">{listed}'
            "</m:manifest>",
            "content.xml": f"<office:document-content {_SPACES}><office:automatic-styles>{styles}"
            f"</office:automatic-styles><office:body><office:text>{body}</office:text>"
            "</office:body></office:document-content>",
            "styles.xml": f"<office:document-styles {_SPACES}>{default}</office:document-styles>",
        }
    )


def epub(word):
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="a/b.opf"/></container>',
            "a/b.opf": '<package version="3.0">'
            '<metadata xmlns:dc="http://purl.org/dc/elements/1.1/">'
            f"<dc:title>{word}</dc:title><dc:language>en</dc:language></metadata><manifest>"
            '<item id="c" href="c%20d.xhtml" media-type="application/xhtml+xml"/>'
            '<item id="t" href="toc.ncx" media-type="application/x-dtbncx+xml"/></manifest>'
            '<spine><itemref idref="c"/></spine></package>',
            "a/c d.xhtml": '<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><head>'
            f'<title/><script src="a.js"/></head><body><h1>{word}</h1><p>The old '
            f'<a id="p2"/><em>{word}</em> sleeps.<br/><img src="a.png" alt="{word}"/></p>'
            "</body></html>",
            "a/toc.ncx": f"<ncx><navLabel><text>{word}</text></navLabel></ncx>",
        }
    )
