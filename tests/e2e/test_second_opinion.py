"""The real t5-small translates, and a stand-in for a language model gives second opinions."""

import json
import re

import pytest

from support.http import Site
from support.llm_server import HANG, completion, nobody, standing_in, status
from support.processes import serve, wordferry
from support.results import codes
from wordferry import Translator
from wordferry_client import Client, ServerError, slice_text

T5, LLM = "google-t5/t5-small", "llm:big"
ROUTE = {"source_language": "en", "to": "de"}
HOUSE, HAUS = "The house is red.", "Das Haus ist rot."
RUDE = "The staff was rude and the room was filthy."  # which t5-small is unsure of, and reverses
UNHOEFLICH = "Das Personal war unhöflich und das Zimmer war dreckig."
METRO, BAHN = (
    "Great location, close to the metro.",
    "Tolle Lage, nahe der U-Bahn.",
)  # it is withheld
KEYS = {"one": "k-1b7f3c90ae52", "two": "k-8d24e6f1b0c7"}


@pytest.fixture(scope="module")
def server():
    with standing_in() as own:
        yield own


@pytest.fixture
def llm(server):
    server.wait_for(lambda: not server.in_flight)
    server.reset()
    server.knows(RUDE, UNHOEFLICH)
    server.knows(METRO, BAHN)
    return server


@pytest.fixture(scope="module")
def running(server, t5_small):
    flags = ["--escalate", LLM, "--llm-url", server.url, "--escalate-share", 1, "--http-port", 0]
    with serve(t5_small, *flags, "--device", "cpu") as own:
        yield own


@pytest.fixture(scope="module")
def client(running):
    with Client(running.address, retries=0) as own:
        yield own


def test_only_what_is_withheld_or_unsure_goes_on_and_each_sentence_names_its_model(client, llm):
    text = f"{RUDE} {HOUSE}\n{METRO}"
    result = client.translate(text, **ROUTE, align=True)
    assert (result.text, result.model.name) == (f"{UNHOEFLICH} {HAUS}\n{BAHN}", T5)
    assert [sentence.model for sentence in result.sentences] == [LLM, T5, LLM]
    assert slice_text(result.text, result.sentences[2].target_span) == BAHN
    rude, house, metro = (sentence.second_opinion for sentence in result.sentences)
    assert " höflich" in rude.first_text
    assert (house.model, metro.first_text, metro.sureness) == ("", METRO, -3)
    assert not result.warnings
    assert result.alignment.links
    assert HOUSE not in llm.texts
    assert HOUSE in llm.prompts[llm.texts.index(METRO)]
    assert "".join(each.piece for each in client.translate_stream(text, **ROUTE)) == result.text


def test_a_caller_can_decline_it_and_cannot_call_it(client, llm):
    for options in ({"second_opinion": False}, {"verify": False}, {"raw": True}, {"prefix": "Das"}):
        assert [each.model for each in client.translate(RUDE, **ROUTE, **options).sentences] == [T5]
    assert client.translate(RUDE, **ROUTE, tm=[(RUDE, "Schlimm.")]).text == "Schlimm."
    for options in ({"model": LLM}, {"formality": "more"}):
        with pytest.raises(ServerError):
            client.translate(RUDE, **ROUTE, **options)
    assert [model.name for model in client.list_models()] == [T5]
    assert not llm.requests


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (lambda: f"Gerne! Hier ist die Übersetzung:\n{BAHN}", "remarks"),
        (lambda: completion(BAHN, "length"), "cut off"),
        (lambda: "", "wrote nothing"),
        (lambda: "Tolle Lage (sehr), nahe der U-Bahn.", "bracket"),
        (lambda: status(500), "HTTP 500"),
        (lambda: status(400), "refused"),
        (lambda: status(401), "HTTP 401"),
    ],
)
def test_a_failed_one_leaves_the_first_translation_and_its_warning(client, llm, answer, problem):
    first = client.translate(METRO, **ROUTE, second_opinion=False)
    llm.always = lambda body: METRO if "into English" in str(body) else answer()
    result = client.translate(METRO, **ROUTE)
    assert (result.text, result.warnings, codes(result)) == (METRO, first.warnings, {"WITHHELD"})
    assert result.sentences[0].model == T5
    assert problem in result.sentences[0].second_opinion.problem


