"""The formats that a text can have, each with its reader."""

from collections.abc import Callable
from enum import Enum

from wordferry.text.flow import Flow
from wordferry.text.markup.html import read_html
from wordferry.text.markup.plain import read_emphasis
from wordferry.text.markup.rules import TagRules
from wordferry.text.markup.xml import read_xml


class Format(Enum):
    TEXT = "text"
    HTML = "html"
    XML = "xml"


READERS: dict[Format, Callable[[str, TagRules], list[Flow]]] = {
    Format.TEXT: lambda document, _: read_emphasis(document),
    Format.HTML: read_html,
    Format.XML: read_xml,
}
