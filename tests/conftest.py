"""Checkpoints and bundles, each made once for the whole run, whichever worker needs it first."""

import os
import shutil
from functools import cache
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from support import checkpoints, encoders
from support.firefox import fetch_students, publish
from support.parallel import pairs_file, toy_corpus
from support.phrases import phrase_arguments
from support.processes import wordferry
from support.training import reference_arguments
from wordferry.models.families import open_bundle

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Each worker has one core. PyTorch's threads would spin while they wait for the other.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PRECISIONS = {kind: ["int8", "fp32", "fp16"] for kind in ("t5", "marian", "bert")}


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder with marian-config/, for one more test")
    parser.addoption("--long", action="store_true", help="run the mesh tests at full length")
    parser.addoption("--real-gpu", action="store_true", help="run tests/gpu on one, or fail")
    parser.addoption("--fuzz", type=int, default=150, help="damaged files for each reader")


@pytest.fixture
def fuzz(request):
    return request.config.getoption("--fuzz")


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """once(name, make) gives a folder that `make` has filled."""
    base = tmp_path_factory.getbasetemp()
    own = (base if worker_id == "master" else base.parent) / "shared"
    root = Path(os.environ.get("TEST_FIXTURES") or own)  # lets two runs of one commit share them
    root.mkdir(exist_ok=True)

    def folder(name, make):
        with FileLock(root / f"{name}.lock"):
            if not (root / f"{name}.done").exists():
                shutil.rmtree(root / name, ignore_errors=True)
                (root / name).mkdir()
                make(root / name)
                (root / f"{name}.done").touch()
        return root / name

    return folder


@pytest.fixture(scope="session")
def checkpoint_of(once):
    def make(kind):
        def build(folder):
            (folder / kind).mkdir()
            (checkpoints.BUILDERS | encoders.BUILDERS)[kind](folder / kind)

        return once(f"checkpoint-{kind}", build) / kind

    return make


@pytest.fixture(scope="session")
def bundle_of(checkpoint_of, once):
    @cache
    def make(kind):
        family = encoders if kind in encoders.BUILDERS else checkpoints
        source, precisions = checkpoint_of(kind), PRECISIONS.get(kind, ["fp32"])
        folder = once(f"bundle-{kind}", lambda out: family.export(source, out / kind, precisions))
        return open_bundle(folder / kind)

    return make


@pytest.fixture(scope="session")
def portable(checkpoint_of, once):
    """The t5 checkpoint in int8 graphs of interface 1, which is all that earlier releases made."""

    def export(folder):
        done = wordferry("export", checkpoint_of("t5"), "--out", folder / "t5", "--portable")
        assert done.returncode == 0, done.stderr

    return open_bundle(once("portable", export) / "t5")


@pytest.fixture(scope="session")
def user_cache(once):
    """The environment of a user who has run the default model once."""

    def environment(folder):
        return {"WORDFERRY_CACHE": folder, "WORDFERRY_DEVICE": "cpu"}

    def run(folder):
        first = wordferry("translate", "--to", "de", "Peter slept early.", env=environment(folder))
        assert (first.returncode, first.stdout) == (0, "Peter schlief früh.\n"), first.stderr

    return environment(once("cache", run))


@pytest.fixture(scope="session")
def t5_small(user_cache):
    """The folder of the real t5-small's int8 bundle."""
    [manifest] = user_cache["WORDFERRY_CACHE"].glob("*t5-small*/manifest.json")
    return manifest.parent


@pytest.fixture(scope="session")
def firefox(user_cache, once):
    """The environment of a user who has pulled Firefox's real en-pt and pt-en from a mirror."""

    def environment(folder):
        return user_cache | {"WORDFERRY_MIRROR": folder / "mirror"}

    def pull(folder):
        fetch_students(folder)
        for source, target in (("en", "pt"), ("pt", "en")):
            publish(folder / "mirror", folder / f"{source}{target}", source, target)
        done = wordferry("pull", "firefox", env=environment(folder))
        assert done.returncode == 0, done.stderr

    return environment(once("firefox", pull))


@pytest.fixture(scope="session")
def gpu_user(firefox, once):
    """The environment of one with the same mirror, whose cache is for fp16 bundles."""
    return firefox | {"WORDFERRY_CACHE": once("gpu-cache", id), "WORDFERRY_DEVICE": "auto"}


@pytest.fixture(scope="session")
def labse(user_cache, once):
    """The folder of the real default encoder's int8 bundle."""

    def run(_):
        first = wordferry("align", "the house ||| la maison", env=user_cache)
        assert (first.returncode, first.stdout) == (0, "0-0 1-1\n"), first.stderr

    once("encoder", run)
    [manifest] = user_cache["WORDFERRY_CACHE"].glob("*LaBSE*/manifest.json")
    return manifest.parent


@pytest.fixture(scope="session")
def toy_aligner(once):
    """The folder of a statistical bundle for the toy language."""

    def train(folder):
        corpus = pairs_file(folder / "pairs", toy_corpus(400))
        flags = ["-i", corpus, "--from", "en", "--to", "eo", "--out", folder / "toy"]
        done = wordferry("train", "aligner", *flags)
        assert done.returncode == 0, done.stderr

    return once("aligner", train) / "toy"


@pytest.fixture(scope="session")
def trained(once):
    """trained(family) gives the folder of a bundle that has learned the toy reordering task."""

    def make(family):
        def train(folder):
            done = wordferry(*reference_arguments(family, folder))
            assert done.returncode == 0, done.stderr

        return once(f"trained-{family}", train) / family

    return make


@pytest.fixture(scope="session")
def phrase_bundle(once):
    """The folder of a phrase-based bundle for the verb-final toy language."""

    def train(folder):
        done = wordferry(*phrase_arguments(folder))
        assert done.returncode == 0, done.stderr

    return once("phrase", train) / "phrase"


@pytest.fixture
def german(client):
    """Translates a text that deserves no warning, with the module's own `client`."""

    def translate(text, **options):
        result = client.translate(text, to="de", **options)
        assert not result.warnings, result.text
        return result.text

    return translate


@pytest.fixture(scope="session")
def en_pt(firefox):
    """The folder of that real en-pt's bundle."""
    [manifest] = firefox["WORDFERRY_CACHE"].glob("firefox/en-pt*/manifest.json")
    return manifest.parent
