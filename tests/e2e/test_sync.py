"""`wordferry init` and `sync` on a small project, with the real t5-small and the real MkDocs."""

import csv
import json
import subprocess
import sys

import polib
import pytest

import wordferry as library
from support.documents import skeleton
from support.processes import serve, wordferry
from wordferry_client import Client

PAGE = """# The house

The garden is [large](more.md#the-old-door).

!!! warning "Read this first"
    The door is closed.

=== "Windows"

    Open the window. ![A red house](a.png){ width=20 }
"""
FILES = {
    "locales/en.json": '{\n"save": "Save the file",\n"hi": "Good morning, {name}!",\n'
    '"menu": {"icon": "house", "tag": "Red house"}\n}\n',
    "locales/de.json": '{\n"save": "Datei sichern"\n}\n',
    "mkdocs.yml": "site_name: A\nvalidation: {anchors: warn}\n"
    "markdown_extensions: [admonition, attr_list, pymdownx.tabbed]\n",
    "docs/index.md": PAGE,
    "docs/more.md": "## The old door\n",
    "docs/a.png": "picture",
}


@pytest.fixture(scope="module")
def server(t5_small):
    with serve(t5_small, "--device", "cpu") as running:
        yield running


class Project:
    def __init__(self, root, server):
        self.root, self._server = root, server
        self.write(FILES)
        assert wordferry("init", cwd=root).returncode == 0

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write({name: self.read(name).replace(old, new, 1)})

    def read(self, name):
        return (self.root / name).read_text()

    def files(self):
        own = (path for path in self.root.rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in own}

    def sync(self, *flags, status=0):
        where = [] if "--check" in flags else ["--server", self._server.address]
        done = wordferry("sync", *where, *flags, cwd=self.root)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr


@pytest.fixture
def project(tmp_path, server):
    return Project(tmp_path, server)


