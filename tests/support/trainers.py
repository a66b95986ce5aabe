"""Trains very small models in this process, without exporting them."""

from contextlib import contextmanager
from unittest.mock import patch

import torch

from support.training import reversing
from wordferry.text.tables.corpus import TextPair
from wordferry_export.train import settings
from wordferry_export.train.cluster import Cluster
from wordferry_export.train.loop import Trainer
from wordferry_export.train.prepare import prepare
from wordferry_export.train.store import Store

ALONE = Cluster(0, 1, torch.device("cpu"))
PAIRS = [TextPair(*pair) for pair in reversing(120)]
DEV = PAIRS[:10]


@contextmanager
def miniature():
    """Makes the tiny preset far smaller."""
    with (
        patch.dict(settings.TRANSFORMER_SIZES, tiny=settings.TransformerSize(16, 2, 1, 32, True)),
        patch.dict(settings.RNN_SIZES, tiny=settings.RnnSize(16, 24, 32)),
    ):
        yield


def settings_for(family="transformer", **changes):
    given = {"family": family, "source_language": "en", "target_language": "eo"}
    given |= {"batch_tokens": 100, "warmup": 2, "mixed_precision": "off"}
    return settings.with_defaults(given | changes)


def trainer_in(folder, family="transformer", pairs=PAIRS, dev=DEV, **changes):
    """Goes on from what an earlier one left in the folder."""
    store = Store(folder / "model")
    store.folder.mkdir(parents=True, exist_ok=True)
    prepare(store, settings_for(family, **changes), pairs, dev)
    return Trainer(store, ALONE)


def weights_of(saved):
    return torch.cat([weight.detach().flatten() for weight in saved.checkpoint.model.parameters()])
