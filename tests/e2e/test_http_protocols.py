"""Our JSON, LibreTranslate's and DeepL's, with their real clients, on a server that has keys."""

import json
import urllib.error
from base64 import b64decode, b64encode

import deepl
import pytest
from google.protobuf import json_format
from libretranslatepy import LibreTranslateAPI
from openapi_spec_validator import validate

from support.http import Site
from support.probing import eventually, metric
from support.processes import serve
from wordferry.serve.protocol.handlers import METHODS
from wordferry_client import Client, ServerError
from wordferry_client._paths import route

KEY, OTHER, SLOW, NEW = "k-7f3a9c1e5b", "k-0d44e2b871", "k-52c1e07a9d", "k-e83b6f1c40"
PETER, GERMAN = "Peter slept early.", "Peter schlief früh."
BANK = "The bank is closed."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http")
    (folder / "keys").write_text(f"{KEY} shop\n{OTHER} other\n{SLOW} slow 2/hour\n")
    (folder / "terms").mkdir()
    (folder / "terms/house.csv").write_text("en,de\nbank,Sparkasse\n")
    return folder


@pytest.fixture(scope="module")
def server(t5_small, folder):
    flags = ["--api-keys", folder / "keys", "--glossaries", folder / "terms", "--metrics-port", 0]
    with serve(t5_small, "--device", "cpu", "--http-port", 0, *flags) as running:
        yield running
        log = running.log.read_text()
    assert "Traceback" not in log
    assert KEY not in log


@pytest.fixture
def site(server):
    with Site(server.url, KEY) as session:
        yield session


@pytest.fixture
def translator(server):
    return deepl.Translator(KEY, server_url=server.url)


# Our own


def test_openapi_is_valid_and_has_every_call_and_field_of_the_protocol(site):
    validate(document := site.get("/v1/openapi.json").json())
    routes = {(verb.upper(), path) for path, verbs in document["paths"].items() for verb in verbs}
    assert routes == {route(method.name) for method in METHODS}
    todo = [t for m in METHODS for t in (m.input_type, m.output_type) if t.fields]
    while todo:
        schema = document["components"]["schemas"][(message := todo.pop()).name]
        assert set(schema["properties"]) == {field.json_name for field in message.fields}
        inner = (field.message_type for field in message.fields)
        todo += [each for each in inner if each and not each.GetOptions().map_entry]


def test_json_gives_what_grpc_gives(site, server):
    with Client(server.address, api_key=KEY) as client:
        expected = client.translate(f"<b>{PETER}</b>", to="de", format="html", align=True)
    fields = {"text": f"<b>{PETER}</b>", "format": "TEXT_FORMAT_HTML", "alignment": {}}
    answer = site.answer("/v1/translate", target_language="de", **fields)["translation"]
    assert json_format.ParseDict(answer, type(expected)()) == expected
    assert site.get("/v1/models").json()["models"][0]["name"] == expected.model.name


def test_curls_own_content_type_is_read_as_json(site):
    body = json.dumps({"text": PETER, "targetLanguage": "de"})
    kind = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (
        site.post("/v1/translate", data=body, headers=kind).json()["translation"]["text"] == GERMAN
    )


