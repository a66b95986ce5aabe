"""gettext, Android's compiler, MDX's and Java take what we write, and buf takes the protocol."""

import subprocess
from pathlib import Path

import pytest

from support.processes import output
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


MDX = """
import { createProcessor } from "@mdx-js/mdx";
import { readFileSync } from "node:fs";
import directives from "remark-directive";
import frontMatter from "remark-frontmatter";

const processor = createProcessor({ remarkPlugins: [frontMatter, directives] });
const shape = (node) => [node.type, node.name, /mdx|code/i.test(node.type) && node.value,
  (node.children ?? []).filter((child) => child.type !== "text").map(shape).sort()];
for (const path of process.argv.slice(2)) {
  await processor.process(readFileSync(path));
  console.log(JSON.stringify(shape(processor.parse(readFileSync(path)))));
}
"""
JAVA = """
public class Show {
  public static void main(String[] given) throws Exception {
    var texts = new java.util.Properties();
    texts.load(new java.io.FileInputStream(given[0]));
    var out = new java.io.PrintStream(System.out, true, "UTF-8");
    for (String key : new java.util.TreeSet<>(texts.stringPropertyNames()))
      out.println(java.text.MessageFormat.format(texts.getProperty(key), 3));
  }
}
"""


def test_mdx_compiles_to_the_same_tree(t5_small, tmp_path):
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", tmp_path]
    output(*install, "@mdx-js/mdx@3", "remark-directive@4", "remark-frontmatter@5")
    source = untranslated("a.mdx").encode()
    with Translator(t5_small, device="cpu") as translator:
        real = translator.translate_file(source, name="a.mdx", to="de").content
    pages = [source, real, translated("a.mdx", source, AWKWARD + " {h} import i")[0]]
    for number, page in enumerate([MDX.encode(), *pages]):
        (tmp_path / f"{number}.mjs").write_bytes(page)
    first, *others = output("node", *sorted(tmp_path.glob("*.mjs"))).splitlines()
    assert (others, b"Katze" in real) == ([first, first], True)


def test_java_formats_a_translations_apostrophes_and_choices(tmp_path):
    source = b"a={0} cat\nb=I see {0,choice,0#no cat|1<{0} cat} now\nc=cat''s \\\n  \\u0041\n"
    (tmp_path / "a").write_bytes(translated("a.properties", source, "l'été", "fr")[0])
    (tmp_path / "Show.java").write_text(JAVA)
    shown = output("java", tmp_path / "Show.java", tmp_path / "a").splitlines()
    assert shown == ["3 l'été", "I see 3 l’été now", "l'été's A"]


def test_the_protocol_passes_bufs_lint():
    assert subprocess.run(["buf", "lint", "proto"], cwd=Path(__file__).parents[2]).returncode == 0
