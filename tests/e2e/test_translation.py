"""The real t5-small in int8, through a real server and the Python clients."""

import asyncio

import pytest

from support.processes import serve
from wordferry_client import AsyncClient, Client, FinishReason, ServerError, WarningCode, slice_text

SENTENCE = "The city council voted on Tuesday to build a new bridge over the river."


@pytest.fixture(scope="module")
def address(user_cache):
    with serve(env=user_cache) as server:
        yield server.address


@pytest.fixture(scope="module")
def client(address):
    with Client(address) as client:
        yield client


@pytest.mark.parametrize(
    ("to", "expected"),
    [
        ("de", "Das Haus ist wunderbar."),
        ("fr", "La maison est merveilleuse."),
        ("ro", "Casa este minunată."),
    ],
)
def test_each_language_is_translated(client, to, expected):
    assert client.translate("The house is wonderful.", to=to).text == expected


def test_a_result_describes_itself(client):
    text = "  Peter slept early.\n"
    result = client.translate(text, to="de-CH")
    [model], [sentence] = client.list_models(), result.sentences
    assert slice_text(text, sentence.source_span) == "Peter slept early."
    assert slice_text(result.text, sentence.target_span) == "Peter schlief früh."
    assert (result.source_language, result.target_language) == ("en", "de")
    assert (result.model.name, result.model.digest) == ("google-t5/t5-small", model.digest)
    assert (result.finish_reason, len(result.warnings)) == (FinishReason.FINISH_REASON_COMPLETE, 0)
    assert result.source_token_count == 11
    assert result.target_token_count == len(client.score(text, result.text, to="de").tokens)
    assert (model.precision, model.license, model.default_beam_size) == ("int8", "apache-2.0", 4)


def test_n_best_is_ranked_by_the_documented_score(client):
    result = client.translate(SENTENCE, to="de", beam=5, n_best=3, length_penalty=0.6)
    hypotheses = result.sentences[0].hypotheses
    assert len({hypothesis.text for hypothesis in hypotheses}) == 3
    assert (
        hypotheses[0].text == client.translate(SENTENCE, to="de", beam=5, length_penalty=0.6).text
    )
    assert hypotheses[0].score > hypotheses[1].score > hypotheses[2].score
    for h in hypotheses:
        assert h.score == pytest.approx(h.log_probability / h.token_count**0.6)


def test_score_agrees_with_the_search_and_prefers_the_right_translation(client):
    [best] = client.translate(SENTENCE, to="de", beam=1).sentences[0].hypotheses
    right, wrong = client.score_batch([(SENTENCE, best.text), (SENTENCE, "Ich mag Käse.")], to="de")
    assert right.log_probability == pytest.approx(best.log_probability, abs=1e-9)
    assert wrong.log_probability < right.log_probability - 10
    assert "".join(slice_text(best.text, token.target_span) for token in right.tokens) == best.text
    assert right.tokens[-1].token == "</s>"


def test_a_prefix_steers_the_translation(client):
    assert not client.translate(SENTENCE, to="de").text.startswith("Eine neue Brücke")
    steered = client.translate(SENTENCE, to="de", prefix="Eine neue Brücke")
    assert steered.text.startswith("Eine neue Brücke")
    assert "Fluss" in steered.text


def test_a_prefix_comes_back_as_it_was_typed(client):
    request = {"to": "de", "beam": 1, "prefix": " Nun…  der\u00a0Rat "}
    text = client.translate(SENTENCE, **request).text
    assert text.startswith("Nun…  der\u00a0Rat")
    assert "".join(m.piece for m in client.translate_stream(SENTENCE, **request)) == text


def test_a_translation_cut_by_the_length_limit_says_so(client):
    result = client.translate(SENTENCE, to="de", max_length=4)
    assert (result.target_token_count, result.finish_reason) == (
        4,
        FinishReason.FINISH_REASON_LENGTH_LIMIT,
    )
    assert result.warnings[0].code == WarningCode.WARNING_CODE_LENGTH_LIMIT
    assert client.translate("Yes.", to="de", min_length=12).target_token_count > 12