def test_a_stream_is_events_whose_pieces_join(site):
    response = site.post(
        "/v1/stream-translate", json={"text": f"{PETER} {BANK}", "targetLanguage": "de"}
    )
    assert response.headers["Content-Type"] == "text/event-stream"
    events = [json.loads(e.removeprefix(b"data: ")) for e in response.content.split(b"\n\n") if e]
    assert len(events) > 1
    assert "".join(e["piece"] for e in events) == events[-1]["translation"]["text"]


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/translate", '{"text": "Hi", "targetLanguage": "hi"}', 404, "UNKNOWN_LANGUAGE_PAIR"),
        ("/v1/stream-translate", '{"text": "Hi"}', 400, "target_language"),
        ("/v1/translate", '{"txet": "Hi"}', 400, "txet"),
        ("/v1/translate", '{"text": ', 400, "cannot be read"),
        ("/v1/translate", '{"text": "\\ud800"}', 400, "cannot be read"),
        ("/v1/translate", '{"a":' * 5000, 400, "cannot be read"),
        ("/v1/nothing", "", 404, "openapi.json"),
        ("/translate", "q=Hi&source=en", 400, "target is required"),
        ("/translate", "q=%FF&source=en&target=de", 400, "UTF-8"),
        ("/translate", "q=Hi&source=en&target=hi", 400, "hi"),
        ("/translate", '{"q": [1], "source": "en", "target": "de"}', 400, "list of strings"),
        ("/v2/translate", "text=Hi&target_lang=DE&formality=more", 400, "formality"),
        ("/v2/translate", "text=Hi&target_lang=DE&tag_handling=tex", 400, "xml, html"),
        ("/v2/translate", "text=<a>&target_lang=DE&tag_handling=xml", 400, "XML"),
        ("/v2/translate", "text=Hi&target_lang=DE&glossary_id=../keys", 404, "no glossary"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_gets_its_protocols_error(site, path, body, status, words):
    response = site.post(path, data=body)
    assert (response.status_code, words in response.text) == (status, True), response.text
    assert ("message" if path.startswith("/v2") else "error") in response.json()


def test_a_file_goes_in_base64(site):
    content = b64encode(json.dumps({"a": PETER}).encode()).decode()
    file = site.answer("/v1/translate-file", name="en.json", content=content, targetLanguage="de")
    assert json.loads(b64decode(file["file"]["content"])) == {"a": GERMAN}


# LibreTranslate


def test_libretranslatepy(server):
    client = LibreTranslateAPI(server.url, KEY)
    assert client.translate(PETER, "en", "de") == GERMAN
    assert client.detect("Das Haus ist wunderbar.")[0]["language"] == "de"
    assert {"code": "en", "name": "English", "targets": ["de", "fr", "ro"]} in client.languages()
    with pytest.raises(urllib.error.HTTPError, match="403"):
        LibreTranslateAPI(server.url, "wrong").translate(PETER, "en", "de")


def test_libretranslate_as_weblate_calls_it(server):
    fields = {"q": [PETER, ""], "source": "en", "target": "de", "api_key": KEY}
    assert Site(server.url).answer("/translate", **fields) == {"translatedText": [GERMAN, ""]}


def test_a_list_has_one_language_and_codes_have_no_case(site):
    answer = site.answer("/translate", q=[PETER, "Die", "Chat", BANK], source="AUTO", target="DE")
    assert [found["language"] for found in answer["detectedLanguage"]] == ["en"] * 4
    assert answer["translatedText"][0] == GERMAN


def test_auto_and_alternatives(site):
    answer = site.answer("/translate", q=BANK, source="auto", target="de", alternatives=2)
    assert answer["detectedLanguage"]["language"] == "en"
    assert 50 < answer["detectedLanguage"]["confidence"] <= 100
    assert len({answer["translatedText"], *answer["alternatives"]}) == 3


def test_settings_and_health_need_no_key(server):
    stranger = Site(server.url)
    assert stranger.get("/health").json() == {"status": "ok"}
    settings = stranger.get("/frontend/settings").json()
    assert settings["keyRequired"]
    assert ".docx" in settings["supportedFilesFormat"]


def test_an_uploaded_file_is_saved_by_a_browser_and_never_shown(site, server):
    upload = {"file": ('../a "b".html', f"<p>{PETER}</p>")}
    answer = site.post(
        "/translate_file", data={"source": "en", "target": "de"}, files=upload
    ).json()
    fetched = Site(server.url).get(url := answer["translatedFileUrl"])
    assert fetched.content.decode() == f"<p>{GERMAN}</p>"
    assert fetched.headers["Content-Disposition"].startswith('attachment; filename="a%20')
    assert fetched.headers["Content-Type"] == "application/octet-stream"
    assert site.get(url.replace("/download_file/", "/download_file/0")).status_code == 404


# DeepL


def test_deepl_text_languages_and_usage(translator):
    before = translator.get_usage().character.count
    first, second = translator.translate_text(
        [PETER, BANK], target_lang="DE", formality="prefer_less"
    )
    assert (first.text, first.detected_source_lang, first.billed_characters) == (GERMAN, "EN", 18)
    assert translator.get_usage().character.count - before == 18 + second.billed_characters
    assert [language.code for language in translator.get_source_languages()] == ["EN"]
    assert [language.code for language in translator.get_target_languages()] == ["DE", "FR", "RO"]
    assert len(translator.get_glossary_languages()) == 3


def test_deepl_as_weblate_calls_it(site):
    text = 'Hello, <x id="7">%(name)s is here</x>! The house is red.'
    fields = {"source_lang": "EN", "target_lang": "DE", "tag_handling": "xml", "ignore_tags": ["x"]}
    [answer] = site.answer("/v2/translate", text=[text], **fields)["translations"]
    assert answer["text"] == 'Hallo, <x id="7">%(name)s is here</x>! Das Haus ist rot.'


def test_deepls_rules_for_splitting(translator):
    def german(text, **options):
        return translator.translate_text(text, target_lang="DE", **options).text

    parts = "<a><p>The dog has </p><p>eaten the cake.</p></a>"
    joined = german(parts, tag_handling="xml", non_splitting_tags="p")
    assert joined != german(parts, tag_handling="xml", splitting_tags="p", outline_detection=False)
    assert "den Kuchen gegessen" in joined
    wrapped = "The dog has\neaten the cake."
    assert german(wrapped, split_sentences="nonewlines").split()[-1] == "gegessen."
    assert german(wrapped, split_sentences="1").split("\n") == [*map(german, wrapped.split("\n"))]


def test_a_glossary_is_a_file_that_every_front_of_its_owner_can_name(
    translator, site, server, folder
):
    made = translator.create_glossary("Mine", "EN", "DE", {"bank": "Filiale"})
    name = made.glossary_id
    assert (folder / f"terms/{name}.tsv").read_text().endswith("\nbank\tFiliale\n")
    assert translator.get_glossary_entries(made) == {"bank": "Filiale"}
    assert [each.name for each in translator.list_glossaries()] == ["Mine"]
    expected = "Die Filiale ist geschlossen."
    assert (
        translator.translate_text(BANK, source_lang="EN", target_lang="DE", glossary=made).text
        == expected
    )
    fields = {"q": BANK, "source": "en", "target": "de", "glossary_id": name}
    assert site.answer("/translate", **fields)["translatedText"] == expected
    with Client(server.address, api_key=KEY) as client:
        assert client.translate(BANK, to="de", glossary_ids=[name]).text == expected
        assert "Sparkasse" in client.translate(BANK, to="de", glossary_ids=["house", name]).text
        with pytest.raises(ServerError, match="en→de"):
            client.translate(BANK, to="fr", glossary_ids=[name])
    stranger = deepl.Translator(OTHER, server_url=server.url)
    assert stranger.list_glossaries() == []
    with pytest.raises(deepl.GlossaryNotFoundException):
        stranger.delete_glossary(name)
    translator.delete_glossary(made)
    with pytest.raises(deepl.GlossaryNotFoundException):
        translator.get_glossary(name)


def test_deepls_glossaries_of_version_3(server):
    def bank(to):
        return client.translate_text(BANK, source_lang="EN", target_lang=to, glossary=made).text

    client = deepl.DeepLClient(KEY, server_url=server.url)
    terms = deepl.api_data.MultilingualGlossaryDictionaryEntries
    made = client.create_multilingual_glossary(
        "Both", [terms("en", "de", {"bank": "Filiale"}), terms("en", "fr", {"bank": "succursale"})]
    )
    assert ("Filiale" in bank("DE"), "succursale" in bank("FR")) == (True, True)
    client.update_multilingual_glossary_name(made, "Ours")
    client.update_multilingual_glossary_dictionary(made, terms("en", "de", {"car": "Wagen"}))
    [german] = client.get_multilingual_glossary_entries(made, "en", "de").dictionaries
    assert german.entries == "bank\tFiliale\ncar\tWagen"
    client.replace_multilingual_glossary_dictionary(made, terms("en", "de", {"bank": "Kasse"}))
    client.delete_multilingual_glossary_dictionary(made, source_lang="en", target_lang="fr")
    [listed] = client.list_multilingual_glossaries()
    assert (listed.name, [d.entry_count for d in listed.dictionaries]) == ("Ours", [1])
    assert "Kasse" in bank("DE")
    assert deepl.DeepLClient(OTHER, server_url=server.url).list_multilingual_glossaries() == []
    client.delete_multilingual_glossary(made)


def test_version_3_as_weblate_calls_it(site):
    def usable(resource, role):
        listed = site.get("/v3/languages", params={"resource": resource}).json()
        return [each["lang"] for each in listed if each[f"usable_as_{role}"]]

    assert usable("translate_text", "source") == usable("glossary", "source") == ["en"]
    assert usable("translate_text", "target") == ["de", "fr", "ro"]
    assert usable("write", "target") == []
    terms = {"source_lang": "en", "target_lang": "de", "entries_format": "tsv"}
    made = site.answer("/v3/glossaries", name="a", dictionaries=[terms | {"entries": "bank\tBau"}])
    path = f"/v3/glossaries/{made['glossary_id']}"
    assert site.put(f"{path}/dictionaries", json=terms | {"entries": "bank\tFiliale"}).ok
    assert site.patch(path, json={"name": "b"}).ok
    assert [each["name"] for each in site.get("/v3/glossaries").json()["glossaries"]] == ["b"]
    fields = {"source_lang": "EN", "target_lang": "DE", "glossary_id": made["glossary_id"]}
    assert (
        "Filiale" in site.answer("/v2/translate", text=[BANK], **fields)["translations"][0]["text"]
    )
    assert site.delete(path).status_code == 204


def test_a_csv_glossary_keeps_the_rows_of_its_languages(translator):
    rows = '"bank, old",Altbank,en,de\nbank,banque,en,fr\n'
    made = translator.create_glossary_from_csv("Rows", "EN", "DE", rows)
    assert translator.get_glossary_entries(made) == {"bank, old": "Altbank"}
    translator.delete_glossary(made)


def test_deepl_documents(translator, site):
    def finished(name, text):
        handle = translator.translate_document_upload(text, target_lang="DE", filename=name)
        eventually(
            lambda: translator.translate_document_get_status(handle).status.value != "translating"
        )
        return handle

    handle = finished("a.md", f"# {PETER}\n")
    assert (
        site.post(f"/v2/document/{handle.document_id}", data={"document_key": "0"}).status_code
        == 404
    )
    assert translator.translate_document_download(handle).content.decode() == f"# {GERMAN}\n"
    broken = translator.translate_document_get_status(finished("a.json", '{\n"a": }'))
    assert "a.json, line 2" in broken.error_message


# Keys


def test_no_front_answers_without_a_key(server):
    for path, status in (("/v1/translate", 401), ("/translate", 403), ("/v2/translate", 403)):
        assert Site(server.url).post(path).status_code == status
        assert Site(server.url, KEY + "0").post(path).status_code == status
    with Client(server.address) as client, pytest.raises(ServerError) as failure:
        client.list_models()
    assert failure.value.code.name == "UNAUTHENTICATED"


def test_a_keys_rate_is_shared_by_the_fronts_and_counted(server):
    slow, fields = Site(server.url, SLOW), {"q": PETER, "source": "en", "target": "de"}
    slow.answer("/translate", **fields)
    with Client(server.address, api_key=SLOW, retries=0) as client:
        client.translate(PETER, to="de")
        with pytest.raises(ServerError) as failure:
            client.translate(PETER, to="de")
    assert failure.value.reason == "RATE_LIMITED"
    refused = slow.post("/translate", json=fields)
    assert (refused.status_code, int(refused.headers["Retry-After"]) > 1000) == (429, True)
    assert metric(server, "key_characters_total", key="slow") == 2 * len(PETER)


def test_keys_follow_their_file(server, folder):
    before, newcomer = (folder / "keys").read_text(), Site(server.url, NEW)
    (folder / "keys").write_text(before + f"{NEW}\n")
    eventually(lambda: newcomer.get("/v1/models").ok)
    (folder / "keys").write_text(before)
    eventually(lambda: newcomer.get("/v1/models").status_code == 401)
