"""Marian's own files, against its arithmetic written out over the same arrays."""

import gzip
import json
import random
import shutil
from functools import partial

import numpy as np
import pytest
import torch

import wordferry_export
from support import marian_files
from support.engines import decode, engine_for
from support.processes import wordferry
from wordferry import Translator, WordferryError
from wordferry.base.errors import CheckpointError
from wordferry.base.sources import is_checkpoint
from wordferry.engine.backend import Job
from wordferry.engine.kernels.cache import library
from wordferry.engine.shortlist import Lister
from wordferry.engine.step import Budget
from wordferry_export.importers.languages import LanguageChoice
from wordferry_export.models.transformer import Transformer
from wordferry_export.native.importer import import_marian

LAYOUTS = {
    "student": marian_files.student,
    "student with two vocabularies": partial(marian_files.student, separate=True),
    "opus": marian_files.opus,
    "untied and binary": partial(marian_files.opus, binary=True, tied=False),
}


def load(folder, **choice):
    return import_marian(folder, LanguageChoice(**choice))[0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_kind_of_graph_and_pytorch_do_marians_arithmetic(layout, tmp_path):
    arrays, config = LAYOUTS[layout](tmp_path)
    source, target = np.random.default_rng(0).integers(2, 30, (2, 21)).tolist()
    expected = marian_files.log_probabilities(arrays, config, source, target)
    model = Transformer.of((checkpoint := load(tmp_path)).model)
    read, fed = (
        torch.tensor([source]),
        torch.tensor([[checkpoint.decoding.start_token, *target[:-1]]]),
    )
    whole, step = model(read, read > 0, fed)[0], model.stepper(read, read > 0)
    for logits in (whole, torch.cat([step(token) for token in fed.T])):
        assert logits.log_softmax(-1)[range(21), target].tolist() == pytest.approx(
            expected, abs=1e-4
        )
    bundle = marian_files.exported(tmp_path, ["fp32", "fp16", "int8"])
    for precision, tolerance in {"fp32": 1e-4, "fp16": 0.02, "int8": 0.5}.items():
        with engine_for(bundle, precision) as engine:
            [[scored]] = decode(engine, [Job(source=(*source,), prefix=(*target,), max_length=21)])
        errors = np.abs(scored.log_probabilities - expected)
        assert (errors.max() < tolerance, errors.mean() < tolerance / 3) == (True, True)


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    folder = tmp_path_factory.mktemp("student")
    return *marian_files.student(folder), marian_files.exported(folder, ["fp32", "int8"])


@pytest.mark.parametrize("precision", ["int8", "fp32"])
def test_a_recurrent_search_does_not_depend_on_its_neighbours(student, precision):
    arrays, config, bundle = student
    generator = random.Random(0)
    jobs = [
        Job(
            source=tuple(generator.choices(range(2, 40), k=generator.randint(1, 30))),
            max_length=generator.randint(2, 25),
            beam_size=(beam := generator.randint(1, 5)),
            n_best=beam,
            shortlist=index % 2 == 0,
        )
        for index in range(24)
    ]
    with engine_for(bundle, precision, Budget(rows=12)) as engine:
        together, alone = decode(engine, jobs), [decode(engine, [job])[0] for job in jobs]
    for job, first, second in zip(jobs, together, alone, strict=True):
        assert [h.tokens for h in first] == [h.tokens for h in second]
        assert precision == "fp32" or first == second
        for found in first * (precision == "fp32"):  # each beam has kept its own cells
            expected = marian_files.log_probabilities(arrays, config, job.source, found.tokens)
            assert found.log_probabilities == pytest.approx(expected, abs=1e-3)


def test_what_the_files_say_of_the_model_is_kept(student, tmp_path):
    manifest = student[2].manifest
    assert (manifest.format_version, manifest.decoding.beam_size) == (4, 1)
    assert [(h.layer, h.head, h.step) for h in manifest.alignment_heads] == [(1, 0, "output")]
    assert ([*manifest.languages[0].sources], [*manifest.languages[0].targets]) == (["en"], ["de"])
    marian_files.opus(tmp_path)
    checkpoint, origin = import_marian(tmp_path, LanguageChoice())
    [group] = checkpoint.languages
    assert ([*group.sources], {*group.targets}) == (["en"], {"de", "nl"})
    assert (checkpoint.decoding.beam_size, origin.license, checkpoint.alignment_heads) == (
        6,
        "CC-BY-4.0",
        (),
    )
    assert {"on", "null", "1e3"} <= {*checkpoint.source_vocabulary.pieces}
    assert checkpoint.source_vocabulary.pieces[group.targets["nl"].prompt[0]] is None


def test_a_shortlist_has_the_frequent_tokens_the_listed_ones_and_copies(tmp_path):
    marian_files.student(tmp_path)
    [path] = tmp_path.glob("lex.*")
    checkpoint = load(tmp_path)
    pieces = checkpoint.source_vocabulary.pieces
    lists = np.frombuffer(path.read_bytes()[-12 * (len(pieces) - 1) :], "<u4").reshape(-1, 3)
    line = np.zeros(1 + len(pieces), np.int32)
    Lister(library("operators"), checkpoint.shortlist).write([9, 30], line.ctypes.data)
    assert line[1 : 1 + line[0]].tolist() == sorted({0, 1, 2, 3, 9, 30, *lists[[9, 30]].ravel()})
    path.unlink()
    text = f"{pieces[7]} {pieces[9]} 0.5\r\nNULL {pieces[9]} 0.1\r\n\r\n"
    (tmp_path / "lex.s2t.gz").write_bytes(gzip.compress(text.encode()))
    shortlist = load(tmp_path).shortlist
    assert shortlist.tokens[shortlist.starts[9] : shortlist.starts[10]].tolist() == [7, 9]


def test_files_that_are_still_gzipped_or_have_windows_line_ends_read_the_same(tmp_path):
    marian_files.opus(tmp_path)
    before = load(tmp_path)
    for path in list(tmp_path.iterdir()):
        data = path.read_bytes()
        if path.suffix in (".yml", ".md"):
            path.write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
        else:
            path.rename(f"{path}.gz").write_bytes(gzip.compress(data))
    after = load(tmp_path)
    assert (after.source_vocabulary, after.languages) == (
        before.source_vocabulary,
        before.languages,
    )
    np.testing.assert_equal(after.model.arrays, before.model.arrays)


def rewrite(arrays=None, config=None):
    def spoil(folder, *model):
        [path] = folder.glob("model.*")
        marian_files.write_bin(path, model[0] | (arrays or {}), model[1] | (config or {}))

    return spoil


def cut(pattern):
    return lambda folder, *_: [p.write_bytes(p.read_bytes()[:-300]) for p in folder.glob(pattern)]


FAULTS = {
    "model.ende.intgemm.alphas.bin is damaged": cut("model.*"),
    "lex.50.50.ende.s2t.bin is damaged": cut("lex.*"),
    "vocab.ende.spm is damaged": cut("vocab.*"),
    "has no .spm": lambda folder, *_: (folder / "vocab.ende.spm").unlink(),
    "tokens, and the model": lambda f, *_: (f / "vocab.ende.spm").write_bytes(
        marian_files.tokenizer("a b")
    ),
    "more than one model": lambda f, *_: shutil.copy(next(f.glob("model.*")), f / "other.bin"),
    "Git LFS": lambda f, *_: next(f.glob("model.*")).write_text("version https://git-lfs.example"),
    "its type is 's2s'": rewrite(config={"type": "s2s"}),
    "its transformer-preprocess is 'n'": rewrite(config={"transformer-preprocess": "n"}),
    "its dec-cell is 'lstm'": rewrite(config={"dec-cell": "lstm"}),
    "tensors that this architecture lacks": rewrite({"decoder_l1_rnn_Wo": np.ones((2, 2), "f")}),
    "finite numbers": rewrite({"decoder_l1_rnn_bf": np.full((1, 32), np.nan, "f")}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_broken_folder_is_refused_with_its_cause(tmp_path, message):
    FAULTS[message](tmp_path, *marian_files.student(tmp_path))
    with pytest.raises(CheckpointError, match=message):
        load(tmp_path)


@pytest.mark.parametrize(
    ("names", "named"),
    [
        (["model.bin", "config.json", "shared_vocabulary.json"], "CTranslate2"),
        (["model.bin", "source_vocabulary.txt"], "CTranslate2"),
        (["madlad.q4.gguf"], "GGUF"),
        (["config.json", "encoder_model.onnx"], "ONNX"),
        (["opus-2020-02-26.zip"], "Unpack"),
    ],
)
def test_a_format_that_cannot_be_read_is_named(tmp_path, names, named):
    for name in names:
        (tmp_path / name).write_text(json.dumps({}))
    for path in [tmp_path] + [tmp_path / names[0]] * (len(names) == 1):
        with pytest.raises(CheckpointError, match=named):
            is_checkpoint(path)


def test_a_folder_is_served_as_it_is_with_no_pytorch(tmp_path):
    (folder := tmp_path / "mine").mkdir()
    marian_files.student(folder)
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    env = {
        "PYTHONPATH": tmp_path,
        "WORDFERRY_CACHE": tmp_path / "cache",
        "WORDFERRY_PRECISION": "fp32",
    }
    done = wordferry("translate", "--model", folder, "--to", "de", "--json", "the house", env=env)
    assert json.loads(done.stdout)["model"]["name"] == "mine", done.stderr


def test_the_library_exports_as_the_command_does(tmp_path):
    (folder := tmp_path / "mine").mkdir()
    marian_files.student(folder)
    bundle = wordferry_export.export(folder, tmp_path / "out", precision="fp32", name="ours")
    with Translator(bundle) as translator:
        assert translator.translate("the house", to="de").model.name == "ours"
    with pytest.raises(WordferryError, match="--force"):
        wordferry_export.export(folder, bundle)
