"""A bundle appears whole or not at all, and nothing else is overwritten."""

import subprocess
import time

import pytest

from support.processes import COMMAND, environment, wordferry
from wordferry.bundle import open_bundle
from wordferry.errors import InputError
from wordferry_export.staging import staged


def write(target, text, replace=False, fail=False):
    with staged(target, replace) as folder:
        (folder / "manifest.json").write_text(f'{{"format_version": 1, "name": "{text}"}}')
        if fail:
            raise ValueError("failed")


def test_a_failed_export_leaves_the_old_bundle(tmp_path):
    write(tmp_path / "out", "old")
    with pytest.raises(ValueError, match="failed"):
        write(tmp_path / "out", "new", replace=True, fail=True)
    assert "old" in (tmp_path / "out" / "manifest.json").read_text()
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["out"]


def test_a_bundle_is_replaced_only_on_request(tmp_path):
    write(tmp_path / "out", "old")
    with pytest.raises(InputError, match="--force"):
        write(tmp_path / "out", "new")
    write(tmp_path / "out", "new", replace=True)
    assert "new" in (tmp_path / "out" / "manifest.json").read_text()


def test_a_folder_of_other_files_is_never_replaced(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(InputError, match="is not a bundle"):
        write(tmp_path / "out", "new", replace=True)
    assert "web app" in (tmp_path / "out" / "manifest.json").read_text()


def test_a_bundle_set_aside_by_a_killed_replacement_comes_back(tmp_path):
    write(tmp_path / "out", "old")
    (tmp_path / "out").rename(tmp_path / ".out.previous")
    with pytest.raises(ValueError, match="failed"):
        write(tmp_path / "out", "new", replace=True, fail=True)
    assert "old" in (tmp_path / "out" / "manifest.json").read_text()


def test_a_killed_export_leaves_no_bundle_and_can_be_run_again(checkpoint_of, tmp_path):
    arguments = ["export", str(checkpoint_of("t5")), "--out", str(tmp_path / "out"), "--name", "x"]
    with subprocess.Popen([*COMMAND, *arguments], env=environment()) as process:
        while not (tmp_path / ".out.partial" / "source.spm").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "out").exists()
    assert wordferry(*arguments).returncode == 0
    assert open_bundle(tmp_path / "out").manifest.name == "x"
    assert not (tmp_path / ".out.partial").exists()
