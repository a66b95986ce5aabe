"""Picks the importer for a checkpoint."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from wordferry.base.errors import CheckpointError
from wordferry_export.checkpoint import Checkpoint, EncoderCheckpoint
from wordferry_export.importers import bert, m2m, marian, mbart, t5
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.languages import LanguageChoice

_IMPORTERS: dict[str, Callable[[Folder, LanguageChoice], Checkpoint]] = {
    "t5": t5.load,
    "marian": marian.load,
    "m2m_100": m2m.load,
    "mbart": mbart.load,
    "mt5": t5.load,
}


def is_encoder(folder: Folder) -> bool:
    return folder.json("config.json").get("model_type") in bert.KINDS


def import_encoder(folder: Folder, layers: int | None) -> EncoderCheckpoint:
    with _explaining(folder):
        return bert.load(folder, layers)


def import_checkpoint(folder: Folder, choice: LanguageChoice) -> Checkpoint:
    kind = folder.json("config.json").get("model_type")
    if not isinstance(kind, str) or kind not in _IMPORTERS:
        raise CheckpointError(
            f"{folder.source} has the model type {kind!r}, which Wordferry cannot import. It "
            "imports T5 and MADLAD-400 (t5), mT5 (mt5), Marian and OPUS-MT (marian), M2M-100 and "
            "NLLB (m2m_100), mBART-50 (mbart), and for alignment BERT (bert) and XLM-RoBERTa "
            "(xlm-roberta)."
        )
    if choice.prompt is not None and kind not in ("t5", "mt5"):
        raise CheckpointError(f"--prompt is for T5 checkpoints, and {folder.source} is {kind}.")
    with _explaining(folder):
        checkpoint = _IMPORTERS[kind](folder, choice)
    checkpoint.model.eval()
    return checkpoint


@contextmanager
def _explaining(folder: Folder) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise folder.unreadable(f"the setting or token {error} is missing") from None
    except (TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError) as error:
        raise folder.unreadable(f"a setting has an unusable value ({error})") from None
