"""The formats of files. A new one is a module with a `read`, or a `Catalogue`, and a line here."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import PurePath
from typing import Any

from wordferry.base.errors import InvalidFieldError, UnsupportedFormatError, quoted
from wordferry.text.documents.source import Source
from wordferry.text.encoding import declared_encoding

_MARKUP, _MARKDOWN = "<&=", "<>&*_[`|~$\\{"


@dataclass(frozen=True, slots=True)
class FileFormat:
    reader: str  # a function or a class of this package, which is imported on first use
    suffixes: str
    signs: str = ""  # each may open an element or a value, and so takes memory
    declares: bool = False  # it can name its own encoding
    root: str = ""  # the element that tells it from other XML
    page: bool = False  # its paragraphs' earlier translations are kept one by one
    in_place: bool = False  # a file can be its own target
    legacy: str = ""  # the encoding that its programs assume for a file that is not UTF-8

    @property
    def catalogue(self) -> bool:
        """Whether it has entries, whose earlier translations are kept one by one."""
        return self.reader.startswith("catalogues.")

    @property
    def zipped(self) -> bool:
        return self.reader.startswith("office.")

    def stated_encoding(self, content: bytes) -> str:
        if self.legacy and content.decode(errors="ignore").encode() != content:
            return self.legacy
        return declared_encoding(content) if self.declares else ""

    def load(self) -> Any:
        module, _, name = self.reader.rpartition(".")
        return getattr(import_module(f"{__package__}.{module}"), name)


FORMATS = {
    "text": FileFormat("plain.read_plain", ".txt"),
    "html": FileFormat("html.read", ".html .htm .xhtml", _MARKUP, declares=True, page=True),
    "xml": FileFormat("plain.read_xml", ".xml", _MARKUP, declares=True),
    "markdown": FileFormat("markdown.reader.read", ".md .markdown", _MARKDOWN, page=True),
    "mdx": FileFormat("markdown.reader.read_mdx", ".mdx", _MARKDOWN, page=True),
    "rst": FileFormat("rst.reader.read", ".rst", "*`|\\", page=True),
    "po": FileFormat("catalogues.po.Po", ".po .pot", declares=True, in_place=True),
    "xliff": FileFormat(
        "catalogues.xliff.Xliff", ".xlf .xliff", _MARKUP, True, "xliff", in_place=True
    ),
    "android": FileFormat("catalogues.android.Android", "", _MARKUP, True, "resources"),
    "json": FileFormat("catalogues.json.Json", ".json .jsonc .arb", ",[{"),
    "yaml": FileFormat("catalogues.yaml.Yaml", ".yaml .yml", ",[{"),
    "strings": FileFormat("catalogues.strings.Strings", ".strings", ";"),
    "xcstrings": FileFormat("catalogues.xcstrings.StringCatalog", ".xcstrings", in_place=True),
    "properties": FileFormat("catalogues.properties.Properties", ".properties", legacy="latin-1"),
    "fluent": FileFormat("catalogues.fluent.Fluent", ".ftl", "{"),
    "resx": FileFormat("catalogues.resx.Resx", ".resx .resw", _MARKUP, declares=True),
    "srt": FileFormat("subtitles.read_srt", ".srt", "<{"),
    "vtt": FileFormat("subtitles.read_vtt", ".vtt", "<{&"),
    "docx": FileFormat("office.docx.read", ".docx", "<&"),
    "pptx": FileFormat("office.pptx.read", ".pptx", "<&"),
    "xlsx": FileFormat("office.xlsx.read", ".xlsx", "<&"),
    "odt": FileFormat("office.odt.read", ".odt", "<&"),
    "epub": FileFormat("office.epub.read", ".epub", "<&"),
}
SUFFIXES = {suffix: name for name, kind in FORMATS.items() for suffix in kind.suffixes.split()}
# Only the command reads these, with --column.
TABLE_SUFFIXES = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}

_TABLE_NAMES = {"csv": "CSV", "tsv": "TSV", "jsonl": "JSON Lines", "parquet": "Parquet"}
_TABLES = {suffix: _TABLE_NAMES[kind] for suffix, kind in TABLE_SUFFIXES.items()}
_SYNTAXES = {
    ".stringsdict": "Apple's older format for plurals",
    ".adoc .asciidoc": "AsciiDoc",
    ".tex": "TeX",
    ".rtf": "RTF",
    ".ass .ssa .ttml .dfxp": "a format of subtitles",
    ".tmx .tbx": "a translation memory or a termbase",
    ".toml .ini .json5 .plist": "a format of settings",
    ".svg": "SVG",
    ".ipynb": "a Jupyter notebook",
    ".js .jsx .ts .tsx .vue .php .py .css": "source code",
}
_BINARIES = {
    ".pdf": ("PDF", "Use the document that it was made from, or save it as .docx"),
    ".ppt .odp .pptm .ppsx": ("a presentation", "Save it as .pptx"),
    ".xls .ods .xlsm .xlsb": ("a workbook", "Save it as .xlsx"),
    ".doc .docm": ("a Word document", "Save it as .docx"),
    ".mo": ("gettext's compiled format", "Use its .po file"),
}
_AS_TEXT = " To translate every line all the same, pass --format text."
_UNSUPPORTED = {
    suffix: f"{name} ({suffix}){rest}"
    for names, rest in (
        (_TABLES, ", a table, whose ids and other columns would be translated too. Choose its "
         f"columns with `wordferry translate --column`.{_AS_TEXT}"),
        (_SYNTAXES, f", which Wordferry cannot read yet. Its syntax would break.{_AS_TEXT}"),
        *(
            ({suffixes: name}, f", which Wordferry cannot read. {advice}.")
            for suffixes, (name, advice) in _BINARIES.items()
        ),
    )
    for suffixes, name in names.items()
    for suffix in suffixes.split()
}  # fmt: skip
_ROOT = re.compile(
    rb"(?:[^<]++|<\?.*?\?>|<!--.*?-->|<!(?!--)[^>]*+>)*+<(?:\w++:)?+(\w++)", re.DOTALL
)
_HEAD = 1 << 16  # bytes, among which the root of XML is looked for


def format_by_name(name: str) -> str:
    """Empty for an ending that says nothing. A format that is known, and not read, is refused."""
    if (suffix := PurePath(name).suffix.lower()) in _UNSUPPORTED:
        raise UnsupportedFormatError(f"{name} is {_UNSUPPORTED[suffix]}")
    return SUFFIXES.get(suffix, "")


def format_of(source: Source) -> str:
    """What the caller says, or else the file's name, and for XML its root."""
    if source.format and source.format not in FORMATS:
        raise InvalidFieldError(
            "format", f"is {quoted(source.format)}; it must be one of {', '.join(FORMATS)}."
        )
    if not (name := source.format or format_by_name(source.name)):
        raise InvalidFieldError(
            "format",
            f"is needed for {quoted(source.name)}, which ends in none of {' '.join(SUFFIXES)}.",
        )
    head = source.content[:_HEAD].replace(b"\0", b"")
    root = name == "xml" and not source.format and _ROOT.match(head)
    return next((n for n, kind in FORMATS.items() if root and kind.root.encode() == root[1]), name)
