"""One call must not stall the server. Each bound on time is many times what it needs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from support.probing import eventually, health, metric
from support.processes import serve
from wordferry_client import Client, ServerError

BRIEF = {"to": "de", "beam": 1, "max_length": 2}
PAGE = "<p>The <b>dog</b> runs. The cat sleeps.</p>\n" * 88_000
MARKS = "a" + "\u0301\u0316" * 120_000


@pytest.fixture(scope="module")
def flags(bundle_of):
    return [bundle_of("t5").folder, "--device", "cpu", "--threads", 1, "--metrics-port", 0]


@pytest.fixture(scope="module")
def server(flags, toy_aligner):
    with serve(toy_aligner, *flags) as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with Client(server.address, retries=0) as client:
        yield client


def processor_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


@contextmanager
def answering_health_checks(server):
    waits, done = [], threading.Event()

    def probe():
        while not done.wait(0.02):
            began = time.monotonic()
            assert health(server.address) == "SERVING"
            waits.append(time.monotonic() - began)

    with ThreadPoolExecutor() as pool:
        probing = pool.submit(probe)
        try:
            yield
        finally:
            done.set()
        probing.result()
    assert max(waits, default=0) < 3


def test_a_long_run_of_combining_marks_holds_up_nobody(server, client):
    with answering_health_checks(server):
        assert client.translate(f"the dog {MARKS}", glossary={"a": "b"}, **BRIEF).sentences
        pairs = [(MARKS[:65_000], "a")] * 4
        assert all(r.source_words for r in client.align_batch(pairs, method="statistical"))


@pytest.mark.parametrize("prefix", ["Wort " * 780_000, "Ja. " * 980_000], ids=["one", "many"])
@pytest.mark.parametrize("raw", [False, True])
def test_a_huge_prefix_is_refused_unread(server, client, prefix, raw):
    before = processor_seconds(server)
    with pytest.raises(ServerError, match=r"target_prefix has 3,\d+,\d+ characters"):
        client.translate("the dog", to="de", prefix=prefix, raw=raw)
    assert processor_seconds(server) - before < 1


def test_default_attributes_are_not_copied_to_every_element(server, client):
    lists = "".join(f'<!ATTLIST b c{number} CDATA "x">' for number in range(6000))
    text = f"<!DOCTYPE a [{lists}]><a>{'<b/>' * 30_000}</a>"
    assert client.translate(text, format="xml", timeout=15, **BRIEF).text == text


def test_entities_in_attribute_values_are_not_expanded(flags):
    text = f'<!DOCTYPE a [<!ENTITY e "{"x" * 250}">]><a b="{"&e;" * 1_300_000}"/>'
    with serve(*flags) as server, Client(server.address) as client:
        before = psutil.Process(server.process.pid).memory_info().rss
        assert client.translate(text, format="xml", **BRIEF).text == text
        with open(f"/proc/{server.process.pid}/status") as status:  # noqa: PTH123
            [peak] = [int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM")]
    assert peak - before < 100 << 20


@pytest.mark.parametrize(
    ("text", "text_format"),
    [(PAGE, "html"), (PAGE, "xml"), ("**a [b " * 550_000, "text")],
    ids=["html", "xml", "text"],
)
def test_pages_hold_up_no_shorter_text_and_are_dropped_when_their_callers_leave(
    server, client, text, text_format
):
    with Client(server.address, retries=0) as leaving, ThreadPoolExecutor(6) as pool:
        for _ in range(6):
            pool.submit(leaving.translate, text, format=text_format, **BRIEF)
        eventually(lambda: metric(server, "calls_in_flight") == 6)
        assert client.translate("The dog runs. " * 300, timeout=30, **BRIEF).sentences
        assert metric(server, "calls_in_flight") == 6
        leaving.close()
    eventually(lambda: metric(server, "calls_in_flight") == 0)
    time.sleep(1)
    before = processor_seconds(server)
    time.sleep(0.5)
    assert processor_seconds(server) - before < 0.15


def test_pages_that_are_being_read_do_not_outlast_the_drain(flags):
    with (
        serve(*flags, "--drain-timeout", 0.5) as server,
        Client(server.address, retries=0) as client,
        ThreadPoolExecutor(6) as pool,
    ):
        calls = [pool.submit(client.translate, PAGE, format="html", **BRIEF) for _ in range(6)]
        eventually(lambda: metric(server, "calls_in_flight") == 6)
        server.process.terminate()
        assert server.process.wait(8) == 0
    assert {call.exception().reason for call in calls} == {"SHUTTING_DOWN"}
