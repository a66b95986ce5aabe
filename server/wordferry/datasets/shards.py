"""Decides which tables are read, in which format, and where each copy goes."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from wordferry.base.errors import InputError, summarize
from wordferry.base.files import identity
from wordferry.datasets.table import Table
from wordferry.projects.plan import check_place, files_in, filled
from wordferry.text.documents.registry import SUFFIXES, TABLE_SUFFIXES
from wordferry.text.reading import describe, is_stream

logger = logging.getLogger(__name__)

READERS = {
    "csv": "delimited.Delimited",
    "tsv": "delimited.Delimited",
    "jsonl": "json_lines.JsonLines",
    "parquet": "parquet.Parquet",
}


@dataclass(frozen=True, slots=True)
class Shard:
    path: Path
    name: str  # inside the folder that was given, if one was
    format: str
    alone: bool  # it was named itself, and not found in a folder

    def open(self, columns: Sequence[str], encoding: str | None) -> Table:
        module, name = READERS[self.format].split(".")
        reader: type[Table] = getattr(import_module(f"{__package__}.{module}"), name)
        return reader(self.path, columns, encoding)


@dataclass(frozen=True, slots=True)
class Copy:
    shard: Shard
    targets: tuple[str, ...]
    path: Path


def table_format(name: str) -> str:
    """Empty for a name that is not a table's."""
    return TABLE_SUFFIXES.get(Path(name.lower().removesuffix(".gz")).suffix, "")


def is_data_set(given: str) -> bool:
    """A table, or a folder that has tables and no document."""
    if not Path(given).is_dir():
        return bool(table_format(given))
    names = files_in(Path(given))
    documents = any(Path(name).suffix.lower() in SUFFIXES for name in names)
    return not documents and any(map(table_format, names))


def shards_in(inputs: Sequence[str], kind: str | None) -> Iterator[Shard]:
    for given in inputs:
        if (path := Path(given)).is_dir():
            # Spark and Hadoop keep their own files, such as _SUCCESS, beside the shards.
            names = [name for name in files_in(path) if "/_" not in f"/{name}" or "=" in name]
            names = [name for name in names if not name.startswith("_temporary/")]
            known = [name for name in names if table_format(name)] or (names if kind else [])
            if not known:
                raise InputError(f"{given} has no file that ends in {' '.join(TABLE_SUFFIXES)}.")
            if skipped := sorted({*names} - {*known}):
                logger.info("Left out %s, which is no table.", summarize(skipped))
            yield from (Shard(path / n, n, kind or table_format(n), False) for n in known)
        elif is_stream(given):
            raise InputError(f"A table is read more than once, so save {describe(given)} first.")
        elif own := kind or table_format(given):
            yield Shard(path, path.name, own, True)
        else:
            raise InputError(
                f"--column is for tables, and {given} ends in none of {' '.join(TABLE_SUFFIXES)}. "
                f"If it is a table, name its format with --format {'|'.join(READERS)}."
            )


def copies_of(
    shards: Sequence[Shard], targets: Sequence[str], pattern: str, also_read: Sequence[str]
) -> list[Copy]:
    """One file has all the languages, unless the pattern has {lang}."""
    groups = [(target,) for target in targets] if "{lang}" in pattern else [tuple(targets)]
    named = "{name}" in pattern or "{stem}" in pattern
    copies = [
        Copy(s, own, filled(pattern + "/" * (not s.alone and not named), s.name, own[0], "-o"))
        for s in shards
        for own in groups
    ]
    # A second run finds the first one's results, if they lie inside the folder.
    results = {each.path.resolve() for each in copies if each.path.resolve() != _source(each)}
    copies = [each for each in copies if each.shard.alone or _source(each) not in results]
    read = {identity(p): p for p in (*(each.shard.path for each in copies), *map(Path, also_read))}
    read.pop(None, None)
    taken: dict[Path, Copy] = {}
    for each in copies:
        check_place(each.path, read.get(identity(each.path)))
        if taken.setdefault(each.path.resolve(), each) is not each:
            raise InputError(f"Two tables would both be {each.path}. Give their folder to -i.")
        kinds = (table_format(each.path.name) or each.shard.format, each.shard.format)
        if len({*kinds}) > 1:
            raise InputError(
                f"{each.path} would be {kinds[0]}, and a copy has the format of its table, which "
                f"is {kinds[1]}. Give -o the same ending."
            )
    return copies


def _source(copy: Copy) -> Path:
    return copy.shard.path.resolve()
