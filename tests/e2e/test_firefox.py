"""Firefox's real models through a real server: detection, pivots, and all that text needs."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from support.probing import eventually
from support.processes import serve, wordferry
from wordferry_client import Client, ModelState, ServerError, WarningCode, slice_text

NEWS = "The government announced new measures against inflation on Tuesday."
NOTICIA = "O governo anunciou novas medidas contra a inflação na terça-feira."
RUSSIAN = "Правительство объявило во вторник о новых мерах против инфляции."


@pytest.fixture(scope="module")
def client(firefox, t5_small):
    with serve("firefox", t5_small, env=firefox) as server, Client(server.address) as client:
        client.address = server.address
        yield client


def test_a_student_translates_streams_scores_and_continues(client):
    result = client.translate(NEWS, to="pt")
    assert (result.text, result.model.name, result.warnings) == (NOTICIA, "firefox:en-pt", [])
    assert not result.HasField("source_confidence")
    pieces = [message.piece for message in client.translate_stream(NEWS, to="pt", verify=False)]
    assert ("".join(pieces), len(pieces) > 5) == (NOTICIA, True)
    whole = (
        client.translate(NEWS, to="pt", shortlist=False, beam=4, n_best=4).sentences[0].hypotheses
    )
    assert (whole[0].text, len(whole)) == (NOTICIA, 4)
    score = client.score(NEWS, NOTICIA, to="pt").log_probability
    assert score == pytest.approx(whole[0].log_probability, abs=1e-3)
    assert result.sentences[0].hypotheses[0].log_probability != whole[0].log_probability
    assert client.translate(NEWS, to="pt", prefix="Na terça-feira").text.startswith(
        "Na terça-feira"
    )
    assert (
        "providências"
        in client.translate(NEWS, to="pt", glossary={"measures": "providências"}).text
    )


def test_a_students_trained_head_aligns_and_places_tags(client):
    found = client.align("the red car", "o carro vermelho", to="pt", method="attention")
    assert [(link.source_index, link.target_index) for link in found.links] == [
        (0, 0),
        (1, 2),
        (2, 1),
    ]
    result = client.translate("She bought a <b>red</b> <i>car</i>.", to="pt", format="html")
    assert result.text == "Ela comprou um <i>carro</i> <b>vermelho</b>."


def test_each_item_is_detected_and_takes_its_own_way(client):
    german = "Die Regierung kündigte am Dienstag neue Maßnahmen an."
    english, portuguese, same, other, none = client.translate_batch(
        [NEWS, NOTICIA, german, RUSSIAN, "42"], to="de"
    )
    assert [r.source_language for r in (english, portuguese, same, none)] == ["en", "pt", "de", ""]
    assert min(r.source_confidence for r in (english, portuguese, same)) > 0.9
    assert (english.HasField("pivot"), portuguese.model.name) == (False, "google-t5/t5-small")
    assert (portuguese.pivot.language, portuguese.pivot.model.name) == ("en", "firefox:pt-en")
    assert "Inflation" in portuguese.text
    assert "inflation" in portuguese.sentences[0].pivot_text
    assert (same.text, same.model.name, none.text) == (german, "", "42")
    assert (other.reason, "seems to be in ru" in other.message) == ("UNKNOWN_LANGUAGE_PAIR", True)


def test_auto_detects_where_one_source_would_be_assumed(client):
    assert client.translate(NOTICIA, to="pt", source_language="auto").text == NOTICIA
    assert client.translate(NOTICIA, to="pt", source_language="pt-BR").text == NOTICIA
    unsure = client.translate("Die", to="de")
    assert unsure.model.name
    assert WarningCode.WARNING_CODE_LANGUAGE_UNSURE in [w.code for w in unsure.warnings]


def test_a_page_keeps_its_tags_placeholders_and_terms_across_a_pivot(client):
    page = (
        "<html><body><h1>Notícias da cidade</h1><p>Simões comprou um <b>carro</b> <i>vermelho</i> "
        "para {name} 🎉. Veja <a href='/a'>a nossa loja</a> em https://example.com/ç.</p>"
        "<p>O GOVERNO FECHOU A ESCOLA.</p></body></html>"
    )
    result = client.translate(page, to="de", format="html", glossary={"loja": "Boutique"})
    texts = {element.tag: element.text for element in ElementTree.fromstring(result.text).iter()}
    assert (result.source_language, texts["b"], texts["i"]) == ("pt", "Auto", "rotes")
    assert "Boutique" in texts["a"]
    assert "REGIERUNG" in texts["p"]
    assert [
        result.text.count(kept) for kept in ("Simões", "{name}", "🎉", "https://example.com/ç")
    ] == [1] * 4


def test_a_pivot_aligns_streams_and_continues(client):
    options = {"to": "de", "source_language": "pt"}
    result = client.translate(NOTICIA, align=True, n_best=3, **options)
    links = {
        (slice_text(NOTICIA, k.source_span), slice_text(result.text, k.target_span))
        for k in result.alignment.links
    }
    assert {("governo", "Regierung"), ("inflação", "Inflation"), ("novas", "neue")} <= links
    assert len({h.text for h in result.sentences[0].hypotheses}) > 1
    pieces = [
        message.piece
        for message in client.translate_stream(NOTICIA, beam=1, verify=False, **options)
    ]
    assert ("".join(pieces), len(pieces) > 3) == (
        client.translate(NOTICIA, beam=1, **options).text,
        True,
    )
    assert client.translate(NOTICIA, prefix="Am Dienstag", **options).text.startswith("Am Dienstag")
    with pytest.raises(ServerError, match="pt→de"):
        client.score(NOTICIA, result.text, **options)


def test_random_markup_keeps_every_tag_and_placeholder_across_a_pivot(client):
    generator, texts = random.Random(0), []
    for _ in range(12):
        words = NOTICIA.split()
        for number in range(3):
            at = generator.randrange(len(words))
            forms = [
                f'<g id="{number}">{words[at]}</g>',
                f"{words[at]} %{number + 1}$s",
                f'{words[at]}<x id="{number}"/>',
            ]
            words[at] = generator.choice(forms)
        texts.append(" ".join(words))
    for text, result in zip(
        texts, client.translate_batch(texts, to="fr", format="xml", beam=1), strict=True
    ):
        kept = [sorted(re.findall(r"<[^>]+>|%\d\$s", each)) for each in (text, result.text)]
        assert kept[0] == kept[1]
        assert all(
            "".join(g.itertext()).strip()
            for g in ElementTree.fromstring(f"<s>{result.text}</s>").iter("g")
        )


def test_detection_names_languages_and_prefers_those_on_offer(client):
    texts = {
        NOTICIA.upper(): "pt",
        RUSSIAN: "ru",
        "El gobierno anunció el martes nuevas medidas contra la inflación.": "es",
        "政府星期二宣布了應對通貨膨脹的新措施。": "zh-Hant",
        "政府星期二宣布了应对通货膨胀的新措施。": "zh-Hans",
        "政府は火曜日に新しい対策を発表した。": "ja",
        "Boa noite": "pt",
        "Obrigado {user} https://example.com/the/quick/brown/fox": "pt",
        "12:30 🎉": "",
    }
    assert [found.language for found in client.detect_batch(texts)] == [*texts.values()]
    page = f"<script>// {NEWS * 9}</script><p>{NOTICIA}</p>"
    assert client.detect(page, format="html").language == "pt"
    for server in ([], ["--server", client.address]):
        done = wordferry("detect", *server, stdin=f"\ufeff{NEWS}\r\n\r\n{RUSSIAN}\r\n")
        assert [line.split()[0] for line in done.stdout.splitlines()] == ["en", "und", "ru"]


def test_the_list_of_models_has_each_licence(client):
    listed = wordferry("models", "--server", client.address).stdout
    assert re.search(r"firefox:pt-en .* MPL-2.0 +pt → en", listed)
    [model] = [model for model in client.list_models() if model.name == "firefox:en-pt"]
    assert (model.default_beam_size, model.shortlist) == (1, True)


def test_ninety_models_stay_under_a_limit_and_no_call_fails(firefox, tmp_path):
    [bundle] = firefox["WORDFERRY_CACHE"].glob("firefox/en-pt.*int8*")
    (tmp_path / "list").write_text("".join(f"m{number} = {bundle}\n" for number in range(90)))
    names = [f"m{number}" for number in random.Random(0).choices(range(90), k=40)]
    flags = ["--model-list", tmp_path / "list", "--memory", "500MB"]
    with serve(*flags, env=firefox) as server, Client(server.address, retries=0) as client:
        with ThreadPoolExecutor(12) as callers:
            results = list(callers.map(lambda m: client.translate(NEWS, to="pt", model=m), names))
        assert [(r.text, r.model.name) for r in results] == [(NOTICIA, name) for name in names]
        process = psutil.Process(server.process.pid)
        status = Path(f"/proc/{process.pid}/status").read_text()
        assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 < 500e6
        loaded = [m.name for m in client.list_models() if m.state == ModelState.MODEL_STATE_LOADED]
        assert 3 < len(loaded) < 15
        threads = process.num_threads()
        for name in [*loaded, "m0", loaded[1], "m1", "m2"]:  # the first is now the longest unused
            client.translate(NEWS, to="pt", model=name)
        now = {m.name for m in client.list_models() if m.state == ModelState.MODEL_STATE_LOADED}
        assert {loaded[1], "m2"} <= now
        eventually(lambda: process.num_threads() <= threads + 3)


def test_a_students_inventions_and_units_are_repaired_across_a_pivot_too(client):
    options = {"source_language": "en", "to": "pt"}
    assert "vermelh" not in client.translate("The house is red.", verify=False, **options).text
    assert client.translate("The house is red.", **options).text == "A casa é vermelha."
    assert "100 jardas" in client.translate("The field is 100 yards long.", **options).text
    result = client.translate(
        "O banheiro estava sujo e a torre tem 300 pés.", source_language="pt", to="de"
    )
    assert ("schmutzig" in result.text, "300 Fuß" in result.text) == (True, True), result.text
