"""What released commits stored still opens, and answers as it did then. `freeze` made the files."""

import json
import shutil
import tarfile
from functools import cache
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from stored import project
from stored.freeze import PAIRS, answers
from stored.vectors import vectors
from support.gpus import simulated
from support.processes import wordferry
from support.trainers import miniature, trainer_in
from support.training import FAMILIES, write_sides
from wordferry import Translator
from wordferry.engine import runtime
from wordferry.models.families import open_bundle
from wordferry.service.glossaries import Glossaries
from wordferry_client import Origin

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
    ("commit", "key"),
    [
        (c, k)
        for c in RELEASES
        for k, then in RELEASES[c].items()
        if then["family"] == "transformer"
    ],
)
def test_a_stored_transformer_leans_on_a_memory(unpacked, commit, key):
    name, precision = key.split("/")
    with Translator(unpacked(commit) / name, device="cpu", precision=precision) as loaded:
        to = "eo" if "eo" in loaded.list_models()[0].languages[0].target_languages else "de"
        source, target = PAIRS[to]
        options = {"source_language": "en", "to": to, "verify": False, "max_length": 8}
        result = loaded.translate(f"{source} {source.split()[0]}", tm={source: target}, **options)
    assert result.sentences[0].origin == Origin.ORIGIN_ADAPTED


def test_a_stored_student_is_fine_tuned_with_its_shortlist(unpacked, tmp_path):
    source, target = write_sides(tmp_path, [(f"the dog {n}", f"der Hund {n}") for n in range(40)])
    flags = ["--source", source, "--target", target, "--from", "en", "--to", "de", "--steps", 2]
    student = unpacked("8095c1e") / "student"
    done = wordferry("train", "transformer", "--init", student, *flags, "--out", tmp_path / "new")
    assert done.returncode == 0, done.stderr
    assert open_bundle(tmp_path / "new").manifest.shortlist


@pytest.mark.parametrize(
    ("commit", "key"), [(c, k) for c in RELEASES for k in RELEASES[c] if "fp16" in k]
)
def test_a_stored_bundle_answers_as_it_did_on_a_gpu(unpacked, monkeypatch, commit, key):
    monkeypatch.setenv("PYTHONPATH", str(simulated()["PYTHONPATH"]))
    monkeypatch.setattr(runtime, "has_cuda_provider", lambda: True)  # as that folder does
    with Translator(unpacked(commit) / key.split("/")[0], device="cuda") as loaded:
        found = answers(loaded)
    assert found["scores"] == pytest.approx(RELEASES[commit][key]["scores"], rel=0.02, abs=0.02)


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


def test_a_projects_notes_still_tell_a_persons_work_from_ours(unpacked, t5_small):
    def run(**sources):
        project.write(folder / "en", project.sources(**sources))
        flags = ["--model", t5_small, "-i", "en", "--to", "de", "-o", "de/"]
        done = wordferry("translate", *flags, cwd=folder)
        assert done.returncode == 0, done.stderr
        return {path.name: path.read_text() for path in folder.glob("de/a.*")}, done.stderr

    folder = unpacked("8095c1e") / "project"
    stood = {path.name: path.read_text() for path in folder.glob("de/a.*")}
    shutil.copy(folder / "de/.wordferry.json", folder / "notes")
    texts, warnings = run()
    assert (texts, "warning" in warnings) == (stood, False)
    shutil.copy(folder / "notes", folder / "de/.wordferry.json")
    texts, warnings = run(ours="The tree.", theirs="The window.", gone=False, first="The cat.")
    assert '#~ msgstr "Meine Tür."' in texts.pop("a.po")  # for which that release kept no notes
    for name, text in texts.items():
        assert ("Der Baum." in text, "Das Haus." in text) == (True, False), name
        assert name == "a.md" or ("Meine Tür." in text and "Mein Garten." in text), name
    assert json.loads(texts["a.json"])["list"] == ["Die Katze.", "Bello.", "Das Auto."]
    assert warnings.count("The source has changed") == 4  # in PO it is another entry


def test_a_stored_glossary_opens_for_its_owner_alone(unpacked):
    [path] = (folder := unpacked("8095c1e") / "project/glossaries").glob("*.tsv")
    glossaries, terms = Glossaries(folder), {"bank": "Filiale", "car": "Wagen"}
    assert (glossaries.describe(path.stem, "shop").name, glossaries.all("other")) == ("Mine", {})
    assert glossaries.terms(path.stem, "shop", "en", "de") == terms
    glossaries.edit(path.stem, "shop", lambda g: g.dictionaries.update({("en", "fr"): {"a": "b"}}))
    assert glossaries.terms(path.stem, "shop", "en", "de") == terms
