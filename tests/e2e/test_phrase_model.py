"""A phrase-based model behind the same RPCs, beside a neural one."""

import asyncio
import json
import math

import grpc
import pytest

from support.parallel import links_of
from support.phrases import UNSEEN, verb_final
from support.probing import eventually, metric
from support.processes import serve, wordferry
from wordferry_client import AlignmentMethod, AsyncClient, Client, ServerError, WarningCode

SOURCES, TARGETS = map(list, zip(*verb_final()[:UNSEEN], strict=True))
GERMAN = {"to": "de", "model": "phrase"}
LONG = "the red cat sees the old dog " * 30 + "."


@pytest.fixture(scope="module")
def server(phrase_bundle, bundle_of):
    with serve(
        phrase_bundle,
        bundle_of("t5").folder,
        "--device",
        "cpu",
        "--threads",
        1,
        "--metrics-port",
        0,
    ) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with Client(server.address) as client:
        yield client


def named(alignment):
    source, target = alignment.source_words, alignment.target_words
    return {(source[i].text, target[j].text) for i, j in links_of(alignment)}


def test_unseen_sentences_get_their_order_case_and_punctuation(client):
    results = client.translate_batch(SOURCES, **GERMAN)
    assert [result.text for result in results] == TARGETS
    codes = {warning.code for result in results for warning in result.warnings}
    assert codes <= {WarningCode.WARNING_CODE_TOO_SHORT}  # its words are shorter than German's


def test_a_document_streams_as_it_translates(client):
    text = "\n".join(SOURCES[:5])
    pieces = [message.piece for message in client.translate_stream(text, **GERMAN)]
    assert "".join(pieces) == "\n".join(TARGETS[:5])
    assert len(pieces) > 1


def test_phrases_explain_each_hypothesis(client, phrase_bundle):
    weights = json.loads((phrase_bundle / "manifest.json").read_text())["weights"]
    source = "The girl looks for the ice cream"
    hypotheses = client.translate(source, n_best=5, **GERMAN).sentences[0].hypotheses
    assert len({hypothesis.text for hypothesis in hypotheses}) == 5
    assert [h.score for h in hypotheses] == sorted((h.score for h in hypotheses), reverse=True)
    for hypothesis in hypotheses:
        phrases = hypothesis.phrases
        assert " ".join(phrase.target for phrase in phrases) == hypothesis.text
        assert (
            " ".join(p.source for p in sorted(phrases, key=lambda p: p.source_position)) == source
        )
        scores = [sum(weights[name] * p.features[name] for name in weights) for p in phrases]
        assert [phrase.score for phrase in phrases] == pytest.approx(scores)
        assert hypothesis.score == pytest.approx(sum(scores))
        channel = sum(p.features["reverse"] + p.features["language_model"] for p in phrases)
        assert -math.inf < hypothesis.log_probability == pytest.approx(channel)


def test_the_alignment_is_that_of_the_phrases(client):
    result = client.translate("The <b>cat</b> sees the {pet}.", format="html", align=True, **GERMAN)
    assert result.text == "Das <b>Katze</b> das {pet} sieht."
    assert named(result.alignment) >= {("cat", "Katze"), ("sees", "sieht"), ("pet", "pet")}
    assert ("cat", "sieht") not in named(result.alignment)
    assert [a.method for a in result.alignment.aligners] == [
        AlignmentMethod.ALIGNMENT_METHOD_PHRASE
    ]
    assert ("{pet}", "{pet}") in {
        (p.source, p.target) for p in result.sentences[0].hypotheses[0].phrases
    }


