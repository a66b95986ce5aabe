"""Routing, statuses, health and reflection, on a real server with several small models."""

import grpc
import pytest
from google.rpc import error_details_pb2
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_status import rpc_status

from support.processes import serve
from wordferry.v1 import translation_pb2, translation_pb2_grpc
from wordferry_client import Client, ServerError


@pytest.fixture(scope="module")
def address(bundle_of):
    kinds = ["t5", "marian", "marian-separate", "m2m", "t5"]
    with serve(*(bundle_of(kind).folder for kind in kinds), "--device", "cpu") as server:
        yield server.address


@pytest.fixture(scope="module")
def client(address):
    with Client(address) as client:
        yield client


def test_models_are_listed_in_order_under_distinct_names(client):
    models = client.list_models()
    assert [model.name for model in models] == ["t5", "marian", "marian-separate", "m2m", "t5-2"]
    assert set(models[1].languages[0].target_languages) == {"de", "nl", "pt-BR"}
    assert (models[3].max_source_tokens, models[3].max_target_tokens) == (128, 127)


@pytest.mark.parametrize(
    ("source", "to", "model", "expected"),
    [
        ("en", "de", None, ("t5", "en", "de")),
        ("en-GB", "de-CH", None, ("t5", "en", "de")),
        ("en", "de", "marian", ("marian", "en", "de")),
        (None, "de", "t5-2", ("t5-2", "en", "de")),
        ("en", "nl", None, ("marian", "en", "nl")),
        ("es", "de", None, ("marian-separate", "es", "de")),
        ("en", "pt-BR", None, ("marian", "en", "pt-BR")),
        ("en", "pt", None, ("m2m", "en", "pt")),
        ("hin", "tl", None, ("m2m", "hi", "fil")),
    ],
)
def test_requests_are_routed_by_language_pair(client, source, to, model, expected):
    result = client.translate("the dog", source_language=source, to=to, model=model, max_length=3)
    assert (result.model.name, result.source_language, result.target_language) == expected


@pytest.mark.parametrize("model", ["marian", "m2m"])
def test_the_target_language_reaches_the_model(client, model):
    scores = [
        client.score("the dog", "der Hund", source_language="en", to=to, model=model)
        for to in ("de", "nl")
    ]
    assert scores[0].log_probability != scores[1].log_probability
    assert "".join(token.token for token in scores[0].tokens) == "▁der▁Hund</s>"


@pytest.mark.parametrize(
    ("changes", "code", "reason", "message"),
    [
        (
            {"to": "eo"},
            "NOT_FOUND",
            "UNKNOWN_LANGUAGE_PAIR",
            "No loaded model translates en→eo. Loaded: en→de",
        ),
        (
            {"to": "nl", "model": "t5"},
            "NOT_FOUND",
            "UNKNOWN_LANGUAGE_PAIR",
            "t5 does not translate en→nl",
        ),
        ({"model": "x" * 99999}, "NOT_FOUND", "UNKNOWN_MODEL", "Loaded: t5, marian"),
        ({"to": ""}, "INVALID_ARGUMENT", "INVALID_FIELD", "target_language is required"),
        ({"to": "German"}, "INVALID_ARGUMENT", "INVALID_FIELD", "not a BCP 47 tag"),
        (
            {"beam": 0},
            "INVALID_ARGUMENT",
            "INVALID_FIELD",
            "beam_size is 0; it must be from 1 to 16",
        ),
        ({"beam": 17}, "INVALID_ARGUMENT", "INVALID_FIELD", "beam_size is 17"),
        ({"beam": 2, "n_best": 3}, "INVALID_ARGUMENT", "INVALID_FIELD", "n_best is 3"),
        (
            {"length_penalty": float("nan")},
            "INVALID_ARGUMENT",
            "INVALID_FIELD",
            "length_penalty is nan",
        ),
        ({"max_length": 513}, "INVALID_ARGUMENT", "INVALID_FIELD", "from 1 to 512"),
        ({"min_length": -1}, "INVALID_ARGUMENT", "INVALID_FIELD", "min_length is -1"),
        (
            {"min_length": 5, "max_length": 5},
            "INVALID_ARGUMENT",
            "INVALID_FIELD",
            "min_length is 5",
        ),
        (
            {"text": "dog " * 600, "split": False},
            "INVALID_ARGUMENT",
            "INPUT_TOO_LONG",
            "at most 512",
        ),
        (
            {"prefix": "der Hund", "max_length": 2},
            "INVALID_ARGUMENT",
            "INPUT_TOO_LONG",
            "target_prefix has",
        ),
        ({"text": " ", "prefix": "der"}, "INVALID_ARGUMENT", "INVALID_FIELD", "needs a text"),
        ({"raw": True, "format": "xml"}, "INVALID_ARGUMENT", "INVALID_FIELD", "raw cannot be"),
        ({"text": "<b>a", "format": "xml"}, "INVALID_ARGUMENT", "INVALID_MARKUP", "never closed"),
        ({"text": "<b>" * 513, "format": "html"}, "INVALID_ARGUMENT", "NESTING_TOO_DEEP", "512"),
        (
            {"text": "{n, select, a {" * 17 + "a" + "}}" * 17},
            "INVALID_ARGUMENT",
            "NESTING_TOO_DEEP",
            "more than 16 deep",
        ),
        (
            {"text": "a" + " <x/>a" * 4097, "format": "xml", "split": False},
            "INVALID_ARGUMENT",
            "INPUT_TOO_LONG",
            "4,097 tags and the limit is 4,096",
        ),
        (
            {"glossary": [("a", "b")] * 50_001},
            "INVALID_ARGUMENT",
            "GLOSSARY_TOO_LARGE",
            "50,001 terms and the limit is 50,000",
        ),
        ({"glossary": {"dog": " "}}, "INVALID_ARGUMENT", "INVALID_FIELD", "[0].target is blank"),
        ({"text": "x" * (5 << 20)}, "RESOURCE_EXHAUSTED", "REQUEST_TOO_LARGE", "4,194,304"),
    ],
)
def test_a_bad_request_gets_its_status_and_cause(client, changes, code, reason, message):
    request = {"text": "the dog", "source_language": "en", "to": "de"} | changes
    for call in (client.translate, lambda **fields: list(client.translate_stream(**fields))):
        with pytest.raises(ServerError) as failure:
            call(**request)
        assert (failure.value.code, failure.value.reason) == (StatusCode[code], reason)
        assert message in failure.value.message


