"""Models that are fetched and loaded on first use, from a mirror on loopback that misbehaves."""

import gzip
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from support import marian_files
from support.firefox import mirroring, publish
from support.processes import serve, wordferry
from wordferry.base.errors import DownloadError, InputError
from wordferry.service import firefox
from wordferry_client import Client, ModelState, ServerError


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    (files := tmp_path / "files").mkdir()
    marian_files.student(files, separate=True)
    for target in ("de", "fr", "zh_hant"):
        publish(tmp_path / "mirror", files, "en", target)
    publish(tmp_path / "mirror", files, "en", "is", status="Nightly")
    publish(tmp_path / "mirror", files, "en", "mt", status=None)
    monkeypatch.setenv("WORDFERRY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(firefox, "_PAUSES", (0, 0))
    with mirroring(tmp_path / "mirror") as server:
        server.env = {"WORDFERRY_CACHE": tmp_path / "cache", "WORDFERRY_PRECISION": "fp32"}
        server.registry = lambda: firefox.Registry(server.url, threading.Event())
        yield server


def fetched(mirror):
    return {path.split("/")[2] for path in mirror.asked if path.startswith("/models/")}


def test_a_pair_is_fetched_on_first_use_and_holds_up_no_other(mirror):
    reached, go_on = threading.Event(), threading.Event()

    def intercept(request):
        if "/en-fr/" in request.path:
            reached.set()
            go_on.wait(120)
            request.send_error(404)
            return True

    mirror.intercept = intercept
    with (
        serve("firefox", "--mirror", mirror.url, env=mirror.env) as server,
        Client(server.address, retries=0) as client,
    ):
        names = ["firefox:en-de", "firefox:en-fr", "firefox:en-zh-Hant"]
        assert [(m.name, m.state) for m in client.list_models()] == [
            (name, ModelState.MODEL_STATE_REMOTE) for name in names
        ]
        for model in ("firefox:en-is", "google-t5/t5-small"):
            with pytest.raises(ServerError, match="No loaded model is named"):
                client.translate("the house", to="de", model=model)
        assert not fetched(mirror)
        with ThreadPoolExecutor() as callers:
            stuck = callers.submit(client.translate, "the house", to="fr")
            reached.wait(60)
            with pytest.raises(ServerError):  # the download goes on without its caller
                client.translate("the house", to="de", timeout=0.2)
            both = list(callers.map(lambda text: client.translate(text, to="de"), ["a dog"] * 2))
            assert (both[0], both[0].model.name, stuck.done()) == (both[1], names[0], False)
            go_on.set()
        error = stuck.exception()
        assert (error.code, error.reason) == (grpc.StatusCode.UNAVAILABLE, "MODEL_UNAVAILABLE")
        assert "404" in error.message
        assert client.translate("a dog", to="de") == both[0]
        assert client.list_models()[0].state == ModelState.MODEL_STATE_LOADED
    assert fetched(mirror) == {"en-de", "en-fr"}
    assert max(mirror.asked.values()) == 1


def test_what_was_pulled_works_with_no_network(mirror, tmp_path):
    flags = ["--mirror", tmp_path / "mirror", "--precision", "fp32"]
    done = wordferry("pull", "firefox:en-zh_hant", *flags, env=mirror.env)
    assert done.stdout.split("\t")[:2] == ["firefox:en-zh-Hant", "MPL-2.0"], done.stderr
    copy = shutil.copytree(tmp_path / "cache", tmp_path / "copy")
    mirror.intercept = lambda request: request.send_error(503) or True
    arguments = ["--model", "firefox", "--mirror", mirror.url, "--to", "zh-TW", "--json", "a dog"]
    done = wordferry("translate", *arguments, env=mirror.env | {"WORDFERRY_CACHE": copy})
    assert '"firefox:en-zh-Hant"' in done.stdout, done.stderr
    assert not fetched(mirror)


def answer(request, body, length=None):
    request.send_response(200)
    request.send_header("Content-Length", str(length or len(body)))
    request.end_headers()
    request.wfile.write(body)
    return True


FAULTS = {
    "SHA-256": lambda request: answer(request, gzip.compress(b"another model")),
    "larger than": lambda request: answer(request, gzip.compress(bytes(1 << 24))),
    "ended before": lambda request: answer(request, gzip.compress(bytes(999))[:20], 500),
    "Not a gzipped file": lambda request: answer(request, b"<html>Sign in</html>"),
    "503": lambda request: request.send_error(503) or True,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_download_is_retried_and_never_kept(mirror, tmp_path, cause):
    registry = mirror.registry()
    [release] = registry.find("firefox:en-de")
    mirror.intercept = lambda request: "/model." in request.path and FAULTS[cause](request)
    with pytest.raises(DownloadError, match=cause):
        registry.fetch(release)
    assert not [path for path in release.folder.parent.iterdir() if path.is_dir()]
    mirror.intercept = lambda r: mirror.asked[r.path] == 4 and FAULTS[cause](r)
    [original] = (tmp_path / "files").glob("model.*")
    assert next(registry.fetch(release).glob("model.*")).read_bytes() == original.read_bytes()


@pytest.mark.parametrize("part", ["/lex.", "vocab."])
def test_a_file_with_no_hash_that_ends_before_its_first_byte_is_not_kept(mirror, part):
    registry = mirror.registry()
    [release] = registry.find("firefox:en-de")
    mirror.intercept = lambda request: part in request.path and answer(request, b"", 500)
    with pytest.raises(DownloadError, match="ended early"):
        registry.fetch(release)
    mirror.intercept = lambda request: False
    [path] = registry.fetch(release).glob("lex.*")
    whole = path.read_bytes()
    path.write_bytes(b"")  # as an earlier release may have left it
    assert (registry.fetch(release) / path.name).read_bytes() == whole


def test_of_several_releases_the_largest_for_desktops_is_offered(mirror, tmp_path):
    for status, size in (
        ("Release Android", "base"),
        ("Release Desktop", "base-memory"),
        (None, "base"),
    ):
        publish(tmp_path / "mirror", tmp_path / "files", "en", "de", status, size)
    assert "/base-memory/" in mirror.registry().find("firefox:en-de")[0].files.model.path
    with pytest.raises(InputError, match="released no model 'firefox:en-is'"):
        mirror.registry().find("firefox:en-is")
    with pytest.raises(InputError, match=r"nor a folder that has db/models\.json"):
        firefox.Registry(str(tmp_path), threading.Event())


def test_a_model_larger_than_the_limit_and_a_bad_size_are_named(t5_small):
    done = wordferry("translate", "--model", t5_small, "--memory", "20MB", "--to", "de", "Hi.")
    assert (done.returncode, "--memory is 20 MB" in done.stderr) == (2, True)
    assert "such as 500MB" in wordferry("serve", "--memory", "500").stderr
