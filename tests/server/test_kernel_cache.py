"""The compiled operators on disk."""

import sys

import pytest

from wordferry.base.errors import SetupError
from wordferry.engine.kernels import cache
from wordferry.engine.kernels.cache import machine_code
from wordferry.engine.kernels.compiler import host_cpu
from wordferry.engine.kernels.image import Library


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """Lists them. Each gives the code that a real one gave."""
    code, made = cache._cached(None), []
    monkeypatch.setenv("WORDFERRY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_compile", lambda cpu: made.append(cpu) or code)
    return made


def test_each_cpu_is_compiled_for_once(compilations):
    name, features = host_cpu()
    for cpu in (None, None, (name, features + ",-bmi"), None):
        assert Library(machine_code(cpu)).address("Linear")
    assert len(compilations) == 2


@pytest.mark.parametrize("kept", [0, 10, 5000])
def test_a_damaged_file_is_replaced(compilations, tmp_path, kept):
    machine_code()
    [path] = (tmp_path / "cache" / "kernels").iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:kept])
    assert Library(machine_code()).address("Linear")
    assert (len(compilations), path.read_bytes()) == (2, whole)


def test_a_cache_that_cannot_be_written_is_done_without(compilations, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    assert Library(machine_code()).address("Linear")
    assert len(compilations) == 1


def test_a_compiler_that_fails_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setenv("WORDFERRY_CACHE", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(SetupError, match=r"\(code 1\).*export --portable"):
        machine_code()
