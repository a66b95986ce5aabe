"""Checkpoints and bundles, each made once for the whole run."""

import os
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from support import checkpoints
from support.processes import wordferry

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PRECISIONS = {"t5": ["int8", "fp32", "fp16"], "marian": ["int8", "fp32", "fp16"]}


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder with marian-config/, for one more test")


@pytest.fixture(scope="session")
def checkpoint_of(tmp_path_factory):
    @cache
    def make(kind):
        folder = tmp_path_factory.mktemp("checkpoint") / kind
        folder.mkdir()
        return checkpoints.BUILDERS[kind](folder)

    return make


@pytest.fixture(scope="session")
def bundle_of(checkpoint_of, tmp_path_factory):
    @cache
    def make(kind):
        out = tmp_path_factory.mktemp("bundle") / kind
        return checkpoints.export(checkpoint_of(kind), out, PRECISIONS.get(kind, ["fp32"]))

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
    [manifest] = user_cache["WORDFERRY_CACHE"].glob("*/manifest.json")
    return manifest.parent
