"""A language model's server that refuses, fails, hangs or is gone, with one worker and with two."""

import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import grpc
import pytest
import requests

from support.http import Site
from support.llm_server import DROP, HANG, nobody, standing_in, status, text_of
from support.processes import serve, wordferry
from wordferry import Translator
from wordferry_client import Client, ServerError

KEY = "sk-5e1f0a7c93b2"
ROUTE = {"source_language": "en", "to": "pt", "model": "llm:big", "verify": False}
HOUSE, CASA = "The house is red.", "A casa é vermelha."
PLACES = 3


@pytest.fixture(scope="module")
def server():
    with standing_in(lambda text, language: CASA) as own:
        yield own


@pytest.fixture
def llm(server):
    server.wait_for(lambda: not server.in_flight)
    server.reset()
    return server


@pytest.fixture(scope="module", params=[1, 2], ids=["one worker", "two workers"])
def running(request, server, en_pt):
    flags = [
        "--llm-url",
        f"{server.url}?version=1",
        "--llm-concurrency",
        PLACES,
        "--llm-timeout",
        4,
    ]
    flags += ["--workers", request.param, "--log-format", "json", "--metrics-port", 0]
    env = {"WORDFERRY_LLM_KEY": f"{KEY}\n", "WORDFERRY_DEVICE": "cpu"}
    with serve("llm:big", en_pt, *flags, "--http-port", 0, env=env) as own:
        yield own
        log = own.log.read_text()
    assert not any(secret in log for secret in (KEY, "house", "version=1", "Traceback"))


@pytest.fixture(scope="module")
def client(running):
    with Client(running.address, retries=0) as own:
        yield own


def failure(client, text=HOUSE, **options):
    with pytest.raises(ServerError) as error:
        client.translate(text, **ROUTE, **options)
    return error.value


def test_the_key_goes_to_the_server_and_a_callers_headers_do_not(running, llm):
    with Client(running.address, api_key="k-callers-own", metadata={"x-llm-url": "a"}) as client:
        assert client.translate(HOUSE, **ROUTE).text == CASA
    [headers] = llm.headers
    assert headers["Authorization"] == f"Bearer {KEY}"
    assert "x-llm-url" not in headers
    assert llm.requests[0]["path"] == "/v1/chat/completions?version=1"


def test_a_caller_can_name_no_other_model_or_address(running, client, llm):
    with pytest.raises(ServerError) as error:
        client.translate(HOUSE, **ROUTE | {"model": "llm:other"})
    assert error.value.reason == "UNKNOWN_MODEL"
    assert not llm.requests
    with standing_in() as other:
        fields = {"q": "Yes", "source": "en", "target": "pt", "llm_url": other.url}
        Site(running.url).answer("/translate", **fields)
        assert llm.requests
        assert not other.requests


@pytest.mark.parametrize("fault", [429, 500, 503, DROP], ids=["429", "500", "503", "dropped"])
def test_a_passing_fault_is_tried_again(client, llm, fault):
    llm.script.append(fault if fault is DROP else status(fault))
    assert client.translate(HOUSE, **ROUTE).text == CASA
    assert len(llm.requests) == 2


@pytest.mark.parametrize("form", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_a_retry_waits_as_long_as_it_is_told_to(client, llm, form):
    llm.script.append(lambda body: status(429, Retry_After=form()))
    assert client.translate(HOUSE, **ROUTE).text == CASA
    assert llm.times[1] - llm.times[0] > 0.9


def test_a_wait_past_the_deadline_is_not_begun(client, llm):
    llm.always = lambda body: status(429, Retry_After="3")
    assert failure(client, timeout=2.5).reason == "LLM_UNAVAILABLE"
    assert len(llm.requests) == 1


def test_a_lasting_fault_fails_a_long_call_after_a_few_requests(client, llm):
    llm.always = lambda body: status(503)
    with pytest.raises(ServerError, match="HTTP 503") as error:
        client.translate_batch([HOUSE] * 300, **ROUTE)
    assert error.value.code == grpc.StatusCode.UNAVAILABLE
    assert len(llm.requests) <= 4 * 4 * PLACES
    llm.always = None
    assert client.translate(HOUSE, **ROUTE).text == CASA


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda: status(401, f"Wrong key {KEY}"), "Check $WORDFERRY_LLM_KEY"),
        (lambda: status(404), "Check the model's name"),
        (lambda: status(200, "<html>"), "does not answer as OpenAI's API"),
        (lambda: status(200, '{"error": "house"}'), "does not answer as OpenAI's API"),
        (lambda: status(200, " " * 2_000_000), "sent more than"),
    ],
)
def test_a_fault_that_no_retry_mends_names_its_cause(client, llm, answer, said):
    llm.always = lambda body: answer()
    error = failure(client)
    assert said in str(error)
    assert KEY not in str(error)
    assert len(llm.requests) == 1


def test_no_redirect_is_followed(client, llm):
    with standing_in() as other:
        llm.always = lambda body: status(307, Location=f"{other.url}/chat/completions")
        assert "No redirect" in str(failure(client))
        assert not other.requests


