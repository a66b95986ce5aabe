"""What HTTP shares with gRPC, and what keeps pages and slow senders from the server."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from support.certificates import make_certificates
from support.http import Site, raw_post
from support.probing import eventually, log_entries, metric
from support.processes import patched, serve, wordferry

SHORT = {"text": "Yes.", "targetLanguage": "de"}
LONG = SHORT | {"raw": True, "options": {"beamSize": 1, "minLength": 500, "maxLength": 512}}
MANY = {"items": [{"text": "Go."}] * 60} | {k: v for k, v in LONG.items() if k != "text"}
IMPATIENT = """
from wordferry.serve.http import bodies, server
bodies._GRACE_SECONDS = server.HEADER_SECONDS = 1
server._SWEEP_SECONDS = 0.1
"""


@pytest.fixture(scope="module")
def server(t5_small):
    flags = ["--device", "cpu", "--metrics-port", 0, "--log-format", "json", "--max-queue", 64]
    flags += ["--cors", "https://app.example", "--allow-host", "mt.example", "--max-rows", 8]
    flags += ["--cors", "moz-extension://*"]
    with serve(t5_small, "--http-port", 0, *flags, command=patched(IMPATIENT)) as running:
        yield running
        assert "Traceback" not in running.log.read_text()


@pytest.fixture
def site(server):
    with Site(server.url) as session:
        yield session


@pytest.mark.parametrize(
    ("headers", "status", "shared"),
    [
        ({"Host": "evil.example"}, 403, False),
        ({"Host": "localhost.evil.example", "Origin": "http://localhost.evil.example"}, 403, False),
        ({"Origin": "https://evil.example"}, 403, False),
        ({"Origin": "http://127.0.0.1:1"}, 403, False),
        ({"Origin": "null"}, 403, False),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200, False),
        ({"Host": "mt.example", "Origin": "https://mt.example"}, 200, False),
        ({"Origin": "https://app.example"}, 200, True),
        ({"Origin": "moz-extension://0b2d7c1e-55aa-4c1f-9d3e-7f6a5b4c3d2e"}, 200, True),
        ({"Origin": "chrome-extension://abcdefghijklmnop"}, 403, False),
    ],
)
def test_only_named_hosts_and_origins_get_through(site, headers, status, shared):
    response = site.post("/v1/translate", json=SHORT, headers=headers)
    assert response.status_code == status
    assert ("Access-Control-Allow-Origin" in response.headers) == shared
    assert (site.options("/translate", headers=headers).status_code == 204) == shared


def test_a_body_past_the_limit_is_refused_before_it_is_sent(site):
    with site.connect() as connection:
        connection.sendall(raw_post("/translate", "", 5 << 20))
        assert b" 413 " in connection.recv(4096)
    assert site.post("/translate", data=iter([b"q=" + b"a" * (4 << 20)])).status_code == 413


def test_slow_senders_are_dropped(site):
    with site.connect() as in_body, site.connect() as in_headers:
        in_body.sendall(raw_post("/translate", "q=", 100))
        in_headers.sendall(b"POST /translate HTTP/1.1\r\n")
        assert b" 408 " in in_body.recv(4096)
        assert in_headers.recv(4096) == b""


def test_overload_is_said_in_each_protocols_way_and_leaving_frees_the_rows(site, server):
    with site.connect() as connection:
        connection.sendall(raw_post("/v1/batch-translate", json.dumps(MANY)))
        eventually(lambda: metric(server, "running_rows"))
        texts = ["Yes."] * 60
        for path, fields, status in (
            ("/v1/batch-translate", MANY, 503),
            ("/translate", {"q": texts, "source": "en", "target": "de"}, 429),
            ("/v2/translate", {"text": texts, "target_lang": "de"}, 429),
        ):
            response = site.post(path, json=fields)
            assert (response.status_code, response.headers["Retry-After"]) == (status, "1")
    eventually(lambda: metric(server, "calls_total", method="BatchTranslate", status="CANCELLED"))
    eventually(lambda: metric(server, "running_rows") == 0)


def test_a_deadline_and_a_request_id(site, server):
    headers = {"X-Request-Timeout": "0.1", "X-Request-Id": "late"}
    response = site.post("/v1/batch-translate", json=MANY, headers=headers)
    assert (response.status_code, response.headers["X-Request-Id"]) == (504, "late")
    [entry] = eventually(lambda: [e for e in log_entries(server) if e.get("request_id") == "late"])
    assert entry["status"] == "DEADLINE_EXCEEDED"


def test_the_load_command_drives_http(server, tmp_path):
    (lines := tmp_path / "lines").write_text("The dog runs.\n")
    before = metric(server, "calls_total", status="OK")
    flags = ["--to", "de", "--duration", 0.5, "--warmup", 0, "--concurrency", 2]
    done = wordferry("load", "--server", server.url, "-i", lines, *flags)
    assert done.returncode == 0, done.stderr
    assert metric(server, "calls_total", status="OK") > before + 1


def test_mutual_tls_and_the_drain(t5_small, tmp_path):
    files = make_certificates(tmp_path)
    flags = ["--tls-cert", files.server_cert, "--tls-key", files.server_key, "--metrics-port", 0]
    with serve(t5_small, "--http-port", 0, "--tls-client-ca", files.ca, *flags) as server:
        site = Site(server.url)
        site.verify = str(files.ca)
        for site.cert in (None, (files.stranger_cert, files.stranger_key)):
            with pytest.raises(requests.ConnectionError):
                site.get("/health")
        site.cert = (files.client_cert, files.client_key)
        with ThreadPoolExecutor() as pool:
            call = pool.submit(site.answer, "/v1/translate", **LONG)
            eventually(lambda: metric(server, "calls_in_flight") or call.done())
            server.process.terminate()
            assert call.result()["translation"]["text"]
        assert server.process.wait(60) == 0
