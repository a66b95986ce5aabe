"""Finds a project's docs sites, and where each generator looks for their translations."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from posixpath import join, normpath

from wordferry.projects.config import Files
from wordferry.projects.spelling import FIELD, tag_of

_SUFFIXED = f"{{stem}}.{FIELD}{{ext}}"
_PAGES = (".md", ".mdx", ".markdown", ".rst")


@dataclass(frozen=True, slots=True)
class _Site:
    folder: str  # from the project's
    settings: str  # the text of its generator's file
    names: Sequence[str]  # of all the project's files
    source: str

    def path(self, *parts: str) -> str:
        return normpath(join(self.folder, *parts))

    def setting(self, name: str, default: str) -> str:
        found = re.search(rf"""(?m)^\s*{name}\s*[:=]\s*["']?([\w./-]+)""", self.settings)
        return found[1] if found else default

    def pages(self, folder: str) -> list[str]:
        """Their names inside it."""
        start = "" if folder == "." else f"{folder}/"
        return [n[len(start) :] for n in self.names if n.startswith(start) and n.endswith(_PAGES)]

    def languages(self, folder: str) -> dict[str, str]:
        """Those that have a folder of pages there, with its name."""
        tops = {name.partition("/")[0] for name in self.pages(folder) if "/" in name}
        return {tag: name for name in sorted(tops) if (tag := tag_of(name))}

    def files(self, folder: str, target: str, copy: bool = False) -> Iterator[Files]:
        endings = {PurePosixPath(name).suffix for name in self.pages(folder)}
        ending = endings.pop() if len(endings) == 1 else ".m*"
        if self.pages(folder):
            yield Files(normpath(f"{folder}/**/*{ending}"), normpath(target), copy=copy)

    def by_folder(self, above: str, inside: str = "", copy: bool = True) -> Iterator[Files]:
        """As with docs/en and docs/de."""
        there = self.languages(above)
        if own := there.pop(self.source, None):
            target = join(above, FIELD, inside, "{name}")
            for files in self.files(normpath(join(above, own, inside)), target, copy):
                yield replace(files, to=[*there])

    def by_suffix(self, folder: str) -> Iterator[Files]:
        """As with index.md and index.de.md."""
        tags = {tag_of(PurePosixPath(PurePosixPath(n).stem).suffix[1:]) for n in self.pages(folder)}
        for files in self.files(folder, join(folder, _SUFFIXED)):
            yield replace(files, to=sorted(tags - {"", self.source}))

    def beside(self, folder: str) -> Iterator[Files]:
        """A whole copy, for a generator that builds one language at a time."""
        target = f"_i18n/{FIELD}" if folder == "." else f"{folder}-{FIELD}"
        yield from self.files(folder, f"{target}/{{name}}", copy=True)


def sites(root: Path, names: Sequence[str], source: str) -> Iterator[Files]:
    found: dict[str, Files] = {}
    for path in map(PurePosixPath, names):
        if layout := next(
            (own for like, own in _GENERATORS if re.fullmatch(like, path.name)), None
        ):
            text = (root / path).read_text("latin-1")
            for files in layout(_Site(str(path.parent), text, names, source)):
                found.setdefault(files.source, files)
    plain = _Site(".", "", names, source)
    yield from found.values() or [*plain.by_folder("docs")] or plain.beside("docs")


def _mkdocs(site: _Site) -> Iterator[Files]:
    docs = site.path(site.setting("docs_dir", "docs"))
    above, _, own = site.folder.rpartition("/")
    if tag_of(own):  # each language is a site of its own
        if tag_of(own) == site.source:
            yield from site.by_folder(above or ".", site.setting("docs_dir", "docs"), copy=False)
    elif folders := [*site.by_folder(docs, copy="i18n" not in site.settings)]:
        yield from folders
    elif re.search(r"(?m)^\s*-?\s*i18n:", site.settings):
        yield from site.by_suffix(docs)
    else:
        yield from site.beside(docs)


def _docusaurus(site: _Site) -> Iterator[Files]:
    own = re.search(r"""docs:\s*\{[^{}]*?\bpath:\s*["']([\w./-]+)""", site.settings)
    to = [tag for tag in site.languages(site.path("i18n")) if tag != site.source]
    parts = ((own[1] if own else "docs", "docs/current"), ("blog", "blog"), ("src/pages", "pages"))
    for folder, plugin in parts:
        target = site.path("i18n", FIELD, f"docusaurus-plugin-content-{plugin}", "{name}")
        for files in site.files(site.path(folder), target, copy=plugin != "pages"):
            yield replace(files, to=to)


def _hugo(site: _Site) -> Iterator[Files]:
    site = replace(site, folder=re.sub(r"/?config/_default$", "", site.folder) or ".")
    content = site.path("content")
    if not re.search(r"(?i)baseurl|languagecode|\btheme\b", site.settings):
        return
    if site.pages(own := f"{content}.{site.source}"):
        yield from site.files(own, f"{content}.{FIELD}/{{name}}")
    else:
        yield from [*site.by_folder(content, copy=False)] or site.by_suffix(content)


def _jekyll(site: _Site) -> Iterator[Files]:
    """Inside the site, a translation would take its source's permalink."""
    yield from (replace(files, ignore=["_site/", "vendor/"]) for files in site.beside(site.folder))


def _sphinx(site: _Site) -> Iterator[Files]:
    """One that has catalogues is translated through those."""
    has_catalogues = any(n.startswith(site.folder) and "/LC_MESSAGES/" in n for n in site.names)
    if site.pages(site.folder) and not has_catalogues:
        yield from (
            replace(f, source=f.source.replace(".m*", ".rst")) for f in site.beside(site.folder)
        )


_GENERATORS: list[tuple[str, Callable[[_Site], Iterator[Files]]]] = [
    (r"mkdocs\.ya?ml", _mkdocs),
    (r"docusaurus\.config\.\w+", _docusaurus),
    (r"(?:hugo|config)\.(?:toml|ya?ml)", _hugo),
    (r"_config\.ya?ml", _jekyll),
    (r"conf\.py", _sphinx),
]
