"""The Align RPC on a real server, with the real t5-small and multilingual BERT."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from grpc import StatusCode
from hypothesis import given, settings
from hypothesis import strategies as st

from support.checkpoints import edit_json
from support.parallel import links_of, toy_corpus
from support.probing import eventually, metric
from support.processes import serve, wordferry
from wordferry.base.unicode import normalized
from wordferry.v1 import alignment_pb2, alignment_pb2_grpc
from wordferry_client import (
    AlignmentMethod,
    AsyncClient,
    Client,
    Segment,
    ServerError,
    WarningCode,
    slice_text,
)

T5, BERT = "google-t5/t5-small", "sentence-transformers/LaBSE"
ENGLISH, FRENCH = "The red house is very small.", "La maison rouge est très petite."
LINKS = {(0, 0), (1, 2), (2, 1), (3, 3), (4, 4), (5, 5), (6, 6)}
LANGUAGES = {
    "attention": {"source_language": "en", "to": "fr"},
    "embedding": {},
    "statistical": {"source_language": "en", "to": "eo"},
}


@pytest.fixture(scope="module")
def address(t5_small, labse, toy_aligner):
    with serve(t5_small, labse, toy_aligner, "--device", "cpu") as server:
        yield server.address


@pytest.fixture(scope="module")
def client(address):
    with Client(address) as client:
        yield client


def used(alignment):
    return [aligner.model.name for aligner in alignment.aligners]


@pytest.mark.parametrize("method", ["attention", "embedding", "combined"])
def test_a_pair_is_aligned_in_either_direction(client, method):
    forward = client.align(ENGLISH, FRENCH, source_language="en", to="fr-CA", method=method)
    reverse = client.align(FRENCH, ENGLISH, source_language="fr", to="en", method=method)
    assert links_of(forward) == LINKS == {(j, i) for i, j in links_of(reverse)}
    assert not forward.warnings


def test_a_trained_aligner_takes_new_pairs_in_either_direction(client):
    pairs = toy_corpus(20, seed=1)
    forward = client.align_batch([(a, b) for a, b, _ in pairs], to="eo", method="statistical")
    swapped = [(b, a) for a, b, _ in pairs]
    reverse = client.align_batch(swapped, source_language="eo", to="en", method="statistical")
    assert [links_of(one) for one in forward] == [links for _, _, links in pairs]
    assert [{(j, i) for i, j in links_of(one)} for one in reverse] == [p[2] for p in pairs]


def test_offsets_count_code_points_in_the_callers_text(client):
    english, hindi = "🎉  Peter reads a book.", "🎉 पीटर किताब पढ़ता है।"
    result = client.align(english, hindi)
    found = {
        (slice_text(english, link.source_span), slice_text(hindi, link.target_span))
        for link in result.links
    }
    assert {("Peter", "पीटर"), ("book", "किताब"), (".", "।")} <= found
    assert [(word.text, word.span.start) for word in result.source_words[:2]] == [
        ("🎉", 0),
        ("Peter", 3),
    ]
    warnings = client.align("𓀀 Peter", "𓀀 पीटर").warnings
    assert [w.code for w in warnings] == [WarningCode.WARNING_CODE_UNKNOWN_INPUT] * 2
    assert [w.HasField("target_span") for w in warnings] == [False, True]


def test_the_callers_own_words_are_the_ones_linked(client):
    source = Segment(text="I love  New York!", words=["I", "love", "New York"])
    result = client.align(source, ["Ich", "liebe", "New York"], source_language="en", to="de")
    assert links_of(result) == {(0, 0), (1, 1), (2, 2)}
    assert (result.links[2].source_span.start, result.links[2].target_span.start) == (8, 10)


def test_combined_is_the_mean_of_the_methods_that_take_the_languages(client):
    options = {"source_language": "en", "to": "fr", "soft_matrix": True}
    both, *each = (
        client.align(ENGLISH, FRENCH, method=method, **options)
        for method in (None, "attention", "embedding")
    )
    assert used(both) == [T5, BERT]
    assert both.soft_matrix == pytest.approx(
        np.mean([one.soft_matrix for one in each], 0), abs=1e-6
    )
    matrix = np.reshape(both.soft_matrix, (7, 7))
    assert [link.confidence for link in both.links] == matrix[matrix > 0.55].tolist()
    assert used(client.align("a", "b", source_language="en", to="eo")) == [BERT, "toy"]
    assert used(client.align("a", "b", source_language="en", to="hi")) == [BERT]
    assert used(client.align("a", "b")) == [BERT]
    assert used(client.align("a", "b", model="toy")) == ["toy"]
    assert not client.align("a", "b").soft_matrix


def test_an_aligner_without_languages_is_used_only_when_asked_for(t5_small, toy_aligner, tmp_path):
    untagged = shutil.copytree(toy_aligner, tmp_path / "untagged")
    edit_json(untagged / "manifest.json", name="untagged", languages=None)
    with serve(untagged, toy_aligner, t5_small) as server, Client(server.address) as client:
        assert used(client.align("a", "b", to="de")) == [T5]
        assert used(client.align("a", "b", to="eo")) == ["toy"]
        assert used(client.align("a", "b", to="de", method="statistical")) == ["untagged"]
        assert used(client.align("a", "b", to="de", model=[T5, "untagged"])) == [T5, "untagged"]


def test_the_options_choose_the_links(client):
    def links(**options):
        return links_of(client.align("I do not know", "Je ne sais pas", **options))

    forward, reverse = links(symmetrization="forward"), links(symmetrization="reverse")
    assert forward != reverse
    assert links(symmetrization="intersection") == forward & reverse
    assert links(symmetrization="union") == forward | reverse
    assert links(threshold=1) == set()
    assert len(links(threshold=0)) == 16


def test_translate_returns_the_links_that_align_gives_for_its_output(client):
    plain = client.translate(ENGLISH, to="fr")
    assert not plain.HasField("alignment")
    for options in ({}, {"method": "attention", "soft_matrix": True}):
        expected = client.align(ENGLISH, plain.text, to="fr", **options)
        blank, failed, batched = client.translate_batch(
            [" ", "word " * 600, ENGLISH], to="fr", align=options, split=False
        )
        *_, last = client.translate_stream(ENGLISH, to="fr", align=options)
        unary = client.translate(ENGLISH, to="fr", align=options or True)
        assert unary == batched == last.translation
        assert (unary.alignment, unary.sentences) == (expected, plain.sentences)
        assert links_of(expected) == LINKS
        assert (list(blank.alignment.links), failed.reason) == ([], "INPUT_TOO_LONG")


def test_a_translation_outlives_an_alignment_that_fails(client):
    text = f"{ENGLISH} See https://a.example/{'a-' * 5000} now."
    plain, aligned = (client.translate(text, to="fr", align=align) for align in (False, True))
    [warning] = aligned.warnings
    assert (aligned.text, warning.code) == (plain.text, WarningCode.WARNING_CODE_ALIGNMENT_FAILED)
    assert warning.source_span == aligned.sentences[1].source_span
    assert links_of(aligned.alignment) == LINKS


@pytest.mark.parametrize("method", ["attention", "embedding"])
def test_a_long_pair_is_windowed_and_not_cut(client, method):
    numbers = range(100, 190)
    english = " ".join(f"The room {number} is very small ." for number in numbers).split()
    french = " ".join(f"La chambre {number} est très petite ." for number in numbers).split()
    result = client.align(english, french, method=method, **LANGUAGES[method])
    assert [warning.code for warning in result.warnings] == [WarningCode.WARNING_CODE_WINDOWED]
    assert {(i, i) for i in range(2, len(english), 7)} <= links_of(result)


@pytest.mark.parametrize("method", LANGUAGES)
def test_a_bad_pair_fails_alone_and_an_empty_side_has_no_links(client, method):
    pairs = [
        ("", "a"),
        (["a", ""], "b"),
        ("a " * 5000, "b"),
        (["\u200b"], "b " * 99),
        ("Paris", "Paris"),
    ]
    empty, bad, long, _, good = client.align_batch(pairs, method=method, **LANGUAGES[method])
    assert (list(empty.links), len(empty.target_words)) == ([], 1)
    assert (bad.code, bad.reason) == (StatusCode.INVALID_ARGUMENT, "INVALID_FIELD")
    assert long.reason == "INPUT_TOO_LONG"
    assert links_of(good) == {(0, 0)}


@pytest.mark.parametrize("method", LANGUAGES)
def test_combining_marks_read_like_composed_letters(client, method):
    options = {"method": method, "soft_matrix": True, **LANGUAGES[method]}
    composed, apart = (
        client.align("the summer coffee", normalized(form, "le café en été"), **options)
        for form in ("NFC", "NFD")
    )
    assert (apart.soft_matrix, apart.warnings) == (composed.soft_matrix, [])
    assert (apart.target_words[3].span.start, apart.target_words[3].span.end) == (12, 17)


def test_an_encoders_control_token_is_text(client):
    result = client.align(["[SEP]", "house"], ["maison", "[", "SEP", "]"], threshold=0.3)
    assert {(0, 2), (1, 0)} <= links_of(result)


@settings(max_examples=40)
@given(
    *[st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from(" a.ि▁"), max_size=30)] * 2
)
def test_any_text_gets_spans_that_match_its_words(client, source, target):
    for method, languages in LANGUAGES.items():
        result = client.align(source, target, method=method, soft_matrix=True, **languages)
        for text, words in ((source, result.source_words), (target, result.target_words)):
            assert [slice_text(text, word.span) for word in words] == [word.text for word in words]
        assert len(result.soft_matrix) == len(result.source_words) * len(result.target_words)
        assert all(0 <= value <= 1 for value in result.soft_matrix)
        for link in result.links:
            assert link.source_span == result.source_words[link.source_index].span
            assert link.target_span == result.target_words[link.target_index].span


@pytest.mark.parametrize("method", LANGUAGES)
def test_a_result_does_not_depend_on_the_load(client, method):
    pairs = [(ENGLISH * count, FRENCH * count) for count in (1, 4, 2)] + [("a", "b")]
    options = {"method": method, "soft_matrix": True, **LANGUAGES[method]}
    alone = [client.align(*pair, **options) for pair in pairs]
    with ThreadPoolExecutor() as pool:
        translating = pool.submit(client.translate_batch, [ENGLISH] * 8, to="de")
        batches = list(pool.map(lambda _: client.align_batch(pairs, **options), range(3)))
    assert batches == [alone] * 3
    assert translating.result()[0] == client.translate(ENGLISH, to="de")


@pytest.mark.parametrize(
    ("options", "code", "reason", "message"),
    [
        ({"method": "attention", "to": "hi"}, "NOT_FOUND", "NO_ALIGNER", "attention for en→de"),
        ({"method": "statistical", "to": "de"}, "NOT_FOUND", "NO_ALIGNER", "statistical for en→eo"),
        ({"method": "embedding", "model": T5}, "NOT_FOUND", "NO_ALIGNER", "None of the named"),
        ({"method": "attention"}, "INVALID_ARGUMENT", "INVALID_FIELD", "target_language is req"),
        ({"model": [BERT, "other"]}, "NOT_FOUND", "UNKNOWN_MODEL", "named 'other'"),
        ({"to": "not a tag"}, "INVALID_ARGUMENT", "INVALID_FIELD", "not a BCP 47 tag"),
        ({"threshold": float("nan")}, "INVALID_ARGUMENT", "INVALID_FIELD", "options.threshold"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(client, options, code, reason, message):
    with pytest.raises(ServerError, match=message) as raised:
        client.align_batch([], **options)
    assert (raised.value.code.name, raised.value.reason) == (code, reason)


def test_limits_on_a_call_are_refused_at_once(client, address):
    for pairs in ([("a", "b")] * 4097, [("a " * 4000,) * 2] * 3):
        with pytest.raises(ServerError, match="Split") as raised:
            client.align_batch(pairs, soft_matrix=True, timeout=60)
        assert raised.value.reason == "BATCH_TOO_LARGE"
    with pytest.raises(ServerError, match="threshold of 0 could give 16,000,000 links"):
        client.align("a " * 4000, "a " * 4000, threshold=0, timeout=60)
    with pytest.raises(ServerError, match="No loaded model aligns en→de by the statistical"):
        client.translate("a", to="de", align={"method": "statistical"})
    with grpc.insecure_channel(address) as channel, pytest.raises(grpc.RpcError) as raised:
        alignment_pb2_grpc.AlignmentServiceStub(channel).Align(
            alignment_pb2.AlignRequest(options={"method": 99})
        )
    assert "options.method is 99" in raised.value.details()


def test_models_say_how_they_align(client, address):
    t5, bert, toy = client.list_models()
    assert [AlignmentMethod.Name(model.alignment_method)[17:] for model in (t5, bert, toy)] == [
        *("ATTENTION", "EMBEDDING", "STATISTICAL")
    ]
    assert t5.alignment_languages == t5.languages
    assert [*bert.alignment_languages, *bert.languages, *toy.languages] == []
    assert "en ↔ eo (statistical alignment only)" in wordferry("models", "--server", address).stdout


@pytest.mark.parametrize("method", ["attention", "embedding"])
def test_a_full_queue_refuses_until_its_deadline_and_translation_goes_on(t5_small, labse, method):
    # Far more than the deadline allows. Longer pairs would join the queue a few at a time.
    slow = [(f"{ENGLISH * 15} {n}", f"{FRENCH * 15} {n}") for n in range(1000)]
    options = {"method": method, **LANGUAGES[method]}

    async def reason(client):
        try:
            await client.align_batch([("a", "b")] * 800, **options)
        except ServerError as error:
            return error.reason

    async def scenario(server):
        async def until(check):
            await asyncio.to_thread(eventually, lambda: check(metric(server, "queue_sentences")))

        async with AsyncClient(server.address) as client, asyncio.timeout(90):
            hog = asyncio.create_task(client.align_batch(slow, timeout=8, **options))
            await until(lambda waiting: waiting > 0)
            assert await reason(client) == "OVERLOADED"
            assert (await client.translate("Peter slept early.", to="de")).text.startswith("Peter")
            assert not hog.done()
            [outcome] = await asyncio.gather(hog, return_exceptions=True)
            assert outcome.code == StatusCode.DEADLINE_EXCEEDED
            await until(lambda waiting: waiting == 0)
            assert await reason(client) is None

    flags = ["--max-queue", 1010, "--threads", 1, "--device", "cpu", "--metrics-port", 0]
    with serve(t5_small, labse, *flags) as server:
        asyncio.run(scenario(server))


def test_the_encoder_links_hindi_and_judges_translations(client):
    links = client.align("Peter slept early", "पीटर जल्दी सोया", method="embedding").links
    assert [(link.source_index, link.target_index) for link in links] == [(0, 0), (1, 2), (2, 1)]
    targets = ["Das Zimmer war schmutzig.", "Das Zimmer war war war war.", "Guten Morgen!", ""]
    true, looped, invented, empty = (
        score.quality for score in client.judge_batch([("The room was dirty.", t) for t in targets])
    )
    assert 1 >= true > 0.9 > looped > invented > empty == 0


def test_the_judge_finds_a_copy_and_a_changed_number(client):
    source = "The hotel has 120 rooms and is 300 feet high."
    right = "Das Hotel hat 120 Zimmer und ist 300 Fuß hoch."
    targets = [right, source, right.replace("120", "210"), right.replace("Fuß", "Meter")]
    true, *wrong = client.judge_batch([(source, target) for target in targets])
    assert not true.warnings
    assert max(score.quality for score in wrong) < 0.8 < true.quality
    assert [WarningCode.Name(w.code)[13:] for score in wrong for w in score.warnings] == [
        "UNTRANSLATED",
        "NUMBER_MISSING",
        "NUMBER_MISSING",
    ]


def test_an_aligner_that_cannot_read_a_pair_has_no_vote(client):
    pair = "The government announced new measures today.", "政府今天宣布了新措施。"
    alone = client.align(*pair, method="embedding")
    voted = client.align(*pair, source_language="en", to="de")
    assert len(alone.links) >= 5
    assert (voted.links, voted.aligners) == (alone.links, alone.aligners)