def test_any_other_pair_is_aligned_by_its_em_aligner(client):
    method = client.list_models()[0].alignment_method
    assert method == AlignmentMethod.ALIGNMENT_METHOD_STATISTICAL
    found = client.align("dog sees moon", "Hund Mond sieht", to="de", model="phrase")
    assert named(found) == {("dog", "Hund"), ("sees", "sieht"), ("moon", "Mond")}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("The Zoë sees the 猫 🎉 cat.", {}, ["Zoë", "猫", "🎉", "Katze"]),
        ("The cat a|b [7] ￭ \ufffd sees.", {}, ["a|b", "[7]", "￭", "\ufffd"]),
        ("The cat a|b ￭ \0 sees.", {"raw": True}, ["a|b", "￭", "\0"]),
        ("The %s sees the %d.", {}, ["%s", "%d"]),
        ("The cat sees the dog.", {"glossary": {"dog": "old tree"}}, ["Katze", "old tree"]),
        ("The cat sees the dog.", {"glossary": {"cat": "Hund"}}, ["Das Hund", "das Hund"]),
        ("THE CAT SEES THE DOG.", {}, ["DAS KATZE DAS HUND SIEHT."]),
        ("The cat " + "x" * 5000, {}, ["Katze", "x" * 5000]),
    ],
)
def test_nothing_is_lost(client, text, options, expected):
    result = client.translate(text, **options, **GERMAN)
    assert [part for part in expected if part not in result.text] == []
    assert result.text.find("%s") <= result.text.find("%d")
    assert not [w.message for w in result.warnings if "sure place" in w.message]


def test_a_tag_moves_with_its_word(client):
    result = client.translate("The cat <i>sees</i> the <b>old dog</b>.", format="html", **GERMAN)
    assert (result.text, result.warnings) == ("Das Katze das <b>alt Hund</b> <i>sieht</i>.", [])


def test_a_sentence_that_is_too_long_goes_in_clauses(client):
    assert client.translate("the cat, " * 300, **GERMAN).text.count("Katze") == 300
    with pytest.raises(ServerError, match="at most 256"):
        client.translate("the cat, " * 300, split=False, **GERMAN)


@pytest.mark.parametrize(
    ("option", "field"),
    [
        ({"length_penalty": 1.0}, "options.length_penalty"),
        ({"min_length": 2}, "options.min_length"),
        ({"max_length": 9}, "options.max_length"),
        ({"prefix": "Das"}, "target_prefix"),
    ],
)
def test_an_option_that_it_cannot_honour_is_refused_by_name(client, option, field):
    for call in (client.translate, lambda *a, **k: list(client.translate_stream(*a, **k))):
        with pytest.raises(ServerError, match=f"{field} cannot be honoured by phrase") as refused:
            call("The cat", **option, **GERMAN)
        assert refused.value.code == grpc.StatusCode.INVALID_ARGUMENT


def test_what_it_has_no_means_for_is_refused(client):
    with pytest.raises(ServerError, match="Score needs a neural model"):
        client.score("The cat", "Das Katze", **GERMAN)
    with pytest.raises(ServerError, match="phrase-based: it has no attention"):
        client.align("cat", "Katze", method="attention", **GERMAN)
    with pytest.raises(ServerError, match="in the same call"):
        client.align("cat", "Katze", method="phrase", **GERMAN)


@pytest.mark.parametrize("ending", ["cancelled", "late"])
def test_a_long_call_holds_up_no_other_and_stops_when_it_ends(server, ending):
    def done():
        return metric(server, "sentences_total", model="phrase")

    def waiting():
        return metric(server, "queue_sentences", model="phrase")

    async def scenario():
        async with AsyncClient(server.address) as client:
            options = {"beam": 16, "timeout": 3 if ending == "late" else None}
            call = asyncio.create_task(client.translate_batch([LONG] * 1000, **options, **GERMAN))
            if ending == "late":
                with pytest.raises(ServerError) as late:
                    await call
                assert late.value.code == grpc.StatusCode.DEADLINE_EXCEEDED
                return
            await asyncio.to_thread(eventually, waiting)
            assert (await client.translate(SOURCES[0], **GERMAN)).text == TARGETS[0]
            assert (await client.translate("Hello", to="de", model="t5", max_length=4)).sentences
            assert not call.done()
            call.cancel()

    before = done()
    asyncio.run(scenario())
    eventually(lambda: not waiting())
    assert done() - before < 1000


def test_json_shows_the_phrases(server):
    done = wordferry("translate", "--server", server.address, "--to", "de", "--json", "Zebra")
    [phrase] = json.loads(done.stdout)["sentences"][0]["hypotheses"][0]["phrases"]
    assert (phrase["source"], phrase["target"], phrase["features"]["copied"]) == (
        "Zebra",
        "Zebra",
        1,
    )
