"""Files through the real t5-small, with the command and the library."""

import gzip
import io
import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import docx
import polib
import pysubs2
import pytest

import wordferry as library
from support.documents import skeleton
from support.probing import eventually, metric
from support.processes import serve, wordferry
from wordferry_client import Client, ServerError

FILES = {
    "docs/guide.md": "# The options\n\nSee [the options](#the-options) and\nthe *red* `house`.\n",
    "page.html": '<html lang="en"><p title="A red house">Read the <a href="/a">letter</a>.</p>',
    "shop.po": '#, c-format\nmsgid "%d house"\nmsgid_plural "%d houses"\n'
    'msgstr[0] ""\nmsgstr[1] ""\n',
    "shop.xlf": '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en">'
    '<file id="f"><unit id="1"><segment><source>The <sm id="a" translate="no"/>red house'
    '<em startRef="a"/> is small.</source></segment></unit></file></xliff>',
    "strings.xml": '<resources><string name="a">Today</string></resources>',
    "en.arb": '{"a": "{who, select, male {He} other {She}} liked your photo."}',
    "en.yml": "en:\n  a: Today # stays\n",
    "film.srt": "1\n00:00:03,000 --> 00:00:04,500\nThe children will travel with their teacher to"
    "\n\n2\n00:00:04,600 --> 00:00:06,000\n<i>Berlin</i> at the end of the month.\n",
}


@pytest.fixture(scope="module")
def server(t5_small):
    with serve(t5_small, "--device", "cpu", "--metrics-port", 0) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.fixture
def translate(server, tmp_path):
    def run(*arguments, status=0):
        done = wordferry("translate", "--server", server.address, *arguments, cwd=tmp_path)
        assert done.returncode == status, done.stderr
        return done

    return run


def test_a_folder_in_two_languages_passes_each_formats_judge(translate, tmp_path):
    for name, text in (FILES | {"logo.png": ""}).items():
        (tmp_path / "in" / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "in" / name).write_text(text)
    assert "logo.png" in translate("-i", "in", "--to", "de,fr", "-o", "{lang}/{name}").stderr
    for name, text in FILES.items():
        for language in ("de", "fr"):
            made, given = (tmp_path / language / name).read_bytes(), text.encode()
            given = b'msgid ""\nmsgstr "Language: en\\n"\n\n' * name.endswith(".po") + given
            assert skeleton(name, made) == skeleton(name, given), name
    french = {name: (tmp_path / "fr" / name).read_text() for name in FILES}
    assert '<html lang="fr"><p title="Maison rouge">' in french["page.html"]
    assert polib.pofile(french["shop.po"])[0].msgstr_plural[2] == "%d maisons"
    assert french["shop.xlf"].count('<sm id="a" translate="no"/>red house<em startRef="a"/>') == 2
    assert ">Aujourd\\'hui<" in french["strings.xml"]
    assert french["en.yml"] == "fr:\n  a: Aujourd'hui # stays\n"
    assert re.search(r"male \{Il .*photo\.\} other \{Elle .*photo\.\}", french["en.arb"])
    assert [cue.text for cue in pysubs2.load(tmp_path / "de/film.srt")] == [
        "Die Kinder reisen mit ihrem Lehrer",
        "Ende des Monats nach {\\i1}Berlin{\\i0}.",
    ]


def test_a_words_style_follows_it_in_the_library(t5_small, tmp_path):
    paragraph = (document := docx.Document()).add_paragraph("The ")
    paragraph.add_run("red").bold = True
    paragraph.add_run(" house is small.")
    document.save(path := tmp_path / "a.docx")
    with library.Translator(t5_small, device="cpu") as translator:
        result = translator.translate_file(path, to="fr")
    runs = docx.Document(io.BytesIO(result.content)).paragraphs[0].runs
    assert [(r.text, r.bold) for r in runs] == [
        ("La maison ", None),
        ("rouge", True),
        (" est petite.", None),
    ]


def test_a_persons_work_is_never_overwritten(translate, tmp_path):
    (tmp_path / "a.json").write_text('{"a": "The house.", "b": "The dog."}')
    (tmp_path / "a.md").write_text("The house.")
    flags = ["-i", "a.md", "-i", "a.json", "--to", "de", "-o", "de/"]
    translate(*flags)
    (tmp_path / "de/a.json").write_text('{"a": "Meins.", "b": "Der Hund."}')
    (tmp_path / "de/a.md").write_text("Meins.")
    (tmp_path / "a.json").write_text('{"a": "The house.", "b": "The door."}')
    (tmp_path / "de/a.txt").write_text("Meins.")
    (tmp_path / "a.txt").write_text("The house.")
    assert "--force" in translate(*flags, "-i", "a.txt", status=2).stderr
    assert (tmp_path / "de/a.md").read_text() == (tmp_path / "de/a.txt").read_text() == "Meins."
    assert json.loads((tmp_path / "de/a.json").read_text()) == {"a": "Meins.", "b": "Die Tür."}
    translate(*flags, "--force")
    assert (tmp_path / "de/a.md").read_text() == "Das Haus."
    assert (
        "overwrite the input"
        in translate("-i", "a.md", "--to", "de", "-o", "./a.md", "--force", status=2).stderr
    )


