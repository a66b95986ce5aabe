"""Keeps the id that a heading had before it was translated, so that links to it still work."""

import re
from collections import Counter
from urllib.parse import unquote

from wordferry.text.documents.file import File
from wordferry.text.documents.fragments import linked_fragments
from wordferry.text.documents.markdown.parser import Env, read_inline
from wordferry.text.documents.texts import Text

_ATTRIBUTES = re.compile(r"\\?\{(?=\s*+[#:.]|\s*+[\w-]++=|/\*\s*+#)(:?)[^{}]{1,200}\}\Z")
_ID = re.compile(r"[{\s:*](?:#|id=)")
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")


def without_attributes(line: str) -> str:
    return _ATTRIBUTES.sub("", line).rstrip() if line.endswith("}") else line


class Headings:
    def __init__(self, file: File, env: Env) -> None:
        self._file, self._env, self._slugs = file, env, Counter[str]()
        self._linked = {*linked_fragments(file.text), *map(unquote, file.source.anchors)}

    def keep(self, heading: str, level: str, span: tuple[int, int], text: Text) -> None:
        """`span` is where it stands in the file, with any list of attributes at its end."""
        own, site = _ATTRIBUTES.search(heading), self._file.source.site
        if (own and _ID.search(own[0])) or not (names := self._names(without_attributes(heading))):
            return
        (start, end), name = span, names[0]
        if not site:
            name = next(filter(self._linked.__contains__, names), "")
            self._add(start, f'<a id="{name}"></a>' * bool(name), text)
        elif site == "hugo" and own:
            self._add(end - len(heading) + own.end(1), f"#{name} ", text)
        elif site == "hugo":
            self._add(end, f" {{#{name}}}", text)
        elif level != "h1":  # Docusaurus gives that none. Its ids are text to MDX.
            self._add(end, " \\{#" + _EMPHASIS.sub(r"\\_", name) + "}", text)

    def _names(self, heading: str) -> list[str]:
        """As GitHub makes it, and as MkDocs does."""
        kinds = ("text", "text_special", "code_inline")
        words = "".join(t.content for t in read_inline(heading, self._env) if t.type in kinds)
        slug = re.sub(r"[^\w\- ]", "", words.strip().lower()).replace(" ", "-")
        self._slugs[slug] += 1
        count, short = self._slugs[slug] - 1, re.sub("-+", "-", slug).strip("-")
        return ([f"{slug}-{count}", f"{short}_{count}"] if count else [slug, short]) * bool(slug)

    def _add(self, at: int, written: str, text: Text) -> None:
        if written:
            self._file.replace(at, at, lambda: written * text.changed)
            self._file.variants[at] = written
