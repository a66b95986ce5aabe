"""`make test-gpu` runs this on a real GPU, and `make test` on a simulated one."""

import asyncio
import math
import time

import numpy as np
import pytest

from support import checkpoints, marian_files
from support.gpus import simulated
from support.probing import eventually, metric
from support.processes import serve, wordferry
from support.training import train_arguments
from wordferry.base.errors import WordferryError
from wordferry.engine.gpu.cards import start_cards
from wordferry_client import AsyncClient, Client

TEXTS = ["the dog", "a red train runs over the old river bridge", "one two three four five " * 3]
NEWS = [
    "Peter slept early.",
    "The red house is very small.",
    "The hotel has 120 rooms and is close to the station.",
    "We will meet again next week, if the weather is good.",
]


@pytest.fixture(scope="module")
def real(request):
    return request.config.getoption("--real-gpu")


@pytest.fixture(scope="module", autouse=True)
def gpu(real):
    """The environment that has one."""
    if not real:
        return simulated()
    try:
        start_cards("0", math.inf)[0].close()
    except WordferryError as error:
        pytest.exit(f"These tests need an NVIDIA GPU. {error}", 1)
    return {}


def assert_ran_well_on_cuda(server):
    log = server.log.read_text()
    assert "fp16 on cuda" in log
    assert "on cpu" not in log
    assert "will not be replayed" not in log


@pytest.fixture(scope="module")
def bundles(bundle_of, checkpoint_of, trained, tmp_path_factory):
    """One of each family and layout, with random or toy weights."""
    folder = tmp_path_factory.mktemp("families")
    marian_files.student(folder)
    made = [checkpoints.export(checkpoint_of(k), folder / k, ["fp16"]) for k in ("t5-gated", "m2m")]
    made += [marian_files.exported(folder, ["fp16"]), bundle_of("t5"), bundle_of("marian")]
    made.append(bundle_of("bert"))
    return [*(bundle.folder for bundle in made), trained("rnn"), trained("attention-rnn")]


def test_every_family_gives_its_results_on_the_cpu(gpu, bundles):
    with (
        serve(*bundles, "--device", "cpu", "--precision", "fp16") as reference,
        serve(*bundles, "--device", "cuda", env=gpu) as server,
        Client(reference.address) as cpu,
        Client(server.address) as cuda,
    ):
        models = [model for model in cuda.list_models() if model.languages]
        assert len(models) == len(bundles) - 1
        for model in models:
            pair = model.languages[0]
            where = {
                "model": model.name,
                "source_language": pair.source_languages[0],
                "to": pair.target_languages[-1],
            }
            for beam in (1, 4):
                how = {"beam": beam, "raw": True, "max_length": 12, **where}
                found = [each.translate_batch(TEXTS * 3, **how) for each in (cpu, cuda)]
                scores = [
                    [result.sentences[0].hypotheses[0].log_probability for result in own]
                    for own in found
                ]
                assert np.median(np.abs(np.subtract(*scores))) < 0.15, model.name
            pairs = [*zip(TEXTS, reversed(TEXTS), strict=True)]
            scored = [
                [s.log_probability for s in c.score_batch(pairs, **where)] for c in (cpu, cuda)
            ]
            assert scored[1] == pytest.approx(scored[0], rel=0.02), model.name
        judged = [[s.quality for s in client.judge_batch(pairs)] for client in (cpu, cuda)]
        assert judged[1] == pytest.approx(judged[0], abs=0.02)
        assert_ran_well_on_cuda(server)


@pytest.fixture(scope="module")
def server(gpu, gpu_user):
    """Device auto fetches and exports t5-small and Firefox's model. Two workers feed the GPU."""
    flags = ["--workers", 2, "--metrics-port", 0]
    with serve("google-t5/t5-small", "firefox:en-pt", *flags, env=gpu_user | gpu) as running:
        yield running
        assert_ran_well_on_cuda(running)


@pytest.fixture(scope="module")
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize(
    ("to", "first"), [("de", "Peter schlief früh."), ("pt", "Pedro dormiu cedo.")]
)
def test_real_models_translate_alone_in_bulk_and_as_a_stream(client, to, first, beam):
    how = {"to": to, "source_language": "en", "beam": beam}
    alone = [client.translate(text, **how) for text in NEWS[:3]]
    assert alone[0].text == first
    assert "120" in alone[2].text
    assert not any(result.warnings for result in alone)
    together = client.translate_batch(NEWS * 3, **how)
    assert [result.text for result in together[:3]] == [result.text for result in alone]
    assert "".join(each.piece for each in client.translate_stream(NEWS[1], **how)) == alone[1].text


def test_tags_terms_and_links_are_where_they_belong(client):
    how = {"source_language": "en", "to": "pt"}
    tagged = client.translate("I have <b>read</b> the <i>red</i> book.", format="html", **how)
    assert tagged.text == "Eu <b>li</b> o livro <i>vermelho</i>."
    assert "cabana" in client.translate(NEWS[1], glossary={"house": "cabana"}, **how).text
    french = {"source_language": "en", "to": "fr", "method": "attention"}
    links = client.align(NEWS[1], "La maison rouge est très petite.", **french).links
    assert {(1, 2), (2, 1), (5, 5)} <= {(link.source_index, link.target_index) for link in links}


def test_an_invention_is_caught(client):
    text = "The bathroom was dirty and smelled bad."
    assert "Frühstück" in client.translate(text, to="de", raw=True).text
    assert "schmutzig" in client.translate(text, to="de").text


def test_a_cancelled_call_frees_its_rows(server, client):
    async def scenario():
        async with AsyncClient(server.address) as own:
            texts = [f"{NEWS[3]} {number}" for number in range(2000)]
            how = {"to": "pt", "source_language": "en", "raw": True, "min_length": 200}
            call = asyncio.create_task(own.translate_batch(texts, max_length=201, beam=4, **how))
            await asyncio.to_thread(eventually, lambda: metric(server, "running_rows"))
            call.cancel()

    asyncio.run(scenario())
    eventually(lambda: not metric(server, "running_rows") + metric(server, "queue_sentences"))
    steps = eventually(lambda: settled(lambda: metric(server, "step_seconds_count")))
    assert client.translate(NEWS[0], to="pt", source_language="en").text == "Pedro dormiu cedo."
    eventually(lambda: metric(server, "step_seconds_count") > steps)


def settled(read):
    before = read()
    time.sleep(1)
    return before if read() == before else None


def test_a_model_learns_on_the_gpu_and_is_served_there(gpu, real, tmp_path):
    """The simulated GPU has no PyTorch, so there a few steps on the CPU stand in."""
    flags = ["--device", "cuda", "--mixed-precision", "auto", "--minutes", 1]
    flags = flags if real else ["--steps", 5, "--precision", "fp16"]
    done = wordferry(*train_arguments("transformer", tmp_path, *flags))
    assert done.returncode == 0, done.stderr
    sources, targets = (
        (tmp_path / f"corpus.{side}").read_text().splitlines()[:20] for side in ("en", "eo")
    )
    with (
        serve(tmp_path / "transformer", "--device", "cuda", env=gpu) as server,
        Client(server.address) as client,
    ):
        results = client.translate_batch(sources, to="eo", raw=True, max_length=30)
        assert_ran_well_on_cuda(server)
    right = sum(result.text == target for result, target in zip(results, targets, strict=True))
    assert right >= 15 if real else len(results) == 20