def test_a_refused_text_fails_alone_and_a_file_keeps_it(client, llm):
    refusal = f"The max_tokens and this house exceed the context of {KEY}"
    llm.always = lambda body: status(400, refusal) if "house" in text_of(body)[0] else None
    refused, done = client.translate_batch([HOUSE, "The home is red."], **ROUTE)
    assert (refused.reason, done.text) == ("LLM_REFUSED", CASA)
    assert "exceed the context of …" in str(refused)
    made = client.translate_file(f"{HOUSE}\n\nThe home is red.\n".encode(), name="a.md", **ROUTE)
    assert (made.content.decode(), len(made.warnings)) == (f"{HOUSE}\n\n{CASA}\n", 1)


def test_a_hung_server_fails_only_the_calls_that_need_it(client, llm):
    llm.always = HANG
    with ThreadPoolExecutor(8) as pool:
        waiting = [pool.submit(failure, client, f"{HOUSE} " * 20) for _ in range(8)]
        llm.wait_for(lambda: llm.in_flight == PLACES)
        assert client.translate(HOUSE, to="pt", model="firefox").text == CASA
        assert not any(each.done() for each in waiting)
        assert {each.result().reason for each in waiting} == {"LLM_UNAVAILABLE"}
    assert "gave no answer in 4 s" in str(waiting[0].result())
    assert len(llm.requests) <= 3 * PLACES  # the others fail with those, and do not take turns
    llm.always = None
    assert client.translate(HOUSE, **ROUTE).text == CASA


def test_a_deadline_or_a_cancelled_call_closes_its_requests(client, llm):
    llm.always = HANG
    assert failure(client, timeout=1).code == grpc.StatusCode.DEADLINE_EXCEEDED
    llm.wait_for(lambda: llm.abandoned == 1)
    llm.script.append(CASA)
    stream = client.translate_stream(f"{HOUSE} " * 50, **ROUTE)
    assert next(stream).piece == CASA
    llm.wait_for(lambda: llm.in_flight == PLACES)
    stream.close()
    llm.wait_for(lambda: not llm.in_flight)
    llm.always, asked = None, len(llm.requests)
    assert client.translate(HOUSE, **ROUTE).text == CASA
    assert len(llm.requests) == asked + 1 < 12


def test_requests_in_flight_are_bounded_and_a_small_call_overtakes_a_large_one(
    running, client, llm
):
    llm.delay = 0.02
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(client.translate_batch, [HOUSE] * 300, **ROUTE)
        llm.wait_for(lambda: llm.requests)
        client.translate("The home is red.", **ROUTE)
        assert {each.text for each in large.result()} == {CASA}
    assert llm.most_in_flight == PLACES
    assert llm.texts.index("The home is red.") < 200
    address = running.log.read_text().partition("Metrics on ")[2].partition("/metrics")[0]
    with requests.Session() as session:
        session.trust_env = False
        metrics = session.get(f"{address}/metrics", timeout=30).text
    counted = metrics.partition('wordferry_sentences_total{model="llm:big"} ')[2].split()[0]
    assert float(counted) >= 301


def test_fields_that_a_server_refuses_are_left_out_from_then_on(llm):
    def strict(body):
        unknown = body.keys() - {"model", "messages", "path"}
        return status(400, f"Unsupported parameter: {min(unknown)}") if unknown else None

    llm.always = strict
    with Translator("llm:big", llm_url=llm.url.removesuffix("/v1")) as translator:
        assert [translator.translate(HOUSE, **ROUTE).text for _ in range(3)] == [CASA] * 3
    assert len(llm.requests) == 3 + 1 + 1
    assert {body["path"] for body in llm.requests} == {"/v1/chat/completions"}


def test_a_server_that_is_down_stops_neither_the_start_nor_other_models(en_pt, tmp_path):
    with nobody() as url, serve(en_pt, "llm:big", "--llm-url", url) as running:
        with Client(running.address, retries=0) as client:
            assert "cannot be reached" in str(failure(client))
            assert client.translate(HOUSE, to="pt", source_language="en").text == CASA
        (tmp_path / "a.txt").write_text(HOUSE)
        flags = ["--model", "llm:big", "--llm-url", url, "--from", "en", "--to", "pt"]
        done = wordferry("translate", *flags, "-i", "a.txt", "-o", "b.txt", cwd=tmp_path)
    assert done.returncode
    assert "cannot be reached" in done.stderr
    assert not (tmp_path / "b.txt").exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["serve", "llm:big"], "needs the address of its server"),
        (["serve", "--escalate", "llm:big"], "needs the address of its server"),
        (["serve", "--escalate", "big"], "as in llm:NAME"),
        (["serve", "llm:", "--llm-url", "http://127.0.0.1:1"], "names no model"),
        (["serve", "llm:big", "--llm-url", "127.0.0.1:1"], "a URL such as"),
        (["serve", "llm:big", "--llm-url", f"http://me:{KEY}@127.0.0.1:1"], "no password"),
        (["serve", "llm:big", "--llm-prompt", "gemma"], "translategemma"),
        (["serve", "--escalate-share", "15"], "from 0 to 1"),
        (["pull", "llm:big"], "has no bundle"),
    ],
)
def test_a_wrong_setting_is_refused_at_the_start(words, said):
    done = wordferry(*words)
    assert done.returncode == 2
    assert said in done.stderr
    assert KEY not in done.stderr