def test_a_bad_option_is_named_in_the_status_details(address):
    request = translation_pb2.BatchTranslateRequest(target_language="fr", model="t5")
    request.options.beam_size = 99
    with grpc.insecure_channel(address) as channel, pytest.raises(grpc.RpcError) as failure:
        translation_pb2_grpc.TranslationServiceStub(channel).BatchTranslate(request)
    details = error_details_pb2.BadRequest()
    assert rpc_status.from_call(failure.value).details[1].Unpack(details)
    assert details.field_violations[0].field == "options.beam_size"


@pytest.mark.parametrize("data", [b"\xff\xff", b"\x0a\x02\xc3\x28"], ids=["noise", "not UTF-8"])
def test_a_request_that_cannot_be_parsed_is_named_as_such(address, data):
    service = "/wordferry.v1.TranslationService"
    with grpc.insecure_channel(address) as channel:
        for call in (
            lambda: channel.unary_unary(f"{service}/Translate")(data),
            lambda: list(channel.unary_stream(f"{service}/StreamTranslate")(data)),
        ):
            with pytest.raises(grpc.RpcError) as failure:
                call()
            info = error_details_pb2.ErrorInfo()
            assert rpc_status.from_call(failure.value).details[0].Unpack(info)
            assert failure.value.code() == StatusCode.INVALID_ARGUMENT
            assert info.reason == "MALFORMED_REQUEST"


def test_batches_may_be_empty_but_not_endless(client):
    assert client.translate_batch([], source_language="en", to="de") == []
    with pytest.raises(ServerError, match="4,097 items and the limit is 4,096"):
        client.translate_batch([""] * 4097, source_language="en", to="de")


def test_a_bad_pair_does_not_fail_the_scoring_of_the_others(client):
    pairs = [("", "der"), ("the dog", ""), ("the dog", "der " * 600)]
    blank, empty, long = client.score_batch(pairs, source_language="en", to="de")
    assert (blank.reason, long.reason) == ("INVALID_FIELD", "INPUT_TOO_LONG")
    assert [token.token for token in empty.tokens] == ["</s>"]


@pytest.mark.parametrize("model", ["t5", "marian", "m2m"])
def test_the_longest_input_and_output_that_a_model_lists_do_run(client, model):
    [listed] = [entry for entry in client.list_models() if entry.name == model]
    route = {"source_language": "en", "to": "de", "model": model, "raw": True}
    spare = listed.max_source_tokens - client.translate("?", **route, beam=1).source_token_count
    longest = listed.max_target_tokens
    result = client.translate("?" * (spare + 1), **route, beam=16, min_length=longest - 1)
    assert (result.source_token_count, result.target_token_count) == (
        listed.max_source_tokens,
        longest,
    )


def test_a_call_has_a_limit_on_sentences(client):
    fine, endless = client.translate_batch(["dog", "a\n" * 2**18], source_language="en", to="de")
    assert fine.sentences
    assert "more than 262,144 sentences" in endless.message


def test_health_and_reflection_cover_the_services(address):
    services = [f"wordferry.v1.{name}Service" for name in ("Translation", "Model", "Tm")]
    with grpc.insecure_channel(address) as channel:
        for service in ("", *services):
            reply = health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(service=service)
            )
            assert reply.status == health_pb2.HealthCheckResponse.SERVING
        reflected = ProtoReflectionDescriptorDatabase(channel)
        assert set(services) < set(reflected.get_services())
        methods = reflected.FindFileContainingSymbol(services[0]).service[0].method
        assert [m.name for m in methods] == [
            "Translate",
            "BatchTranslate",
            "StreamTranslate",
            "TranslateFile",
            "StreamTranslateFile",
            "Score",
            "Detect",
        ]
