"""Decides which files are read, in which format, and where each result goes."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wordferry.base.errors import InputError, quoted, summarize
from wordferry.base.files import identity
from wordferry.projects.spelling import is_android, spellings
from wordferry.text.documents.registry import FORMATS, SUFFIXES, format_by_name
from wordferry.text.reading import STANDARD_INPUT, describe, is_pipe

logger = logging.getLogger(__name__)

_MARKUP = ("html", "xml")
_SAY_WHERE = "Say where the translations go, as in -o 'out/{lang}/{name}'."
_SKIPPED = ("node_modules", "__pycache__")
_FIELDS = "{lang}, {name}, {stem} and {ext}"


@dataclass(frozen=True, slots=True)
class Reading:
    """Each is the flag of `wordferry translate` with the same name."""

    format: str | None = None
    encoding: str | None = None
    document: bool = False
    lines: bool = False
    json: bool = False
    prefix: str = ""
    raw: bool = False  # or `--no-split`


@dataclass(frozen=True, slots=True)
class FileTask:
    path: str
    name: str  # inside the folder that was given, if one was
    format: str  # as its name or --format says
    whole: bool  # it goes as a file; otherwise as texts, which stream
    target: str
    output: Path | None

    @property
    def in_place(self) -> bool:
        fits = self.output and FORMATS[self.format].in_place
        return bool(fits and self.output and identity(self.output) == identity(Path(self.path)))


def plan(
    inputs: Sequence[str],
    targets: Sequence[str],
    output: str | None,
    reading: Reading,
    also_read: Sequence[str],
) -> list[FileTask]:
    as_texts = reading.json or reading.lines or reading.document or reading.prefix or reading.raw
    tasks = []
    for path, name in _inputs(inputs, targets, output):
        kind = reading.format or format_by_name(name) or "text"
        kind = "text" if reading.lines and kind in _MARKUP and not reading.format else kind
        if as_texts and kind not in ("text", *_MARKUP):
            raise InputError(
                f"{describe(path)} is {kind}, which --json, --lines, --document, --prefix, --raw "
                "and --no-split do not suit. To take it as plain text, pass --format text."
            )
        whole = kind != "text" and not as_texts and not (kind in _MARKUP and is_pipe(path))
        tasks += [
            FileTask(path, name, kind, whole, to, _output(output, name, to)) for to in targets
        ]
    if output:
        _check(tasks, [*filter(None, also_read)])
    elif len(targets) > 1 or any(FORMATS[task.format].zipped for task in tasks):
        raise InputError(_SAY_WHERE)
    return tasks


def _inputs(
    inputs: Sequence[str], targets: Sequence[str], output: str | None
) -> Iterator[tuple[str, str]]:
    for given in inputs:
        if given == STANDARD_INPUT or not Path(given).is_dir():
            yield given, Path(given).name.removesuffix(".gz")
            continue
        if not output:
            raise InputError(f"{given} is a folder. {_SAY_WHERE}")
        names = files_in(Path(given))
        outputs = {
            n: {Path(_output(output, n, to) or "").resolve() for to in targets} for n in names
        }
        # A second run finds the first one's results, if they lie inside the folder.
        results = {path for n, own in outputs.items() for path in own - {Path(given, n).resolve()}}
        names = [name for name in names if Path(given, name).resolve() not in results]
        known = [name for name in names if Path(name).suffix.lower() in SUFFIXES]
        if skipped := sorted({*names} - {*known}):
            logger.info("Left out %s, which no format reads.", summarize(skipped))
        if not known:
            raise InputError(f"{given} has no file that ends in {' '.join(SUFFIXES)}.")
        yield from ((str(Path(given, name)), name) for name in known)


def files_in(folder: Path) -> list[str]:
    """Without hidden files, and the locks that Word leaves beside its own."""
    names = []
    for top, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _SKIPPED]
        shown = (name for name in files if not name.startswith((".", "~$")))
        names += [Path(top, name).relative_to(folder).as_posix() for name in shown]
    return sorted(names)


def _output(pattern: str | None, name: str, target: str) -> Path | None:
    if not pattern:
        return None
    target = spellings(target, pattern)[0] if is_android(pattern) else target
    return filled(pattern, name, target, "-o")


def filled(pattern: str, name: str, target: str, what: str) -> Path:
    if (
        "{name}" not in pattern
        and "{stem}" not in pattern
        and (pattern.endswith(("/", os.sep)) or Path(pattern.replace("{lang}", target)).is_dir())
    ):
        pattern += "/{name}"
    suffix = Path(name).suffix
    stem, suffix = name.removesuffix(suffix), ".po" if suffix == ".pot" else suffix
    try:
        return Path(pattern.format(lang=target, name=stem + suffix, stem=stem, ext=suffix))
    except (LookupError, ValueError, AttributeError):
        raise InputError(f"{what} is {quoted(pattern)}, and it knows only {_FIELDS}.") from None


def check_place(output: Path, clash: str | Path | None) -> None:
    """`clash` is the input that is the same file, if one is."""
    if clash:
        raise InputError(f"-o would overwrite the input {clash}. Name another place.")
    if output.exists() and not output.is_file():
        raise InputError(f"-o names {output}, which is not a regular file.")


def _check(tasks: list[FileTask], also_read: Sequence[str]) -> None:
    """Before any work is done."""
    read = {identity(Path(path)): path for path in [*(t.path for t in tasks), *also_read]}
    read[identity(0)] = "standard input"
    read.pop(None, None)
    taken: dict[Path, FileTask] = {}
    for task in tasks:
        assert task.output
        check_place(task.output, None if task.in_place else read.get(identity(task.output)))
        other = taken.setdefault(task.output.resolve(), task)
        if other is not task and not (task.format == "xcstrings" and other.path == task.path):
            field = (
                "{lang}"
                if other.target != task.target
                else "{name}, and give their common folder to -i"
            )
            raise InputError(f"Two translations would both be {task.output}. In -o, use {field}.")