def test_a_project_is_translated_builds_and_then_changes_only_with_its_source(project):
    project.edit("wordferry.toml", '{lang}.json"\n', '{lang}.json"\nexclude = ["*.tag"]\n')
    before = project.files()
    assert "locales/de.json, 'hi', source line 3: missing" in project.sync("--check", status=3)
    assert project.files() == before
    project.sync()
    assert json.loads(project.read("locales/de.json")) == {
        "save": "Datei sichern",
        "hi": "Guten Morgen, {name}!",
        "menu": {"icon": "house", "tag": "Red house"},
    }
    page = project.read("docs-de/index.md")
    assert "    Die Tür ist geschlossen.\n" in page
    assert skeleton("mkdocs.md", page.encode()) == skeleton("mkdocs.md", PAGE.encode())
    done = project.files()
    assert "up to date" in project.sync("--check")
    project.sync()
    assert project.files() == done

    project.edit("docs-de/index.md", "Das Haus", "Unser Haus")
    project.edit("docs/index.md", "door is closed", "door is red")
    assert "stale" in project.sync("--check", status=3)
    project.sync()
    expected = page.replace("Das Haus", "Unser Haus").replace("geschlossen", "rot")
    assert project.read("docs-de/index.md") == expected
    project.write({"de.yml": FILES["mkdocs.yml"] + "docs_dir: docs-de\n"})
    mkdocs = [sys.executable, "-m", "mkdocs", "build", "--strict", "-f", "de.yml"]
    built = subprocess.run(mkdocs, cwd=project.root, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr


def test_a_check_fails_on_what_people_wrote_until_it_is_mended_or_accepted(project):
    project.sync()
    project.edit("locales/en.json", "Save the file", "Save all files")
    project.edit("locales/de.json", "{name}", "{Name}")
    printed = project.sync("--check", status=3)
    assert "'save', source line 2: stale" in printed
    assert "broken: It has '{Name}'" in printed
    assert "Nothing called 'safe'" in project.sync("--accept", "safe", status=2)
    project.sync("--accept", "de:save", "--accept", "hi")
    assert "stale" not in project.sync("--check", status=3)
    project.edit("locales/de.json", "{Name}", "{name}")
    project.sync("--check")
    assert "Datei sichern" in project.read("locales/de.json")


def test_a_changed_glossary_or_model_redoes_only_our_entries(project, phrase_bundle):
    project.sync()
    project.edit("docs-de/index.md", "# Das Haus", "# Unser Haus")
    project.write({"terms.csv": "en,fr,de\nhouse,maison,Gebäude\nfile,fichier,Akte\n"})
    project.edit("wordferry.toml", "models =", 'glossary = "terms.csv"\nmodels =')
    project.sync()
    made = json.loads(project.read("locales/de.json"))
    assert (made["save"], "Gebäude" in made["menu"]["tag"]) == ("Datei sichern", True)
    project.edit("wordferry.toml", '["firefox"]', json.dumps([str(phrase_bundle)]))
    outcome = library.sync(project.root)
    assert project.root / "docs-de/index.md" in outcome.written
    assert project.read("docs-de/index.md").startswith("# Unser Haus\n")
    assert not library.sync(project.root).written


def test_a_language_with_no_model_or_a_broken_file_stops_no_other(project):
    project.edit("wordferry.toml", '["de"]', '["hi", "de", "fr"]')
    project.write({"locales/fr.json": "{", "old.tsv": "en\tfr\nThe house\tLe logis\n"})
    project.edit("wordferry.toml", "models =", 'tm = ["old.tsv"]\nmodels =')
    printed = project.sync(status=2)
    assert printed.count("No loaded model translates en→hi") == 1
    assert "locales/fr.json: error:" in printed
    assert project.read("docs-fr/index.md").startswith("# Le logis\n")
    assert project.read("docs-de/index.md").startswith("# Das Haus\n")
    project.write({"old.tsv": "The house\tLe logis\n"})
    assert "which language it is for" in project.sync(status=2)


def test_a_report_has_the_worst_first_and_text_stays_text(project):
    hostile = {"x": "=1+1 <script>alert(1)</script> The house", "y": "שלום לכולם, מה שלומכם היום?"}
    source = hostile | {"hi": "Hello, {name}!"}
    for ending in ("json", "csv", "html"):
        project.write({"locales/en.json": json.dumps(source), "locales/de.json": '{"hi": "{n}"}'})
        project.sync("--report", f"report.{ending}")
    rows = json.loads(project.read("report.json"))
    assert [(row["key"], row["state"]) for row in rows[:2]] == [("hi", "broken"), ("y", "doubtful")]
    scores = [row["score"] for row in rows if row["state"] == "new"]
    assert len(scores) > 3
    assert scores == sorted(scores)
    table = {row["key"]: row for row in csv.DictReader(project.read("report.csv").splitlines())}
    assert table["x"]["source"] == "'" + hostile["x"]
    assert "&lt;script&gt;" in project.read("report.html")
    assert "<script" not in project.read("report.html")


def test_a_file_with_no_entries_is_kept_or_replaced_whole(project):
    files = 'to = "de"\n[[files]]\nsource = "a.txt"\ntarget = "{lang}.txt"\n'
    project.write({"wordferry.toml": files, "a.txt": "The house."})
    project.sync()
    project.write({"a.txt": "The door."})
    project.sync("--check", status=3)
    project.sync()
    assert project.read("de.txt") == "Die Tür."
    project.write({"a.txt": "The dog.", "de.txt": "Meins."})
    assert "stale" in project.sync("--redo")
    project.sync("--accept", "de.txt")
    project.sync("--check")
    assert project.read("de.txt") == "Meins."


def test_the_library_translates_files_and_fills_a_po_in_place(server, tmp_path):
    (po := tmp_path / "de.po").write_text('msgid "The house."\nmsgstr ""\n')
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_text("The house.\nשלום לכולם, מה שלומכם היום?\n")
    (tmp_path / "in/b.rst").write_text("The *house*.\n")
    with Client(server.address) as client:
        library.translate_files(client, po, to="de", output=po)
        own = {"output": tmp_path / "{lang}/{name}", "glossary": {"house": "Gebäude"}}
        text, page = library.translate_files(client, tmp_path / "in", to=["de"], **own)
    assert polib.pofile(po)[0].msgstr == "Das Haus."
    assert (page.path.read_text(), page.warnings) == ("Das *Gebäude*.\n", [])
    assert text.path.read_text().startswith("Das Gebäude.\n")
    assert "line 2: warning" in text.warnings[0]


def test_a_pages_place_says_how_its_headings_keep_their_ids(project):
    docusaurus = "i18n/{lang}/docusaurus-plugin-content-docs/current/{name}"
    targets = {docusaurus: r"\{#the-old-door}", "content/{lang}/{name}": " {#the-old-door}"}
    tables = (f'[[files]]\nsource = "docs/more.md"\ntarget = "{each}"\n' for each in targets)
    project.write({"wordferry.toml": 'to = "de"\n' + "".join(tables), "hugo.toml": ""})
    project.sync()
    project.sync("--check")
    for target, ending in targets.items():
        assert project.read(target.format(lang="de", name="more.md")).endswith(f"{ending}\n")
