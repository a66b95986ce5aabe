"""A Word document: the parts of its zip that hold text."""

from wordferry.text.documents.file import File, Write
from wordferry.text.documents.office.docx_properties import for_new_script, with_default_language
from wordferry.text.documents.office.docx_runs import WordParagraph
from wordferry.text.documents.office.drawings import read_drawings
from wordferry.text.documents.office.package import Package
from wordferry.text.documents.office.scripts import is_mirrored, kind_of

_BODY = r"word/document\d*\.xml"
_BESIDE = r"word/(header|footer|footnotes|endnotes|comments)\d*\.xml"


def read(file: File) -> Write:
    package = Package(file, "DOCX")
    for name in [*(package.matching(_BODY) or ["word/document.xml"]), *package.matching(_BESIDE)]:
        part = package.part(name)
        part.edits += WordParagraph.edits_in(part, part.root)
    read_drawings(package, "word")

    def write() -> bytes:
        for name in package.matching(r"word/styles\.xml"):
            with_default_language(package.part(name))
        kinds = {kind_of(file.translated_from), kind_of(file.target)}
        if is_mirrored(file) or (len(kinds) == 2 and "complex" in kinds):
            package.finish(rf"{_BODY}|{_BESIDE}|word/(styles|numbering)\.xml", for_new_script)
        return package.write()

    return write
