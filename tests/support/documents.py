"""Each format's usual library, as a judge. One raises for a file that it would not load."""

import io
import json
import re
import tomllib
import zipfile
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import docutils.core
import docutils.nodes
import docx
import icu4py.messageformat
import markdown
import polib
import pysubs2
import yaml
from fluent.syntax import ast, parse
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin
from translate.storage import properties, resx, xliff, xliff2

_READ_BY_PEOPLE = {"alt", "title", "placeholder", "aria-label", "value", "content", "dir"}
_READ_BY_PEOPLE |= {"lang", "xml:lang"}
_PLURAL_KEY = re.compile(r"(.*_)?(zero|one|two|few|many)")


def skeleton(name, content):
    """What a translation must leave as it is. Inline parts are sorted, as they move with words."""
    return (_JUDGES.get(name) or _JUDGES[Path(name).suffix])(content)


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
        if token.type.startswith("html"):
            return token.type, "", "", [repr(_html(token.content.encode()))]
        literal = token.type.startswith(("code", "fence"))
        inner = (t for t in token.children or () if t.type not in ("text", "softbreak"))
        target = token.attrs.get("href") or token.attrs.get("src") or ""
        return token.type, token.content * literal, target, sorted(map(repr, map(shape, inner)))

    return [*map(shape, reader.parse(text))]


def _mkdocs(content):
    extensions = ["admonition", "attr_list", "def_list", "md_in_html", "tables"]
    own = ("details", "tabbed", "superfences", "keys", "mark", "blocks.admonition")
    return _html(
        markdown.markdown(
            content.decode(), extensions=[*extensions, *(f"pymdownx.{n}" for n in own)]
        ).encode()
    )


def _templated(content):
    """Its TOML's keys, its tags in their order, and the Markdown between them."""
    _, head, body = content.decode().split("+++", 2)
    tag = re.compile(r"(?s)\{\{[^`]*?\}\}|\{%.*?%\}")
    return [*tomllib.loads(head)], tag.findall(body), _markdown(tag.sub("X", body).encode())


def rst_tree(text):
    return docutils.core.publish_doctree(text, settings_overrides={"report_level": 5})


def _rst(content):
    nodes = [*rst_tree(content.decode()).findall(docutils.nodes.Element)]
    inline = [n for n in nodes if isinstance(n, docutils.nodes.Inline)]
    code = (docutils.nodes.literal, docutils.nodes.literal_block)
    blocks = [(n.tagname, n.astext() * isinstance(n, code)) for n in nodes if n not in inline]
    return blocks, sorted(
        (n.tagname, n.get("refuri", ""), n.astext() * isinstance(n, code)) for n in inline
    )


def _fluent(content):
    entries = [e for e in parse(content.decode()).body if not isinstance(e, ast.BaseComment)]
    return [(entry.id.name, [each.id.name for each in entry.attributes]) for entry in entries]


def units(name, content):
    """The texts of a catalogue, by their keys."""
    own = {"a.strings": properties.stringsutf8file, "a.properties": properties.javautf8file}
    store = own.get(name, resx.RESXFile).parsestring(content)
    return {u.getid(): u.target or u.source for u in store.units if u.getid()}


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
    "mkdocs.md": _mkdocs,
    "hugo.md": _templated,
    ".rst": _rst,
    ".ftl": _fluent,
    ".strings": lambda content: [*units("a.strings", content)],
    ".properties": lambda content: [*units("a.properties", content)],
    ".resx": lambda content: [*units("a.resx", content)],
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
