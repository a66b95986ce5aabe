"""A bundle appears whole or not at all, and nothing else is overwritten."""

import json
import shutil
import subprocess
import time

import pytest

from support.processes import COMMAND, environment, wordferry
from wordferry.base.errors import InputError
from wordferry.models.families import open_bundle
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


def test_replacing_a_bundle_deletes_only_what_its_manifest_lists(tmp_path):
    out = tmp_path / "out"
    ours = ["fp32/step.onnx", "int8/step.onnx"]
    theirs = ["training.json", "notes.txt", "int8/notes.txt", "data/a/b.en", "source.spm"]
    for name in (*ours, *theirs):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(f"old {name}")
    (out / "link").symlink_to("data")
    (out / "manifest.json").write_text(json.dumps({"format_version": 3, "files": ours}))
    with staged(out, replace=True) as folder:
        (folder / "int8").mkdir()
        for name in ("manifest.json", "int8/step.onnx", "source.spm"):
            (folder / name).write_text("new")
    found = {str(p.relative_to(out)): p.read_text() for p in out.rglob("*") if p.is_file()}
    assert found == {name: f"old {name}" for name in theirs} | {
        "source.1.spm": "old source.spm",
        **dict.fromkeys(("manifest.json", "int8/step.onnx", "source.spm"), "new"),
    }
    assert (out / "link").readlink().name == "data"
    assert not (out / "fp32").exists()


def test_exporting_a_trained_bundle_over_itself_keeps_its_history(trained, tmp_path):
    out = shutil.copytree(trained("transformer"), tmp_path / "out")
    kept = {name: (out / name).read_bytes() for name in ("training.json", "learning-curve.png")}
    done = wordferry("export", out, "--out", out, "--force")
    assert {name: (out / name).read_bytes() for name in kept} == kept
    assert open_bundle(out).manifest.weights
    assert "they match the checkpoint." in done.stderr
    assert "%" not in done.stderr  # a figure for rounding reads as a failure
