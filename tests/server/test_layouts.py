"""`init` finds each platform's layout, and a target's path is spelled as that platform wants."""

import pytest

import wordferry
from wordferry.base.errors import InputError
from wordferry.projects.config import read_project
from wordferry.projects.pairs import pairs_of

PO = 'msgid ""\nmsgstr "Language: pt_BR\\n"\n'
DOCUSAURUS = "web/i18n/pt-BR/docusaurus-plugin-content-docs/current"
LAYOUTS = {  # a project's files, and its targets
    "res/values/strings.xml res/values-de/strings.xml res/values-night/colors.xml": (
        "res/values-pt-rBR/strings.xml"
    ),
    "App/en.lproj/A.strings App/en.lproj/B.strings": (
        "App/pt-BR.lproj/A.strings App/pt-BR.lproj/B.strings"
    ),
    "App/Localizable.xcstrings": "App/Localizable.xcstrings",
    "src/messages.properties src/application.properties": "src/messages_pt_BR.properties",
    "Forms/Main.resx Forms/Main.de.resx": "Forms/Main.pt-BR.resx",
    "l10n/en-US/main.ftl l10n/de/main.ftl": "l10n/pt-BR/main.ftl",
    "po/app.pot po/de.po": "po/pt_BR.po",
    "locale/de/LC_MESSAGES/django.po locale/pt_BR/LC_MESSAGES/django.po": (
        "locale/pt_BR/LC_MESSAGES/django.po"
    ),
    "library/os.po about.po": "about.po library/os.po",
    "locales/en.json package.json node_modules/a/locales/en.json": "locales/pt-BR.json",
    "lang/en.json lang/zh_CN.json": "lang/pt_BR.json",
    "lang/en.json lang/pt-br.json": "lang/pt-br.json",
    "lib/l10n/app_en.arb": "lib/l10n/app_pt_BR.arb",
    "_locales/en/messages.json": "_locales/pt_BR/messages.json",
    "config/locales/devise.en.yml": "config/locales/devise.pt-BR.yml",
    "mkdocs.yml docs/a/b.md docs/c.png": "docs-pt-BR/a/b.md docs-pt-BR/c.png",
    "i18n/mkdocs.yml i18n/docs/a.md i18n/docs/a.fr.md": "i18n/docs/a.pt-BR.md",
    "docs/en/mkdocs.yml docs/en/docs/a.md docs/fr/mkdocs.yml": "docs/pt-BR/docs/a.md",
    "web/docusaurus.config.js web/docs/a.mdx web/docs/[b].md": (
        f"{DOCUSAURUS}/[b].md {DOCUSAURUS}/a.mdx"
    ),
    "hugo.toml content/en/a.md content/de/a.md": "content/pt-br/a.md",
    "hugo.toml content/a.en.md content/a.de.md content/b.md": (
        "content/a.pt-br.md content/b.pt-br.md"
    ),
    "_config.yml a.md _site/a.md": "_i18n/pt-BR/_config.yml _i18n/pt-BR/a.md",
    "doc/conf.py doc/a.rst": "doc-pt-BR/a.rst doc-pt-BR/conf.py",
}
CONTENTS = {"hugo.toml": "baseURL = '/'", "i18n/mkdocs.yml": "plugins:\n  - i18n:\n"}


def made(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        usual = PO if name.endswith(".po") else '<string name="a">'
        (root / name).write_text(CONTENTS.get(name, '{"strings": {}}' if "xcs" in name else usual))


def targets(root):
    pairs = pairs_of(read_project(root), ())
    return " ".join(sorted(pair.target.relative_to(root).as_posix() for pair in pairs))


@pytest.mark.parametrize("names", LAYOUTS)
def test_init_finds_the_layout_and_no_target_becomes_a_source(names, tmp_path):
    made(tmp_path, names)
    wordferry.init(tmp_path, to="pt-BR")
    assert targets(tmp_path) == LAYOUTS[names]
    made(tmp_path, LAYOUTS[names])
    assert targets(tmp_path) == LAYOUTS[names]


def test_init_takes_the_languages_that_are_there(tmp_path):
    folders = ("values", "values-b+sr+Latn", "values-iw", "values-zh-rCN")
    made(tmp_path, names := " ".join(f"res/{folder}/strings.xml" for folder in folders))
    assert 'to = ["he", "sr-Latn", "zh-CN"]' in wordferry.init(tmp_path).read_text()
    assert targets(tmp_path) == names.partition(" ")[2]
    with pytest.raises(InputError, match="there already"):
        wordferry.init(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("to = [de]", "is not TOML.*line 1"),
        ('to = "de"', r"has no \[\[files\]\]"),
        ('to = "German"\n[[files]]\nsource = "a.md"', "'German' under `to`"),
        ('[[files]]\nsource = "a.md"\ntarget = "b.md"', "has no language"),
        ('to = "de"\n[[files]]\nsorce = "a.md"', "Write `source`"),
        ('to = "de"\n[[files]]\nsource = "a.md"\ntm = []', "Move it above"),
        ('to = "de"\n[[files]]\nsource = "b.md"\ntarget = "c.md"', "b.md is not there"),
        ('to = "de"\n[[files]]\nsource = "a.md"', "cannot be filled in place"),
        ('to = "de, fr"\n[[files]]\nsource = "a.md"\ntarget = "c.md"', r"Use \{lang\}"),
        ('to = "de"\n[[files]]\nsource = "a.md"\ntarget = "{locale}.md"', "knows only"),
    ],
)
def test_a_wrong_config_names_its_cause(text, message, tmp_path):
    made(tmp_path, "a.md")
    (tmp_path / "wordferry.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    with pytest.raises(InputError, match=message):
        targets(tmp_path)
