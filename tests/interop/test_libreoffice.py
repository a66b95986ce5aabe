"""The office's files go through each front with a real model, and LibreOffice opens them."""

import subprocess
import time

import deepl
import docx
import openpyxl
import pytest
import requests

from support import office
from support.documents import parts
from support.processes import output, serve, wordferry
from wordferry_client import Client


def files():
    (letter := docx.Document()).add_paragraph("The kitchen is small.")
    book = openpyxl.Workbook()
    for row in (["The kitchen", "Done"], [21, '=A2*2*COUNTIF(B1,"Done")'], ["=A1"]):
        book.active.append(row)
    book.active.column_dimensions["A"].width = 30
    made = {"pptx": office.deck, "odt": office.odt, "epub": office.epub}
    own = {"docx": office.saved(letter), "xlsx": office.saved(book)}
    return {
        f"{kind}.{kind}": c for kind, c in (own | {k: made[k]("kitchen") for k in made}).items()
    }


@pytest.fixture(scope="module")
def server(firefox):
    with serve("firefox:en-pt", "--http-port", 0, env=firefox) as running:
        yield running


def test_libreoffice_shows_each_translation_and_formulas_give_the_same(server, tmp_path):
    (tmp_path / "in").mkdir()
    for name, content in files().items():
        (tmp_path / "in" / name).write_bytes(content)
    words = ["-i", "in", "-o", "out/", "--to", "pt", "--server", server.address]
    assert wordferry("translate", *words, cwd=tmp_path).returncode == 0
    shown = [path for path in (tmp_path / "out").glob("[!.]*") if path.suffix != ".epub"]
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["soffice", profile, "--headless", "--convert-to", "pdf", *shown]
    subprocess.run(convert, cwd=tmp_path, check=True, capture_output=True)
    pages = {p.stem: output("pdftotext", tmp_path / f"{p.stem}.pdf", "-").lower() for p in shown}
    counts = {kind: text.count("cozinha") for kind, text in pages.items()}
    assert counts == {"docx": 1, "pptx": 4, "xlsx": 2, "odt": 5}
    assert "42" in pages["xlsx"]


@pytest.mark.parametrize("kind", ["pptx", "xlsx", "odt", "epub"])
def test_every_front_gives_the_same_file(server, tmp_path, kind):
    content = files()[name := f"{kind}.{kind}"]
    with Client(server.address) as client:
        made = parts(client.translate_file(content, name=name, to="pt-BR").content)
    assert b"cozinha" in b"".join(made.values())

    form = {"source": "en", "target": "pt-BR"}
    reply = requests.post(f"{server.url}/translate_file", form, files={"file": (name, content)})
    assert parts(requests.get(reply.json()["translatedFileUrl"]).content) == made

    client = deepl.Translator("any", server_url=server.url)
    handle = client.translate_document_upload(content, target_lang="PT-BR", filename=name)
    while not (status := client.translate_document_get_status(handle)).done:
        assert status.ok
        time.sleep(0.02)
    assert parts(client.translate_document_download(handle).content) == made


def test_the_client_corrects_a_file(server):
    content = files()["pptx.pptx"]
    with Client(server.address) as client:
        texts = client.translate_file(content, name="a.pptx", to="pt", list_texts=True).texts
        assert (texts[0].key, texts[0].source) == ("slide 1, paragraph 1", "kitchen")
        texts[0].target, texts[0].corrected = "copa", True
        made = client.translate_file(content, name="a.pptx", to="pt", texts=texts[:1]).content
    slide = parts(made)["ppt/slides/slide1.xml"]
    assert (slide.count(b">copa<"), slide.count(b"cozinha")) == (1, 2)
