"""`wordferry.Translator`: the client's methods, in the caller's own process."""

import asyncio
import gc
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from support.probing import eventually
from support.processes import serve
from wordferry import AsyncTranslator, ServerError, Translator, WordferryError
from wordferry_client import AsyncClient, Client

TEXT = "Peter slept early. The <b>red</b> house is old."
LONG = {"to": "de", "min_length": 399, "max_length": 400, "raw": True, "beam": 4}
CALLS = {
    "translate": ([TEXT], {"format": "html", "align": True, "glossary": {"house": "Gebäude"}}),
    "translate_batch": ([["Good morning.", "<b>unclosed", ""]], {"format": "xml", "align": True}),
    "score": (["Good morning.", "Guten Morgen."], {}),
    "align": (["Good morning.", "Guten Morgen."], {"source_language": "en"}),
}
UNOBTRUSIVE = """
import logging, signal, sys, psutil
handlers = lambda: [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
before = handlers()
import wordferry, wordferry_client
assert "numpy" not in sys.modules
translator = wordferry.Translator(sys.argv[1], device="cpu", workers=int(sys.argv[2]))
print(translator.translate("Peter slept early.", to="de").text)
assert handlers() == before and signal.set_wakeup_fd(-1) == -1
loggers = (logging.getLogger(), logging.getLogger("wordferry"))
assert [(each.handlers, each.level) for each in loggers] == [([], logging.WARNING), ([], 0)]
assert not psutil.Process().net_connections("inet")
assert "torch" not in sys.modules
mapped = open("/proc/self/maps").read()
assert "onnxruntime_pybind" not in mapped
"""
FORKING = """
import multiprocessing, sys, wordferry
translator = wordferry.Translator(sys.argv[1], device="cpu")
def german(text):
    return translator.translate(text + " " * 5000, to="de").text.strip()
first = german("Peter slept early.")
with multiprocessing.get_context("fork").Pool(2) as pool:
    others = pool.map(german, ["Peter slept early."] * 2)
print(first, *others, german("Peter slept early."), sep="\\n")
"""


@pytest.fixture(scope="module")
def translator(t5_small):
    with Translator(t5_small, device="cpu") as translator:
        yield translator


def plain(result):
    if isinstance(result, list):
        return [*map(plain, result)]
    return (result.code, result.reason, str(result)) if isinstance(result, ServerError) else result


def running(translator):
    service, _ = translator._host.ready.result()
    load = service.catalog.current.models[0].gate.queue.load()
    return load.waiting + load.running


def test_it_has_the_clients_methods():
    for ours, theirs in ((Translator, Client), (AsyncTranslator, AsyncClient)):
        public = [{name for name in dir(kind) if name[0] != "_"} for kind in (ours, theirs)]
        assert public[0] == public[1] >= {*CALLS, "translate_stream", "close"}


def test_results_and_errors_equal_a_servers(translator, t5_small):
    with serve(t5_small, "--device", "cpu") as server, Client(server.address) as client:
        for name, (arguments, options) in CALLS.items():
            ours, theirs = (
                getattr(each, name)(*arguments, to="de", **options) for each in (translator, client)
            )
            assert plain(ours) == plain(theirs), name
        assert translator.list_models() == client.list_models()
        ours, theirs = ([*each.translate_stream(TEXT, to="de")] for each in (translator, client))
        assert ours[-1].translation == theirs[-1].translation
        assert "".join(message.piece for message in ours) == ours[-1].translation.text
        assert len(ours) > 1
        errors = []
        for each in (translator, client):
            for options in ({"to": "hi"}, {"to": "de", "beam": 99}):
                with pytest.raises(ServerError) as failure:
                    list(each.translate_stream("Hello.", **options))
                errors.append(plain(failure.value))
        assert errors[:2] == errors[2:]


def test_threads_share_it(translator):
    texts = [f"The train leaves at {hour} o'clock." for hour in range(24)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda text: translator.translate(text, to="de"), texts))
    assert together == translator.translate_batch(texts, to="de")


