"""Checkpoints and bundles, each made once for the whole run."""

import os
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from support import checkpoints, encoders
from support.parallel import pairs_file, toy_corpus
from support.processes import wordferry

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PRECISIONS = {kind: ["int8", "fp32", "fp16"] for kind in ("t5", "marian", "bert")}


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder with marian-config/, for one more test")


@pytest.fixture(scope="session")
def checkpoint_of(tmp_path_factory):
    @cache
    def make(kind):
        folder = tmp_path_factory.mktemp("checkpoint") / kind
        folder.mkdir()
        return (checkpoints.BUILDERS | encoders.BUILDERS)[kind](folder)

    return make


@pytest.fixture(scope="session")
def bundle_of(checkpoint_of, tmp_path_factory):
    @cache
    def make(kind):
        out = tmp_path_factory.mktemp("bundle") / kind
        family = encoders if kind in encoders.BUILDERS else checkpoints
        return family.export(checkpoint_of(kind), out, PRECISIONS.get(kind, ["fp32"]))

    return make


@pytest.fixture(scope="session")
def user_cache(tmp_path_factory):
    """The environment of a user who has run the default model once."""
    env = {"WORDFERRY_CACHE": tmp_path_factory.mktemp("cache"), "WORDFERRY_DEVICE": "cpu"}
    first = wordferry("translate", "--to", "de", "Peter slept early.", env=env)
    assert (first.returncode, first.stdout) == (0, "Peter schlief früh.\n"), first.stderr
    return env


@pytest.fixture(scope="session")
def t5_small(user_cache):
    """The folder of the real t5-small's int8 bundle."""
    [manifest] = user_cache["WORDFERRY_CACHE"].glob("*t5-small*/manifest.json")
    return manifest.parent


@pytest.fixture(scope="session")
def multilingual_bert(user_cache):
    """The folder of the real default encoder's int8 bundle."""
    first = wordferry("align", "the house ||| la maison", env=user_cache)
    assert (first.returncode, first.stdout) == (0, "0-0 1-1\n"), first.stderr
    [manifest] = user_cache["WORDFERRY_CACHE"].glob("*bert*/manifest.json")
    return manifest.parent


@pytest.fixture(scope="session")
def toy_aligner(tmp_path_factory):
    """The folder of a statistical bundle for the toy language."""
    folder = tmp_path_factory.mktemp("aligner")
    corpus = pairs_file(folder / "pairs", toy_corpus(400))
    flags = ["-i", corpus, "--from", "en", "--to", "eo", "--out", folder / "toy"]
    done = wordferry("train", "aligner", *flags)
    assert done.returncode == 0, done.stderr
    return folder / "toy"
