"""Memories that a server stores, through every front, with keys, replicas and kill -9."""

import json
import threading
from contextlib import suppress

import deepl
import grpc
import pytest

from support.http import Site
from support.probing import eventually
from support.processes import serve, wordferry
from support.shop import MEMORY
from wordferry import Translator
from wordferry_client import Client, Origin, ServerError, TmFile

KEY, OTHER = "k-7f3a9c1e5b", "k-0d44e2b871"
ROUTE = {"source_language": "en", "to": "pt"}
EMPTY, VAZIA = MEMORY[0]
NEW, NOVO = "This voucher has been added to your basket.", "Este cupom foi adicionado à sua sacola."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    (folder / "keys").write_text(f"{KEY} shop\n{OTHER} other\n")
    return folder


@pytest.fixture(scope="module")
def server(firefox, folder):
    flags = ["--api-keys", folder / "keys", "--tms", folder / "tms", "--http-port", 0]
    with serve("firefox:en-pt", "--workers", 2, *flags, env=firefox) as running:
        yield running
        log = running.log.read_text()
    assert ("Traceback" in log, "sacola" in log) == (False, False)


@pytest.fixture
def client(server):
    with Client(server.address, api_key=KEY) as connected:
        connected.update_tm("shop", MEMORY, **ROUTE)
        yield connected
        for memory in connected.list_tms():
            connected.delete_tm(memory.id)


def said(client, text=EMPTY, name="shop"):
    """By each worker, since a batch is divided among them."""
    [only] = {each.text for each in client.translate_batch([text] * 64, tm_ids=[name], **ROUTE)}
    return only


def test_the_next_call_uses_each_change(client):
    assert (said(client), said(client, NEW)) == (VAZIA, NOVO)
    corrected = [(source, target.replace("cupom", "vale")) for source, target in MEMORY]
    memory = client.update_tm("shop", [*corrected[1:], (EMPTY, "Nada aqui.")], **ROUTE)
    assert memory.pair_count == len(MEMORY)
    assert (said(client), said(client, NEW)) == ("Nada aqui.", NOVO.replace("cupom", "vale"))
    assert client.update_tm("shop", remove=[EMPTY], **ROUTE).pair_count == len(MEMORY) - 1
    assert said(client) not in (VAZIA, "Nada aqui.")
    client.delete_tm("shop")
    with pytest.raises(ServerError) as gone:
        said(client)
    assert (gone.value.code, gone.value.reason) == (grpc.StatusCode.NOT_FOUND, "UNKNOWN_TM")


def test_a_repeated_write_changes_nothing_even_after_a_later_one(client, server):
    def write(target, **fields):
        pairs = [{"source": EMPTY, "target": target}]
        route = {"id": "shop", "sourceLanguage": "en", "targetLanguage": "pt"}
        with Site(server.url, KEY) as site:
            return site.answer("/v1/update-tm", add=pairs, **route, **fields)["tm"]

    before = client.export_tm("shop")
    assert (write(VAZIA)["pairCount"], client.export_tm("shop")) == (len(MEMORY), before)
    write("Primeiro.", writeId="1")
    write("Segundo.", writeId="2")
    write("Primeiro.", writeId="1")
    assert said(client) == "Segundo."


def test_a_write_that_fails_leaves_nothing(client):
    before = client.export_tm("shop")
    broken = TmFile(name="a.tsv", content=b"a\tb\nc\td\nno tab\n")
    for add, words in (([("a", "b"), broken], "a.tsv, line 3"), ([("a", "b"), ("c", " ")], "add")):
        with pytest.raises(ServerError, match=words):
            client.update_tm("shop", add, remove=[EMPTY], **ROUTE)
    with pytest.raises(ServerError, match="id is"):
        client.update_tm("../shop", MEMORY, **ROUTE)
    assert client.export_tm("shop") == before


def test_one_keys_memory_is_nothing_to_another(client, server):
    assert said(client, NEW) == NOVO
    with Client(server.address, api_key=OTHER) as other:
        assert other.list_tms() == []
        for attempt in (lambda: said(other), lambda: other.export_tm("shop")):
            with pytest.raises(ServerError, match="shop"):
                attempt()
        other.update_tm("shop", [("Volcanoes erupt.", "Bum.")], **ROUTE)
        assert said(other, NEW) == other.translate(NEW, **ROUTE).text != NOVO
        other.delete_tm("shop")
    assert said(client) == VAZIA