def test_a_broken_file_has_no_output_and_a_warning_has_its_place(translate, tmp_path):
    (tmp_path / "a.json").write_text('{"a":\n}')
    assert "a.json, line 2" in translate("-i", "a.json", "--to", "de", "-o", "b", status=2).stderr
    assert not (tmp_path / "b").exists()
    (tmp_path / "a.json").write_text('{"a": "Yes.",\n"b": "שלום לכולם, מה שלומכם היום?"}')
    for _ in range(2):  # it stands until its cause is gone
        done = translate("-i", "a.json", "--to", "de", "--strict", "-o", "b", status=3)
        assert re.search(r"a\.json, line 2.*b.*warning", done.stderr)
    assert json.loads((tmp_path / "b").read_text())["a"] == "Ja."
    (tmp_path / "b").write_text('{"a": "Ja.", "b": "Hallo zusammen."}')
    translate("-i", "a.json", "--to", "de", "--strict", "-o", "b")


def test_an_edit_that_is_saved_during_a_run_survives_it(server, tmp_path):
    texts = {str(hour): f"The train leaves at {hour} o'clock." for hour in range(40)}
    (tmp_path / "en.json").write_text(json.dumps({"a": "The house.", **texts}))
    (target := tmp_path / "de.json").write_text('{"a": "Meins."}')
    flags = ["--server", server.address, "-i", "en.json", "--to", "de", "-o", target]
    with ThreadPoolExecutor() as pool:
        run = pool.submit(wordferry, "translate", *flags, cwd=tmp_path)
        eventually(lambda: metric(server, "calls_in_flight"))
        server.process.send_signal(signal.SIGSTOP)
        target.write_text('{"a": "Neu."}')
        server.process.send_signal(signal.SIGCONT)
    assert "is read again" in run.result().stderr
    assert [*(made := json.loads(target.read_text()))] == ["a", *texts]
    assert made["a"] == "Neu."


def test_a_table_is_refused_unless_it_is_called_text(translate, tmp_path):
    (tmp_path / "rows.csv").write_text("The house is red.\n")
    assert "--column" in translate("-i", "rows.csv", "--to", "de", "-o", "b", status=2).stderr
    assert not (tmp_path / "b").exists()
    assert translate("-i", "rows.csv", "--to", "de", "--format", "text").stdout.startswith("Das")


def test_a_file_name_as_text_gets_a_hint_and_one_column_lists_terms_to_leave(translate, tmp_path):
    assert "-i notes.md" in translate("--to", "de", "notes.md").stderr
    (tmp_path / "names").write_text("Green House\n")
    done = translate("--to", "de", "--glossary", "names", "The Green House is closed.")
    assert "Green House ist geschlossen" in done.stdout


def test_a_file_may_pass_a_texts_limit_but_not_its_own(client):
    large = b"<!--" + b" " * (5 << 20) + b"--><p>Yes."
    assert client.translate_file(large, name="a.html", to="de").content.endswith(b"<p>Ja.")
    with pytest.raises(ServerError, match="limit"):
        client.translate_file(bytes(33 << 20), name="a.txt", to="de")


def test_align_reads_tmx_and_a_tables_columns(toy_aligner, tmp_path):
    unit = '<tu><tuv xml:lang="eo"><seg>b c</seg></tuv>'
    unit += '<tuv xml:lang="en-US"><seg>a<ph>x</ph> d</seg></tuv></tu>'
    memory = f'<tmx><header srclang="en"/><body>{unit}</body></tmx>'
    (tmp_path / "a.tmx.gz").write_bytes(gzip.compress(memory.encode("utf-16")))
    (tmp_path / "a.csv").write_text('Export\r\nid;eo;en\r\n1;"b c";a d\r\n')
    for flags in (["a.tmx.gz"], ["a.csv", "--columns", "en,eo"]):
        done = wordferry("align", "--model", toy_aligner, "--json", "-i", *flags, cwd=tmp_path)
        found = json.loads(done.stdout)
        assert [[w["text"] for w in found[f"{s}_words"]] for s in ("source", "target")] == [
            ["a", "d"],
            ["b", "c"],
        ]
