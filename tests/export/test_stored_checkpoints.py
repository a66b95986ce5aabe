"""Checkpoints as released versions wrote them.

stored/checkpoint-1.json has what format 1 wrote for each family at step 3: the metadata, without
the vocabulary's text, and each tensor's shape. `logits` are what that release computed from the
made-up weights below. It must never be made again: a new format gets a new file.
"""

import base64
import json
import math
import zlib
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from support.trainers import DEV, PAIRS, miniature, trainer_in
from wordferry.base.errors import CheckpointError
from wordferry_export import saved
from wordferry_export.train.spool import Spool
from wordferry_export.train.store import Store
from wordferry_export.train.vocabulary import learn_vocabulary

STORED = json.loads((Path(__file__).parent / "stored" / "checkpoint-1.json").read_text())
SIZE = 300


def made_up(name, shape):
    if name.endswith(".step"):
        return torch.tensor(3.0)
    values = (torch.arange(math.prod(shape)).double() ** 2 + zlib.crc32(name.encode())).sin()
    return (values.abs() if name.endswith("_sq") else values).float().view(shape) / 2


def logits_of(model):
    source, target = torch.tensor([[270, 299, 5, 2]]), torch.tensor([[1, 280, 7]])
    return model(source, source >= 0, target)[0, -1, :4].tolist()


def write(folder, stored, version=1):
    vocabulary = learn_vocabulary(Spool(folder / "text", PAIRS, DEV), SIZE)
    text = {"sentencepiece": base64.b64encode(vocabulary.sentencepiece).decode()}
    text |= {"pieces": vocabulary.pieces} | stored["model"]["source_vocabulary"]
    metadata = {"wordferry_format": str(version), "training": json.dumps(stored["training"])}
    metadata["model"] = json.dumps(stored["model"] | {"source_vocabulary": text})
    tensors = {name: made_up(name, shape) for name, shape in stored["shapes"].items()}
    store = Store(folder / "model")
    store.folder.mkdir()
    save_file(tensors, store.checkpoint, metadata)
    return store.checkpoint, tensors


@pytest.mark.parametrize("family", STORED)
def test_a_checkpoint_of_format_1_opens_whole_and_resumes(tmp_path, family):
    stored = STORED[family]
    path, tensors = write(tmp_path, stored)
    assert logits_of(saved.load(path).checkpoint.model) == pytest.approx(stored["logits"], abs=1e-4)
    with miniature():
        trainer = trainer_in(tmp_path, **stored["training"]["settings"])
        assert trainer.progress.step == 3
        expected = {name: value for name, value in tensors.items() if name.startswith("optimizer.")}
        torch.testing.assert_close(trainer._optimizer.state(), expected, atol=0, rtol=0)
        trainer.run()
    assert [validation.step for validation in trainer.progress.validations] == [2, 4]


def test_a_newer_format_is_refused(tmp_path):
    path, _ = write(tmp_path, STORED["rnn"], saved.FORMAT_VERSION + 1)
    with pytest.raises(CheckpointError, match="made by a newer Wordferry"):
        saved.load(path)
