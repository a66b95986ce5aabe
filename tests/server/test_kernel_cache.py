"""Compiled code: on disk, for other systems, and where it cannot be had."""

import re
import sys

import pytest

from support.processes import wordferry
from wordferry.base.errors import SetupError
from wordferry.engine.kernels import cache
from wordferry.engine.kernels.cache import machine_code
from wordferry.engine.kernels.library import Library
from wordferry.engine.kernels.machine import Target, host


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """Lists them. Each gives the code that a real one gave."""
    code, made = machine_code("search", host()), []
    monkeypatch.setenv("WORDFERRY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_compile", lambda *asked: made.append(asked) or code)
    return made


def loads(target=None):
    return Library(machine_code("search", target or host())).address("advance")


def test_each_cpu_is_compiled_for_once(compilations):
    for target in (None, None, host()._replace(cpu="another"), None):
        assert loads(target)
    assert len(compilations) == 2


@pytest.mark.parametrize("kept", [0, 10, 5000])
def test_a_damaged_file_is_replaced(compilations, tmp_path, kept):
    loads()
    [path] = (tmp_path / "cache" / "kernels").iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:kept])
    assert loads()
    assert (len(compilations), path.read_bytes()) == (2, whole)


def test_a_cache_that_cannot_be_written_is_done_without(compilations, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    assert loads()
    assert len(compilations) == 1


def test_a_compiler_that_fails_gives_its_cause(monkeypatch, tmp_path):
    monkeypatch.setenv("WORDFERRY_CACHE", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(SetupError, match="failed: code 1"):
        loads()


def test_amx_is_left_out_if_its_trial_fails(monkeypatch, tmp_path):
    (compiler := tmp_path / "python").write_text(
        '#!/bin/sh\ncase "$*" in *+amx*) exit 1;; esac; echo "$7"'
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("WORDFERRY_CACHE", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(compiler))
    assert machine_code("operators", Target("", "", "+amx-int8,+avx2")) == b"-amx-int8,+avx2\n"


def test_without_compiled_code_a_bundle_is_served_by_its_portable_graphs(bundle_of, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nassert 'kernels.compiler' not in str(sys.orig_argv) or sys.exit(3)"
    )
    flags = ["translate", "--model", bundle_of("t5").folder, "--to", "de", "--json", "The cat."]
    done = wordferry(*flags, env={"WORDFERRY_CACHE": tmp_path / "cache", "PYTHONPATH": tmp_path})
    assert done.returncode == 0, done.stderr
    assert '"target_token_count"' in done.stdout
    assert re.search("operators cannot run here.*search will be slower", done.stderr, re.S)


@pytest.mark.parametrize(
    ("target", "start"),
    [
        (Target("arm64-apple-darwin23", "generic", "+neon,+dotprod"), b"\xcf\xfa\xed\xfe"),
        (Target("x86_64-pc-windows-msvc-elf", "haswell", "+avx2,+fma,+f16c"), b"\x7fELF"),
        (
            Target(
                "x86_64-unknown-linux-gnu",
                "sapphirerapids",
                "+avx2,+avx512bw,+avx512vnni,+amx-int8",
            ),
            b"\x7fELF",
        ),
    ],
    ids=["macOS", "Windows", "AMX"],
)
def test_the_operators_compile_for_machines_that_are_not_at_hand(target, start):
    code = machine_code("operators", target)
    assert code.startswith(start)
    assert (b"multiply_tiles" in code) == target.has_tiles
