"""No caller can take what is another's, or use up what all of them need."""

import json
from contextlib import ExitStack

import deepl
import pytest

from support.http import Site, raw_post
from support.probing import eventually, health
from support.processes import serve

KEY, OTHER = "k-7f3a9c1e5b", "k-0d44e2b871"
PETER, GERMAN = "Peter slept early.", "Peter schlief früh."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("shares")).joinpath("keys").write_text(f"{KEY} a\n{OTHER} b")
    return folder


@pytest.fixture(scope="module")
def server(t5_small, folder):
    flags = ["--api-keys", folder / "keys", "--glossaries", folder / "terms"]
    with serve(t5_small, "--device", "cpu", "--http-port", 0, *flags) as running:
        yield running
        running.process.kill()  # it would wait for the files that nobody has fetched
        assert "Traceback" not in running.log.read_text()


def upload(site, text=PETER):
    fields = {"source_lang": "EN", "target_lang": "DE"}
    return site.post("/v2/document", data=fields, files={"file": ("a.txt", text)})


def test_a_deepl_document_is_only_for_its_owner_through_its_protocol(server):
    owner, other, stranger = (Site(server.url, key) for key in (KEY, OTHER, ""))
    handle = upload(owner).json()
    name = handle["document_id"]
    eventually(lambda: owner.answer(f"/v2/document/{name}", **handle)["status"] == "done")
    for site in (owner, other, stranger):
        assert site.get(f"/download_file/{name}").status_code == 404
    for path in (f"/v2/document/{name}", f"/v2/document/{name}/result"):
        assert other.post(path, json=handle).status_code == 404
    assert owner.post(f"/v2/document/{name}/result", json=handle).content.decode() == GERMAN


def test_stalled_uploads_with_no_key_lock_nobody_out(server):
    site = Site(server.url, KEY)
    with ExitStack() as stalled:
        for _ in range(12):
            connection = stalled.enter_context(site.connect())
            connection.sendall(raw_post("/translate_file", "q=" + "a" * 100_000, 32 << 20))
        assert site.get("/health").ok
        page = {"file": ("a.html", f"<!--{' ' * (2 << 20)}--><p>{PETER}")}
        sent = site.post("/translate_file", data={"source": "en", "target": "de"}, files=page)
        assert sent.ok, sent.text


def test_one_key_cannot_use_up_the_documents(server):
    greedy, other = Site(server.url, OTHER), Site(server.url, KEY)
    taken = next(count for count in range(1001) if not upload(greedy, "1").ok)
    assert 490 <= taken <= 500
    assert upload(other).ok


def test_one_key_cannot_use_up_the_glossaries(server, folder):
    greedy, other = (deepl.Translator(key, server_url=server.url) for key in (OTHER, KEY))
    made = greedy.create_glossary("Mine", "EN", "DE", {"bank": "Filiale"})
    stored = (folder / f"terms/{made.glossary_id}.tsv").read_bytes()
    for number in range(499):
        (folder / f"terms/{number}.tsv").write_bytes(stored)
    with pytest.raises(deepl.QuotaExceededException):
        greedy.create_glossary("Mine", "EN", "DE", {"bank": "Filiale"})
    assert other.create_glossary("Mine", "EN", "DE", {"bank": "Filiale"}).ready


def test_a_stopping_server_keeps_its_port_for_a_file_that_it_has_promised(t5_small):
    with serve(t5_small, "--device", "cpu", "--http-port", 0) as server:
        text = json.dumps([f"The train leaves at {hour} o'clock." for hour in range(40)])
        fields = {"data": {"source": "en", "target": "de"}, "files": {"file": ("a.json", text)}}
        url = Site(server.url).post("/translate_file", **fields).json()["translatedFileUrl"]
        server.process.terminate()
        eventually(lambda: health(server.address) != "SERVING")
        eventually(lambda: Site(server.url).get("/health").headers.get("Connection") == "close")
        assert Site(server.url).post("/translate_file", **fields).status_code > 400
        assert len(Site(server.url).get(url).json()) == 40
        assert server.process.wait(60) == 0
