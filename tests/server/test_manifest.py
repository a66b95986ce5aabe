"""Bundles that are missing, damaged or newer than this release."""

import json
import shutil

import pytest

from support.checkpoints import edit_json
from wordferry.base.errors import BundleError
from wordferry.engine.device import Device
from wordferry.engine.gpu.remote import Gpus
from wordferry.engine.variants import choose_variant
from wordferry.models.families import open_bundle


@pytest.fixture
def folder(bundle_of, tmp_path):
    return shutil.copytree(bundle_of("t5").folder, tmp_path / "bundle")


def manifest(**changes):
    return lambda folder: edit_json(folder / "manifest.json", **changes)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def listing(name):
    def add(folder):
        files = json.loads((folder / "manifest.json").read_text())["files"]
        edit_json(folder / "manifest.json", files=files | {name: "0"})

    return add


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "does not exist"),
        (lambda f: (f / "manifest.json").unlink(), "it has no manifest.json"),
        (
            lambda f: (f / "manifest.json").rename(f / "config.json"),
            "is a checkpoint, not a bundle",
        ),
        (lambda f: (f / "manifest.json").write_text('{"format_ver'), "manifest.json is not valid"),
        (
            lambda f: (f / "manifest.json").write_bytes(b"\xff\xff\xff"),
            "manifest.json is not valid",
        ),
        (lambda f: (f / "source.spm").unlink(), "source.spm is missing"),
        (lambda f: flip_a_bit(f / "int8" / "weights.bin"), "weights.bin does not match its digest"),
        (manifest(limits={"source_tokens": 0}), r"limits\.source_tokens"),
        (
            manifest(alignment_heads=[{"layer": 2, "head": 0, "step": "input", "weight": 1}]),
            "no head 0 in layer 2",
        ),
        (manifest(family="rnn"), "family rnn has only a `state`"),
        (manifest(cache=None), "family transformer has only a `cache`"),
        (manifest(files={}), "has no digest for"),
        (listing("../other"), "outside the bundle"),
        (manifest(format_version=5, limits="changed"), "newer Wordferry: it has format version 5"),
        (manifest(family="oracle"), "newer Wordferry: it has a model of the family 'oracle'"),
    ],
)
def test_a_bad_bundle_is_refused_with_its_cause(folder, damage, message):
    damage(folder)
    with pytest.raises(BundleError, match=message):
        open_bundle(folder)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_by_a_windows_editor_opens(folder, encoding):
    before = open_bundle(folder)
    path = folder / "manifest.json"
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert open_bundle(folder).manifest == before.manifest


def test_the_digest_follows_the_content_and_not_the_place(folder, bundle_of):
    assert open_bundle(folder).digest == bundle_of("t5").digest
    edit_json(folder / "manifest.json", name="another")
    assert open_bundle(folder).digest != bundle_of("t5").digest


def test_newer_graphs_are_passed_over_or_refused(folder):
    variants = json.loads((folder / "manifest.json").read_text())["variants"][1:]
    assert choose_variant(open_bundle(folder), Device(), None).precision == "int8"
    edit_json(folder / "manifest.json", variants=[variants[0] | {"interface": 3}, variants[1]])
    assert choose_variant(open_bundle(folder), Device(), None).precision == "fp32"
    edit_json(folder / "manifest.json", variants=[variants[0] | {"interface": 3}])
    with pytest.raises(BundleError, match="graphs of version 3"):
        choose_variant(open_bundle(folder), Device(), None)


def test_cuda_takes_only_fp16_graphs(bundle_of):
    assert choose_variant(bundle_of("t5"), Gpus, None).precision == "fp16"
    with pytest.raises(BundleError, match="Export it with --precision fp16"):
        choose_variant(bundle_of("m2m"), Gpus, None)