def test_both_kinds_work_inside_a_running_loop_as_in_a_notebook(translator, t5_small):
    async def cell():
        with Translator(t5_small, device="cpu") as blocking:
            expected = blocking.translate(TEXT, to="de")
        async with AsyncTranslator(t5_small, device="cpu") as awaited:
            results = await asyncio.gather(*(awaited.translate(TEXT, to="de") for _ in range(3)))
            assert results == [expected] * 3
            pieces = [message.piece async for message in awaited.translate_stream(TEXT, to="de")]
            assert "".join(pieces) == expected.text
            with pytest.raises(ServerError, match="No loaded model translates"):
                await anext(awaited.translate_stream(TEXT, to="hi"))
            task = asyncio.create_task(awaited.translate_batch([TEXT] * 500, **LONG))
            await asyncio.to_thread(eventually, lambda: running(awaited))
            task.cancel()
            await asyncio.to_thread(eventually, lambda: not running(awaited), patience=10)

    asyncio.run(cell())


def test_a_timeout_or_a_closed_stream_stops_the_work(translator):
    with pytest.raises(ServerError) as failure:
        translator.translate_batch([TEXT] * 500, timeout=0.3, **LONG)
    assert failure.value.code is grpc.StatusCode.DEADLINE_EXCEEDED
    eventually(lambda: not running(translator), patience=10)
    stream = translator.translate_stream("Peter slept early. " * 20_000, to="de")
    assert next(stream).piece
    stream.close()
    eventually(lambda: not running(translator), patience=10)


def test_closing_cancels_calls_and_refuses_new_ones(t5_small):
    with ThreadPoolExecutor(1) as pool:
        with Translator(t5_small, device="cpu") as translator:
            call = pool.submit(translator.translate_batch, [TEXT] * 500, **LONG)
            eventually(lambda: running(translator))
        assert call.exception().code is grpc.StatusCode.CANCELLED
    with pytest.raises(ValueError, match="closed"):
        translator.translate(TEXT, to="de")


def test_closing_gives_another_tasks_call_an_error_and_does_not_cancel_the_task(t5_small):
    async def scenario():
        async with AsyncTranslator(t5_small, device="cpu") as translator:
            call = asyncio.create_task(translator.translate_batch([TEXT] * 500, **LONG))
            await asyncio.to_thread(eventually, lambda: running(translator))
        with pytest.raises(ServerError, match="was closed"):
            await call

    asyncio.run(scenario())


def test_it_works_in_a_forked_child_and_after_it(t5_small):
    done = subprocess.run(
        [sys.executable, "-c", FORKING, t5_small], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout) == (0, "Peter schlief früh.\n" * 4), done.stderr


def test_one_that_is_dropped_frees_its_threads(bundle_of):
    before = set(threading.enumerate())
    assert Translator(bundle_of("t5").folder, device="cpu").list_models()
    gc.collect()
    eventually(lambda: set(threading.enumerate()) <= before, patience=20)


@pytest.mark.parametrize("workers", ["1", "2"])
@pytest.mark.usefixtures("translator")  # which has compiled the operators
def test_it_leaves_the_process_as_it_was_and_exits_unclosed(t5_small, workers):
    command = [sys.executable, "-c", UNOBTRUSIVE, t5_small, workers]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "Peter schlief früh.\n", "")


def test_bad_settings_and_models_are_named(tmp_path):
    with pytest.raises(WordferryError, match="is not a bundle"):
        Translator(tmp_path)
    with pytest.raises(WordferryError, match="does not exist"):
        asyncio.run(AsyncTranslator(tmp_path / "none").list_models())
    with pytest.raises(ValueError, match="workers is 0"):
        Translator(tmp_path, workers=0)
    with pytest.raises(ValueError, match="device is 'gpu'"):
        Translator(tmp_path, device="gpu")
    with pytest.raises(TypeError, match="Unknown option 'beam'"):
        Translator(tmp_path, beam=2)
