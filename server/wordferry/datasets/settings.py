"""Tells whether an earlier run's translations are those that this run would make."""

import hashlib
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from wordferry.datasets.cells import Cells
from wordferry.v1.model_pb2 import ModelState
from wordferry_client import TranslateOptions
from wordferry_client._messages import batch_request
from wordferry_client._methods import Methods


class Settings:
    def __init__(
        self,
        client: Methods,
        cells: Mapping[str, Cells],
        options: Mapping[str, TranslateOptions],
        glossaries: str | None,
        engine: object,
    ) -> None:
        """`cells` and `options` are by target. `glossaries` is a folder of stored ones.

        `engine` is whatever else chose the models, or how they run.
        """
        self._offered = {model.name: model for model in client.list_models()}
        self._of_target = {}
        for target, own in options.items():
            request = batch_request([], target, None, None, own)
            for file in request.tm.files:
                file.ClearField("name")  # its content counts, and not how it was reached
            stored = client.list_tms() if request.tm.ids else []
            self._of_target[target] = [
                hashlib.sha256(request.SerializeToString(deterministic=True)).hexdigest(),
                cells[target].route.model.name,
                cells[target].detects,
                engine,
                [(each.id, each.update_time) for each in stored if each.id in request.tm.ids],
                _stamps(Path(glossaries)) if glossaries and request.glossary_ids else [],
            ]

    def digest(self, targets: Sequence[str], *others: object) -> str:
        parts = [version("wordferry"), *(self._of_target[each] for each in targets), *others]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def replaced(self, models: Mapping[str, str]) -> str:
        """The name of any of them that is gone, or has other weights now."""
        for name, digest in models.items():
            own = self._offered.get(name)
            if not own or (own.digest != digest and own.state != ModelState.MODEL_STATE_REMOTE):
                return name
        return ""


def _stamps(folder: Path) -> list[tuple[str, int]]:
    files = (path for path in sorted(folder.rglob("[!.]*")) if path.is_file())
    return [(path.name, path.stat().st_mtime_ns) for path in files]
