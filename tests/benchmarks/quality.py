"""Agreement with transformers, and independence from other sentences."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

from benchmarks import setting
from benchmarks.reference import Transformers
from support.processes import serve
from wordferry_client import AsyncClient, Client

BEAMS = (1, 4)
CALLERS = 24


async def under_mixed_load(address, sentences):
    """Each sentence at each beam, shuffled into unary, streaming and batch calls.

    Other callers meanwhile score, use other beams and languages, and give up half way.
    """
    generator = random.Random(0)
    todo = {beam: generator.sample(range(len(sentences)), len(sentences)) for beam in BEAMS}
    results = {beam: {} for beam in BEAMS}

    async def call(client):
        while left := [beam for beam in BEAMS if todo[beam]]:
            beam, kind = generator.choice(left), generator.choice(["unary", "stream", "batch"])
            count = min(len(todo[beam]), generator.randint(2, 12) if kind == "batch" else 1)
            chosen = [todo[beam].pop() for _ in range(count)]
            texts = [sentences[index] for index in chosen]
            if kind == "batch":
                answers = await client.translate_batch(texts, to="de", beam=beam)
            elif kind == "unary":
                answers = [await client.translate(texts[0], to="de", beam=beam)]
            else:
                stream = [m async for m in client.translate_stream(texts[0], to="de", beam=beam)]
                answers = [stream[-1].translation]
                assert "".join(message.piece for message in stream) == answers[0].text
            results[beam].update(zip(chosen, answers, strict=True))

    async def disturb(client):
        while any(todo.values()):
            text = generator.choice(sentences)
            await client.score(text, text, to="ro")
            beam = generator.choice([2, 3, 7])
            task = asyncio.create_task(client.translate(text, to="fr", beam=beam))
            await asyncio.wait([task], timeout=generator.uniform(0, 4))
            task.cancel()

    async with AsyncClient(address) as client:
        await asyncio.gather(disturb(client), *(call(client) for _ in range(CALLERS)))
    return {beam: [results[beam][index] for index in range(len(sentences))] for beam in BEAMS}


def one_at_a_time(address, sentences):
    with Client(address) as client:
        return {
            beam: [client.translate(s, to="de", beam=beam) for s in sentences] for beam in BEAMS
        }


def in_one_batch(address, sentences):
    """Raw, since transformers does nothing to a text."""
    with Client(address) as client:
        return {b: client.translate_batch(sentences, to="de", beam=b, raw=True) for b in BEAMS}


def with_transformers(sentences):
    reference = Transformers()
    return {beam: [reference.translate(s, beam) for s in sentences] for beam in BEAMS}


def equal(first, second):
    return f"{sum(a == b for a, b in zip(first, second, strict=True)):,} of {len(first):,}"


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--sentences", type=int, default=1997)
    parser.add_argument("--compared", type=int, default=200, help="with transformers")
    args = parser.parse_args()
    pairs = setting.spread(setting.ntrex(args.data), args.sentences)
    sentences = [english for english, _ in pairs]
    bundles = {precision: setting.export(args.work, precision) for precision in ("int8", "fp32")}

    compared = setting.spread(sentences, args.compared)

    def on_server(precision, work):
        with serve(bundles[precision], "--device", "cpu", "--threads", 1) as server:
            return work(server.address, sentences)

    setting.note("Translating. Nothing here is timed, so the four parts run side by side.")
    with ThreadPoolExecutor(4) as pool:
        parts = [
            pool.submit(on_server, "int8", one_at_a_time),
            pool.submit(on_server, "int8", lambda *a: asyncio.run(under_mixed_load(*a))),
            pool.submit(on_server, "fp32", lambda address, _: in_one_batch(address, compared)),
            pool.submit(with_transformers, compared),
        ]
    alone, mixed, exact, reference = (part.result() for part in parts)

    rows = []
    for beam in BEAMS:
        raw, theirs = [result.text for result in exact[beam]], reference[beam]
        for ours, expected in zip(raw, theirs, strict=True):
            if ours != expected:
                setting.note(f"Beam {beam}\n  ours:         {ours!r}\n  transformers: {expected!r}")
        rows.append(
            [
                beam,
                equal(raw, theirs),
                equal(alone[beam], mixed[beam]),  # whole messages, so scores to the last bit
            ]
        )
    setting.print_machine("transformers")
    header = [
        "beam",
        "fp32 text = transformers",
        "int8 alone = under load",
    ]
    setting.print_table(header, rows)


if __name__ == "__main__":
    main()