def test_raw_mode_names_the_characters_that_the_model_cannot_read_or_write(client):
    text = "🎉 We met \x1b Núñez 10⁶ times in a caf\ufffd of 5 m²."
    unread = [
        w
        for w in client.translate(text, to="de", raw=True).warnings
        if w.code == WarningCode.WARNING_CODE_UNKNOWN_INPUT
    ]
    assert "".join(slice_text(text, warning.source_span) for warning in unread) == "🎉\x1búñ⁶\ufffd"
    [unwritten] = client.translate("Open the window.", to="de", raw=True).warnings
    assert unwritten.code == WarningCode.WARNING_CODE_UNKNOWN_OUTPUT
    [unscored] = client.score("Apples", "Äpfel", to="de").warnings
    assert "'Ä'" in unscored.message
    with pytest.raises(ServerError, match="target_prefix has 'Ö'"):
        client.translate("Open the window.", to="de", prefix="Öffnen", raw=True)


@pytest.mark.parametrize("text", ["", " \t\r\n", "\u200b"])
def test_blank_text_comes_back_unchanged(client, text):
    assert client.translate(text, to="de").text == text
    assert [message.piece for message in client.translate_stream(text, to="de")] == [text]


@pytest.mark.parametrize("beam", [1, 4])
def test_an_unverified_stream_sends_whole_words_that_join_to_the_unary_result(client, beam):
    messages = list(client.translate_stream(SENTENCE, to="de", beam=beam, verify=False))
    unary = client.translate(SENTENCE, to="de", beam=beam)
    assert len(messages) > (10 if beam == 1 else 1)  # beams agree on less
    assert "".join(message.piece for message in messages) == unary.text
    assert all(message.piece.startswith(" ") for message in messages[1:-1])
    assert [message.HasField("translation") for message in messages[:-1]].count(True) == 0
    assert messages[-1].translation == unary


def test_one_bad_item_does_not_fail_its_batch(client):
    first, long, blank, last = client.translate_batch(
        ["Thank you.", "word " * 600, "", SENTENCE], to="de", split=False
    )
    assert (first, last) == tuple(
        client.translate(text, to="de") for text in ("Thank you.", SENTENCE)
    )
    assert blank.text == ""
    assert long.reason == "INPUT_TOO_LONG"
    assert "606 tokens" in long.message
    assert "at most 512" in long.message


def test_the_asyncio_client_gives_the_same_results(client, address):
    async def calls():
        async with AsyncClient(address) as other:
            with pytest.raises(ServerError) as failure:
                await other.translate(SENTENCE, to="hi")
            assert failure.value.reason == "UNKNOWN_LANGUAGE_PAIR"
            with pytest.raises(ServerError, match="n_best"):
                await anext(other.translate_stream(SENTENCE, to="de", n_best=2))
            unary = await asyncio.gather(
                other.translate(SENTENCE, to="de", beam=2),
                other.translate_batch(["Yes.", "No."], to="fr"),
                other.score("Yes.", "Ja.", to="de"),
                other.list_models(),
            )
            return [
                *unary,
                [message async for message in other.translate_stream(SENTENCE, to="ro")],
            ]

    assert asyncio.run(calls()) == [
        client.translate(SENTENCE, to="de", beam=2),
        client.translate_batch(["Yes.", "No."], to="fr"),
        client.score("Yes.", "Ja.", to="de"),
        client.list_models(),
        list(client.translate_stream(SENTENCE, to="ro")),
    ]


def test_the_client_catches_slips_before_it_calls(client):
    with pytest.raises(TypeError, match="Unknown option 'beams'"):
        client.translate("Yes.", to="de", beams=2)
    with pytest.raises(TypeError, match="lists of strings"):
        client.translate_batch("Yes.", to="de")
    with pytest.raises(ValueError, match="2 texts and 1 prefixes"):
        client.translate_batch(["Yes.", "No."], to="de", prefixes=["Ja"])
