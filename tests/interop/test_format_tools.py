"""gettext and Android's own compiler take what we write, and buf takes the protocol."""

import subprocess
from pathlib import Path

import pytest

from support.shapes import AWKWARD, translated, untranslated
from wordferry import Translator

SOURCES = {
    "a.po": '#, c-format\nmsgid "%d house"\nmsgid_plural "%d houses"\nmsgstr[0] ""\nmsgstr[1] ""\n',
    "a.xml": '<resources><string name="a">Today</string></resources>',
}


def compile_it(name, content, folder):
    (path := folder / "values" / name).parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    gettext = ["msgfmt", "--check", "--use-fuzzy", "-o", folder / "a.mo", path]
    android = ["aapt2", "compile", "--legacy", path, "-o", folder]
    return subprocess.run(gettext if name == "a.po" else android, capture_output=True, text=True)


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("target", ["en", "ar"])
def test_a_translation_with_the_formats_own_signs(name, target, tmp_path):
    content = translated(name, untranslated(name).encode(), AWKWARD, target)[0]
    assert (done := compile_it(name, content, tmp_path)).returncode == 0, done.stderr


def test_a_real_models_translations(t5_small, tmp_path):
    with Translator(t5_small, device="cpu") as translator:
        for name, text in SOURCES.items():
            for to in ("de", "fr"):
                content = translator.translate_file(text.encode(), name=name, to=to).content
                assert (done := compile_it(name, content, tmp_path)).returncode == 0, done.stderr


def test_the_protocol_passes_bufs_lint():
    assert subprocess.run(["buf", "lint", "proto"], cwd=Path(__file__).parents[2]).returncode == 0
