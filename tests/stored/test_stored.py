"""What released commits stored still opens, and answers as it did then. `freeze` made the files."""

import json
import tarfile
from functools import cache
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from stored.freeze import answers
from stored.vectors import vectors
from support.trainers import miniature, trainer_in
from support.training import FAMILIES
from wordferry import Translator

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
def test_a_stored_bundle_answers_as_it_did(unpacked, commit, key):
    name, precision = key.split("/")
    with Translator(unpacked(commit) / name, device="cpu", precision=precision or None) as loaded:
        found = answers(loaded)
    if found["family"] == "embedding":
        found["vectors"] = vectors(unpacked(commit) / name, precision)
    close = TOLERANCE.get(precision, 1e-4)
    for field, then in RELEASES[commit][key].items():
        expected = pytest.approx(then, rel=close, abs=close) if isinstance(then, list) else then
        assert found[field] == expected, field
    assert found["family"] in ("rnn", "embedding") or any(found["links"])


@pytest.mark.parametrize(
    ("commit", "family"),
    [*(("a298f10", family) for family in FAMILIES), ("8095c1e", "transformer")],
)
def test_a_stored_checkpoint_opens_whole_and_resumes(unpacked, commit, family):
    folder = unpacked(commit) / f"checkpoint-{family}"
    stored = load_file(folder / "model.training" / "checkpoint.safetensors")
    with miniature():
        trainer = trainer_in(folder, family, steps=5, validate_every=2, vocabulary=300)
        assert trainer.progress.step == 3
        expected = {name: value for name, value in stored.items() if name.startswith("optimizer.")}
        torch.testing.assert_close(trainer._optimizer.state(), expected, atol=0, rtol=0)
        trainer.run()
    assert [validation.step for validation in trainer.progress.validations] == [2, 3, 4, 5]
