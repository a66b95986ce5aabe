"""Each format's usual library, as a judge. One raises for a file that it would not load."""

import io
import json
import re
import zipfile
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import docx
import icu4py.messageformat
import polib
import pysubs2
import yaml
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin
from translate.storage import xliff, xliff2

_READ_BY_PEOPLE = {"alt", "title", "placeholder", "aria-label", "value", "content", "dir"}
_READ_BY_PEOPLE |= {"lang", "xml:lang"}
_PLURAL_KEY = re.compile(r"(.*_)?(zero|one|two|few|many)")


def skeleton(name, content):
    """What a translation must leave as it is. Inline parts are sorted, as they move with words."""
    return _JUDGES[Path(name).suffix](content)


def parts(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _html(content):
    class Tree(HTMLParser):
        def handle_starttag(self, tag, attributes):
            kept = [(n, v or "") for n, v in attributes if n not in _READ_BY_PEOPLE]
            found.append((tuple(path), tag, kept))
            path.extend([tag] * (f"</{tag}" in text))

        def handle_endtag(self, tag):
            while tag in path and path.pop() != tag:
                pass

    found, path = [], []
    Tree().feed(text := content.decode("utf-8-sig"))
    return sorted(found)


def _markdown(content):
    reader = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    reader.use(footnote_plugin).use(front_matter_plugin)
    text = re.sub(r'<a id="[^"]*"></a>', "", content.decode("utf-8-sig"))

    def shape(token):
        literal = token.type.startswith(("code", "fence", "html"))
        inner = (t for t in token.children or () if t.type not in ("text", "softbreak"))
        target = token.attrs.get("href") or token.attrs.get("src") or ""
        return token.type, token.content * literal, target, sorted(map(shape, inner))

    return [*map(shape, reader.parse(text))]


def _po(content):
    return [(e.msgctxt, e.msgid, e.comment, e.occurrences) for e in polib.pofile(content.decode())]


def _xliff(content):
    modern = b"xliff:document:2" in content
    store = (xliff2.Xliff2File if modern else xliff.xlifffile).parsestring(content)
    return [(unit.getid(), str(unit.source), unit.getnotes()) for unit in store.units]


def _android(content):
    ElementTree.fromstring(content)
    return re.findall(rb'<(?:string|plurals|string-array) [^>]*name="([^"]*)', content)


def _keys(value):
    if isinstance(value, dict):
        return [(k, _keys(v)) for k, v in value.items() if not _PLURAL_KEY.fullmatch(str(k))]
    if isinstance(value, str) and re.search(r"\{\w+, *(plural|select)", value):
        icu4py.messageformat.MessageFormat(value, "en")
    return [*map(_keys, value)] if isinstance(value, list) else isinstance(value, str) or value


def _subtitles(content):
    return [(e.start, e.end) for e in pysubs2.SSAFile.from_string(content.decode("utf-8-sig"))]


def _docx(content):
    document = docx.Document(io.BytesIO(content))
    paragraphs = [(p.style.name, sorted(h.url for h in p.hyperlinks)) for p in document.paragraphs]
    return paragraphs, [len(table.rows) for table in document.tables], [*parts(content)]


_JUDGES = {
    ".html": _html,
    ".md": _markdown,
    ".po": _po,
    ".xlf": _xliff,
    ".xml": _android,
    ".json": lambda content: _keys(json.loads(content)),
    ".arb": lambda content: _keys(json.loads(content)),
    ".yml": lambda content: [_keys(each) for each in yaml.safe_load(content).values()],
    ".srt": _subtitles,
    ".vtt": _subtitles,
    ".docx": _docx,
}
