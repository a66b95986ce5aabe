"""Saves a figure as SVG, PNG or HTML, with its labels as plain, properly shaped text."""

import html
import io
import logging
import tempfile
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import matplotlib
import pymupdf_fonts
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from wordferry.base.errors import InputError, quoted

logger = logging.getLogger(__name__)

_SUFFIXES = (".svg", ".png", ".html", ".htm")
_DOTS_PER_INCH, _MOST_PIXELS = 144, 64e6
_LONGEST_LABEL = 32


def check_path(path: Path) -> None:
    """Fails before any work is done."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"--plot must end in .svg, .png or .html; {path} does not.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")


def label(text: str, limit: int = _LONGEST_LABEL) -> str:
    """One line, without the characters that XML forbids."""
    shown = text if len(text) <= limit else text[: limit - 1] + "…"
    unfit = ("Cc", "Cs", "Zl", "Zp")
    return "".join(
        "�" if unicodedata.category(c) in unfit or c in "\ufffe\uffff" else c for c in shown
    )


@contextmanager
def figure(
    path: Path, title: str, size: tuple[float, float], labels: Iterable[str]
) -> Iterator[Figure]:
    """Yields a figure of this many inches, and saves it when the block ends."""
    png = path.suffix.lower() == ".png"
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
        families, missing = _fonts({*title, *"".join(labels)}, Path(folder))
        if missing and png:
            logger.warning(
                "No font here has %s. Install one, such as Noto, or plot to SVG or HTML, whose "
                "viewer supplies the fonts.",
                quoted("".join(sorted(missing)), 20),
            )
        settings: dict[Any, Any] = {
            "font.family": [*families, "sans-serif"],
            "text.parse_math": False,  # "$5 or $6" is not a formula
            "text.usetex": False,
            "svg.fonttype": "none",
            "svg.hashsalt": "wordferry",  # the same plot gives the same bytes
        }
        with matplotlib.rc_context(settings):
            drawn = Figure(size)
            yield drawn
            content = _png(drawn) if png else _markup(drawn, title, path.suffix.lower() != ".svg")
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _png(drawn: Figure) -> bytes:
    resolution = min(_DOTS_PER_INCH, (_MOST_PIXELS / drawn.get_size_inches().prod()) ** 0.5)
    image = io.BytesIO()
    drawn.savefig(image, format="png", dpi=resolution, bbox_inches="tight")
    return image.getvalue()


def _markup(drawn: Figure, title: str, page: bool) -> bytes:
    image = io.StringIO()
    drawn.savefig(image, format="svg", bbox_inches="tight", metadata={"Date": None})
    svg = image.getvalue()
    if not page:
        return svg.encode()
    head = f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{html.escape(title)}</title>\n'
    return (head + svg[svg.index("<svg") :]).encode()


def _fonts(characters: set[str], folder: Path) -> tuple[list[str], set[str]]:
    """The families to try in turn, and the characters that none has.

    Matplotlib brings DejaVu Sans. FiraGO adds Devanagari and Thai on a machine with no fonts.
    """
    missing = {c for c in characters if not c.isspace() and unicodedata.category(c) != "Cf"}
    (fira := folder / "FiraGO.ttf").write_bytes(pymupdf_fonts.myfont("figo"))
    first = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    families: list[str] = []
    for path in map(str, (first, fira, *sorted(font_manager.findSystemFonts()))):
        if not missing and families:
            break
        with suppress(OSError, RuntimeError, NotImplementedError):  # not a font that can be drawn
            font = FT2Font(path)
            if (found := {c for c in missing if font.get_char_index(ord(c))}) or not families:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= found
    return families, missing
