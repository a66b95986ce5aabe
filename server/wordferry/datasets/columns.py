"""`ColumnTranslator`, which pandas, Hugging Face datasets, Ray Data and Spark can call."""

import hashlib
import logging
import os
import pickle
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

from wordferry.base.errors import InputError, quoted, summarize
from wordferry.base.recent import Recent
from wordferry.datasets import containers
from wordferry.datasets.added import Added, added_columns, refuse_clash
from wordferry.datasets.cells import Cell, Cells
from wordferry.library import Settings, Source, Translator, absolute_sources
from wordferry.service.config import DEFAULT_MODEL, Config
from wordferry_client import TranslateOptions
from wordferry_client._messages import fields
from wordferry_client._tms import files_and_pairs

logger = logging.getLogger(__name__)

_MOST_CACHES = 8


class _Process:
    """A worker gets a new copy of a ColumnTranslator for each task, so the models are kept here."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.translators: dict[str, Translator] = {}
        self.cells = Recent[tuple[str, str], Cells](_MOST_CACHES, lambda _: 1)


_processes: dict[int, _Process] = {}  # a forked child has none of its parent's threads


class ColumnTranslator:
    """Translates a column, or adds translated columns to a batch. It can be pickled.

    The models load at the first call, once in each process. The other keywords are the settings
    of a `Translator` and the options of its `translate`.
    """

    def __init__(
        self,
        models: Source | Sequence[Source] = DEFAULT_MODEL,
        *,
        to: str | Sequence[str],
        column: str | Sequence[str] = (),
        add: str | Sequence[str] = (),
        **keywords: Any,
    ) -> None:
        self._sources, self._targets = absolute_sources(models), _several(to)
        self._columns = [column] if isinstance(column, str) else [*column]
        self._added = added_columns(self._columns, self._targets, _several(add))
        settings = {n: own for n, own in sorted(keywords.items()) if n in Settings.__annotations__}
        options = {name: own for name, own in keywords.items() if name not in settings}
        if "tm" in options:  # its files are read here, since a worker may not have them
            files, pairs = files_and_pairs(options["tm"])
            options["tm"] = [*files, *((p.source, p.target, p.context) for p in pairs)]
        self._settings, self._options = settings, cast(TranslateOptions, options)
        if not self._targets:
            raise ValueError("A ColumnTranslator needs a language in `to`.")
        Config(**settings), fields("", self._options)  # a mistake fails here, and not in a worker
        self._detects = any(each.field == "language" for each in self._added)
        self._of_models = repr((self._sources, settings))
        self._of_options = hashlib.sha256(pickle.dumps((options, self._detects))).hexdigest()
        self.__name__ = type(self).__name__  # Ray and Spark name a step after its function

    def __call__(self, given):  # type: ignore[no-untyped-def]  # Spark would read annotations
        """Returns the kind that it is given: a text, a column, a row, a batch, or several."""
        if isinstance(given, Iterator):
            return (self(each) for each in given)
        if (names := containers.column_names(given)) is not None:
            return self._batch(given, names)
        if len(self._targets) > 1:
            raise InputError("One column takes one language in `to`. For several, pass a batch.")
        if isinstance(given, Iterable) and not isinstance(given, str | bytes):
            given = given if containers.is_column(given) else [*given]
        cells = self._translated(containers.values_in(given), self._targets[0], False)
        return containers.column_like(given, Added("", "text", 0, 0), [c.text for c in cells])

    def _batch(self, batch: Any, names: Sequence[object]) -> Any:
        missing = [name for name in self._columns if names.count(name) != 1]
        if missing or not self._columns:
            problem = f"no single column {quoted(missing[0])}" if missing else "columns"
            listed = summarize([quoted(str(name)) for name in names], 40)
            raise InputError(f"The batch has {problem}. Pass one of these as `column`: {listed}.")
        refuse_clash("The batch", names, self._added)
        told = any(each.field == "error" for each in self._added)
        columns = [containers.values_in(batch[name]) for name in self._columns]
        cells = [[self._translated(own, to, told) for own in columns] for to in self._targets]
        new = {
            each: [getattr(cell, each.field) for cell in cells[each.target][each.column]]
            for each in self._added
        }
        return containers.with_columns(batch, self._columns, new)

    def _translated(self, values: Sequence[object], target: str, told: bool) -> list[Cell]:
        cells = self._cells(target).translate(values)
        if not told and (errors := [cell.error for cell in cells if cell.error]):
            message = "%d of %d cell(s) failed, and are null. The first: %s"
            logger.warning(message, len(errors), len(cells), errors[0])
        return cells

    def _cells(self, target: str) -> Cells:
        own = _processes.get(os.getpid()) or _processes.setdefault(os.getpid(), _Process())
        key = (self._of_models + self._of_options, target)
        with own.lock:
            if self._of_models not in own.translators:
                own.translators[self._of_models] = Translator(self._sources, **self._settings)
            translator = own.translators[self._of_models]
            return own.cells.get(key) or own.cells.put(
                key, Cells(translator, target, self._options, self._detects)
            )


def _several(given: str | Sequence[str]) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given
    return [*dict.fromkeys(filter(None, map(str.strip, names)))]
