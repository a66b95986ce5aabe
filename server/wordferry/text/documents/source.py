"""A file as it was sent, with what the caller asks about its standing translation."""

import fnmatch
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from wordferry.base.errors import InvalidFieldError
from wordferry.base.results import FileText

SITES = ("docusaurus", "hugo")

_MOST_PATTERNS, _LONGEST_PATTERN = 1000, 1000


@dataclass(frozen=True)
class Revision:
    """The .proto files define each field."""

    exclude: Sequence[str] = ()
    accept: Sequence[str] = ()
    redo: bool = False
    redo_copies: bool = False
    review: bool = False

    def __post_init__(self) -> None:
        for name, own in (("exclude", self.exclude), ("accept", self.accept)):
            if len(own) > _MOST_PATTERNS or any(len(each) > _LONGEST_PATTERN for each in own):
                limits = f"{_MOST_PATTERNS:,} patterns of {_LONGEST_PATTERN:,} characters"
                raise InvalidFieldError(name, f"may have {limits} at most.")

    def excludes(self, key: str) -> bool:
        """A pattern also stands for all that is under it, and `*.icon` for a lone `icon`."""
        if not self.exclude:
            return False
        plain = key.replace("\\.", ".")
        return key in self.exclude or any(map(self._excluded, (key, plain, f".{plain}")))

    def accepts(self, key: str) -> bool:
        return bool(self.accept) and (self.names(key) or bool(self._accepted(key)))

    def names(self, key: str) -> bool:
        """Whether it is accepted by its own name, and not by a pattern."""
        return key in self.accept or key.replace("\\.", ".") in self.accept

    @cached_property
    def _excluded(self) -> Callable[[str], object]:
        return _matcher([p + rest for p in self.exclude for rest in ("", ".*", "[[]*")])

    @cached_property
    def _accepted(self) -> Callable[[str], object]:
        return _matcher(self.accept)


def _matcher(patterns: Sequence[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(fnmatch.translate, patterns))).match


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    content: bytes
    format: str = ""  # by default, what the name implies
    encoding: str = ""  # of a file that has no byte-order mark, and declares none
    previous: bytes = b""  # its translation as it stands
    record: str = ""  # that came with the last translation
    anchors: Sequence[str] = ()  # the fragments by which other files link to its headings
    revision: Revision = field(default_factory=Revision)
    language: str = ""  # if the caller has named it
    site: str = ""  # the generator that builds a page, if that is one of SITES
    list_texts: bool = False
    texts: Sequence[FileText] = ()  # translations to use in place of the model's

    def __post_init__(self) -> None:
        if self.site and self.site not in SITES:
            raise InvalidFieldError("site", f"must be empty, {' or '.join(SITES)}.")