def test_a_slow_one_gives_way_before_the_deadline(client, llm):
    llm.always = HANG
    house, metro = client.translate_batch([HOUSE, METRO], **ROUTE, timeout=5)
    assert (house.text, metro.text, codes(metro)) == (HAUS, METRO, {"WITHHELD"})
    assert "deadline" in metro.sentences[0].second_opinion.problem
    llm.wait_for(lambda: llm.abandoned == 1)


def test_a_server_that_is_down_or_hung_fails_no_call(llm, t5_small):
    llm.always = HANG
    with nobody() as gone:
        for url in (gone, llm.url):
            settings = {"escalate": LLM, "llm_url": url, "llm_timeout": 0.5, "device": "cpu"}
            with Translator(t5_small, **settings) as translator:
                results = [translator.translate(METRO, **ROUTE) for _ in range(3)]
            assert [(each.text, codes(each)) for each in results] == [(METRO, {"WITHHELD"})] * 3
    assert len(llm.requests) == 1  # after a hang, it is left alone for a while


def test_tags_terms_and_the_memory_go_with_it(client, llm):
    llm.knows(METRO, "Tolle Lage, nahe der Stadtbahn.")
    result = client.translate(
        "Great <b>location</b>, close to the metro.",
        **ROUTE,
        format="html",
        glossary={"metro": "Stadtbahn"},
        tm=[("Great view, close to the sea.", "Tolle Aussicht, nahe am Meer.")],
    )
    assert (result.text, codes(result)) == ("Tolle <b>Lage</b>, nahe der Stadtbahn.", set())
    assert all(told in llm.prompts[0] for told in ("Stadtbahn", "nahe am Meer"))


def test_a_file_and_the_other_protocols_name_each_sentences_model(running, client, llm):
    made = client.translate_file(
        json.dumps({"a": HOUSE, "b": METRO}).encode(), name="a.json", **ROUTE
    )
    assert json.loads(made.content) == {"a": HAUS, "b": BAHN}
    assert [(each.key, each.model) for each in made.sentences] == [("a", T5), ("b", LLM)]
    site, text = Site(running.url), f"{HOUSE} {METRO}"
    [deepl] = site.answer("/v2/translate", text=[text], target_lang="DE")["translations"]
    libre = site.answer("/translate", q=text, source="en", target="de")
    for sentences in (deepl["sentences"], libre["sentences"]):
        assert [each["model"] for each in sentences] == [T5, LLM]


@pytest.mark.parametrize("workers", [1, 2])
def test_each_key_has_its_share_whichever_worker_answers(llm, t5_small, tmp_path, workers):
    (keys := tmp_path / "keys").write_text("".join(f"{key} {name}\n" for name, key in KEYS.items()))
    flags = ["--escalate", LLM, "--llm-url", llm.url, "--escalate-share", 0.05, "--api-keys", keys]

    def sent(results):
        return sum(sentence.model == LLM for result in results for sentence in result.sentences)

    with (
        serve(t5_small, *flags, "--workers", workers, "--device", "cpu") as running,
        Client(running.address, api_key=KEYS["one"]) as one,
        Client(running.address, api_key=KEYS["two"]) as two,
    ):
        assert sent(one.translate_batch([METRO] * 30, **ROUTE)) == 5
        assert sent([one.translate(METRO, **ROUTE)]) == 0
        # A long text is spread over the workers, and what was withheld goes first.
        long = two.translate(f"{RUDE} " * 10 + f"{METRO} " * 5, **ROUTE)
        assert [each.model for each in long.sentences] == [T5] * 10 + [LLM] * 5


def test_evaluate_shows_quality_against_the_share_sent_on(llm, t5_small, tmp_path):
    pairs = [(HOUSE, HAUS), (f"{RUDE} {METRO}", f"{UNHOEFLICH} {BAHN}"), (HOUSE, HAUS)]
    (path := tmp_path / "test.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs))
    flags = ["evaluate", "-i", path, "--from", "en", "--to", "de", "--model", t5_small, "--json"]
    alone = json.loads(wordferry(*flags).stdout)
    flags += ["--escalate", LLM, "--llm-url", llm.url]
    points = json.loads(wordferry(*flags).stdout)["escalation"]
    assert [(point["share"], point["replaced"]) for point in points] == [
        (0, 0),
        (0.25, 1),
        (0.5, 2),
    ]
    assert alone["chrf"] == points[0]["chrf"] < points[1]["chrf"] < points[2]["chrf"] == 100
    flags.remove("--json")
    assert re.search(r"50\.0% \(2\) +2 +100\.00 +100\.00 +0\.6\d", wordferry(*flags).stdout)
