"""What released commits stored still opens, and answers as it did then. `freeze` made the files."""

import json
import tarfile
from functools import cache
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from stored.freeze import answers
from support.trainers import miniature, trainer_in
from wordferry import Translator
from wordferry.models import embedding

HERE = Path(__file__).parent
RELEASES = {path.stem: json.loads(path.read_text()) for path in sorted(HERE.glob("*.json"))}
# Another CPU may round a float differently, and with it an int8 activation.
TOLERANCE = {"int8": 0.02, "fp16": 0.02}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    @cache
    def unpack(commit):
        with tarfile.open(HERE / f"{commit}.tar.xz") as archive:
            archive.extractall(folder := tmp_path_factory.mktemp(commit), filter="data")
        return folder

    return unpack


@pytest.mark.parametrize(("commit", "key"), [(c, k) for c in RELEASES for k in RELEASES[c]])
def test_a_stored_bundle_answers_as_it_did(unpacked, commit, key, monkeypatch):
    # An encoder's vectors are checked through its links, so those are made by the rule of the time.
    monkeypatch.setattr(embedding, "favour_phrases", lambda weights, null: weights)
    monkeypatch.setattr(embedding, "_NULL", 0.01)
    name, precision = key.split("/")
    with Translator(unpacked(commit) / name, device="cpu", precision=precision or None) as loaded:
        found = answers(loaded)
    close = TOLERANCE.get(precision, 1e-4)
    for field, then in RELEASES[commit][key].items():
        expected = pytest.approx(then, rel=close, abs=close) if isinstance(then, list) else then
        assert found[field] == expected, field
    assert found["family"] == "rnn" or any(found["links"])  # format 1 could not align at all


@pytest.mark.parametrize("family", ["transformer", "rnn", "attention-rnn"])
def test_a_stored_checkpoint_opens_whole_and_resumes(unpacked, family):
    folder = unpacked("a298f10") / f"checkpoint-{family}"
    stored = load_file(folder / "model.training" / "checkpoint.safetensors")
    with miniature():
        trainer = trainer_in(folder, family, steps=5, validate_every=2, vocabulary=300)
        assert trainer.progress.step == 3
        expected = {name: value for name, value in stored.items() if name.startswith("optimizer.")}
        torch.testing.assert_close(trainer._optimizer.state(), expected, atol=0, rtol=0)
        trainer.run()
    assert [validation.step for validation in trainer.progress.validations] == [2, 3, 4, 5]