def test_an_export_has_all_of_a_memory(client):
    odd = [("<b>A</b> & {n}\r\nB", "<b>Á</b> \x01 {n}", "a key"), ("Order", "Pedir", "verb")]
    client.update_tm("shop", odd, **ROUTE)
    stored = client.update_tm("shop", {"Basket": "Korb"}, source_language="en", to="de")
    copy = client.update_tm("copy", TmFile(name="a.tmx", content=client.export_tm("shop")))
    assert (copy.directions, copy.pair_count) == (stored.directions, len(MEMORY) + 3)
    assert client.export_tm("copy") == client.export_tm("shop")


def test_an_operators_file_serves_every_key(client, folder):
    (folder / "tms/house.tsv").write_text(f"{EMPTY}\tVazio.\n")
    assert said(client, name="house") == "Vazio."


def test_deepls_client_uses_and_lists_memories(client, server):
    translator = deepl.DeepLClient(KEY, server_url=server.url)
    [listed] = translator.list_translation_memories()
    assert (listed.translation_memory_id, listed.segment_count) == ("shop", len(MEMORY))

    def texts(**options):
        route = {"source_lang": "EN", "target_lang": "PT-BR", "translation_memory": listed}
        return [each.text for each in translator.translate_text([EMPTY, NEW], **route, **options)]

    assert texts() == texts(translation_memory_threshold=50) == [VAZIA, NOVO]
    assert texts(translation_memory_threshold=100) == [VAZIA, client.translate(NEW, **ROUTE).text]
    with pytest.raises(deepl.DeepLException, match="gone"):
        translator.translate_text(NEW, target_lang="PT-BR", translation_memory="gone")


def test_libretranslates_calls_and_files_use_memories(client, server):
    fields = {"source": "en", "target": "pt", "translation_memory_id": "shop"}
    with Site(server.url, KEY) as site:
        answer = site.answer("/translate", q=[EMPTY, NEW], **fields)
        file = {"file": ("a.json", json.dumps([EMPTY, NEW]))}
        url = site.post("/translate_file", data=fields, files=file).json()["translatedFileUrl"]
        assert site.get(url).json() == answer["translatedText"] == [VAZIA, NOVO]
    assert [own["origin"] for [own] in answer["sentences"]] == ["MEMORY", "ADAPTED"]


def test_the_command_manages_memories(client, server, tmp_path):
    def run(*words):
        done = wordferry(*words, "--server", server.address, "--api-key", KEY, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    route = ["--from", "en", "--to", "pt"]
    (tmp_path / "a.tmx").write_text(run("tm", "export", "shop"))
    run("tm", "add", "mine", "-i", "a.tmx")
    run("tm", "add", "mine", "--source", "Pay", "--target", "Paga aí", *route)
    run("tm", "remove", "mine", "--source", EMPTY, *route)
    run("tm", "delete", "shop")
    assert run("tm", "list").splitlines()[1].split()[:2] == ["mine", str(len(MEMORY))]
    assert run("translate", "--tm-id", "mine", *route, "Pay") == "Paga aí\n"


def test_an_acknowledged_pair_survives_kill_9_and_a_replica_has_it_at_once(t5_small, tmp_path):
    route, acknowledged = {"source_language": "en", "to": "de"}, []

    def write(address):
        with Client(address, retries=0) as client, suppress(ServerError):
            while True:
                pair = f"Word{len(acknowledged)}x", f"Wort{len(acknowledged)}y"
                client.update_tm("m", [pair], **route)
                acknowledged.append(pair)

    with Translator(t5_small, device="cpu", tms=tmp_path) as replica:
        with serve(t5_small, "--device", "cpu", "--tms", tmp_path) as server:
            (writer := threading.Thread(target=write, args=[server.address])).start()
            for count in (5, 30):
                eventually(lambda: len(acknowledged) > count)  # noqa: B023
                source, target = acknowledged[-1]
                assert replica.translate(source, tm_ids=["m"], **route).text == target
            server.process.kill()
            writer.join()
        sources, targets = zip(*acknowledged, strict=True)
        results = replica.translate_batch(sources, tm_ids=["m"], **route)
    assert tuple(result.text for result in results) == targets
    assert {result.sentences[0].origin for result in results} == {Origin.ORIGIN_MEMORY}


def test_a_server_without_a_folder_says_how_to_get_one(t5_small):
    with Translator(t5_small, device="cpu") as translator:
        assert translator.list_tms() == []
        with pytest.raises(ServerError, match="--tms DIR"):
            translator.update_tm("shop", MEMORY, **ROUTE)
