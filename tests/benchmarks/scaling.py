"""What the front costs, and what a second worker gives for each processor-second."""

import asyncio
import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from benchmarks import loading, setting, subjects
from support.processes import serve
from wordferry_client import AsyncClient, Client

CALLERS = 64
NO_WORDS = ["12"] * 2000  # the model stays idle, so these come as fast as two cores allow
# It answers every call with the same bytes, so its time is gRPC's own.
BARE = """
import asyncio, grpc, sys
async def main(answer):
    async def handle(request, context): return answer
    methods = {"Translate": grpc.unary_unary_rpc_method_handler(handle)}
    server = grpc.aio.server()
    server.add_registered_method_handlers("wordferry.v1.TranslationService", methods)
    print(server.add_insecure_port("127.0.0.1:0"), flush=True)
    await server.start()
    await server.wait_for_termination()
asyncio.run(main(bytes.fromhex(sys.argv[1])))
"""


def processor_seconds(pid):
    return time.clock_gettime(~pid << 3 | 2)  # Linux's clock for another process


def spent(pid, work, count):
    """Microseconds for each of `count`: of the process, of it with its children, and in all."""
    pids = [pid, *(child.pid for child in psutil.Process(pid).children())]
    before, began = [*map(processor_seconds, pids)], time.perf_counter()
    work()
    each = [processor_seconds(pid) - start for pid, start in zip(pids, before, strict=True)]
    return [1e6 * part / count for part in (each[0], sum(each), time.perf_counter() - began)]


def pin(pids, cores):
    for thread in (thread for pid in pids for thread in psutil.Process(pid).threads()):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, cores)


@contextmanager
def bare_server(translation):
    answer = b"\n" + _varint(translation.ByteSize()) + translation.SerializeToString()
    command = [sys.executable, "-c", BARE, answer.hex()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.pid, f"127.0.0.1:{process.stdout.readline().strip()}"
        finally:
            process.kill()


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def one_by_one(server, bare, texts, callers, **options):
    """Microseconds a call: of the front, of it with its workers, and of the bare server.

    Every call goes to both servers, so that they see the same rate and the same busy machine.
    """

    async def run():
        async with AsyncClient(server.address) as client, AsyncClient(bare[1]) as mirror:

            async def call(own):
                for text in own:
                    await client.translate(text, **options)
                    await mirror.translate(text, **options)

            await asyncio.gather(*(call(texts[at::callers]) for at in range(callers)))

    before = processor_seconds(bare[0])
    front, whole, _ = spent(server.process.pid, lambda: loading.wait(run()), len(texts))
    return front, whole, 1e6 * (processor_seconds(bare[0]) - before) / len(texts)


def measure(subject, repeats):
    texts, options = [source for source, _ in subject.pairs], {"to": subject.to, "beam": 1}
    flags, rounds = [subject.bundle, "--device", "cpu", "--threads", 1], []
    with (
        serve(*flags, "--workers", 1) as one,
        serve(*flags, "--workers", 2) as two,
        Client(one.address) as first,
        Client(two.address) as second,
        bare_server(first.translate(texts[0], **options)) as bare,
    ):
        cores, workers = loading.cores(2), psutil.Process(two.process.pid).children()
        others = [os.getpid(), *(worker.pid for worker in workers)]
        for _ in range(repeats + 1):
            bulk = [
                spent(
                    server.process.pid,
                    partial(client.translate_batch, texts, **options),
                    len(texts),
                )
                for server, client in ((one, first), (two, second))
            ]
            # On a large machine, the front has a core to itself.
            pin([two.process.pid, bare[0]], cores[:1])
            pin(others, cores[1:])
            calls = [
                one_by_one(two, bare, *own, **options)
                for own in ((texts, CALLERS), (NO_WORDS, CALLERS))
            ]
            pin([two.process.pid, *others], cores)
            rounds.append([*bulk, *calls])
    alone, bulk, busy, fast = ([*zip(*each, strict=True)] for each in zip(*rounds[1:], strict=True))
    middle = statistics.median
    worker = middle(busy[1]) - middle(busy[0])
    return [
        subject.name,
        setting.ratios(alone[1], bulk[1]),
        setting.ratios(alone[2], bulk[2]),
        f"{middle(bulk[0]):.0f}",
        *(f"{middle(own[0]) - middle(own[2]):.0f} + {middle(own[2]):.0f}" for own in (busy, fast)),
        f"{(middle(bulk[1]) - middle(bulk[0])) / middle(bulk[0]):.0f}",
        " to ".join(f"{worker / middle(own[0]):.0f}" for own in (busy, fast)),
    ]


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    parser.set_defaults(device="cpu", threads=1)
    args = parser.parse_args()
    made = [make(args) for make in (subjects.firefox, subjects.trained)]
    os.sched_setaffinity(0, loading.cores(2))
    header = [
        *("greedy", "two workers for each processor-second", "for each second"),
        *(
            "front µs a sentence in bulk",
            f"a call of {CALLERS} at once, ours + gRPC's",
            "at the highest rate",
        ),
        *("cores that it feeds: in bulk", "by calls"),
    ]
    rows = [measure(subject, args.repeats) for subject in made]
    setting.print_machine()
    setting.print_table(header, rows)


if __name__ == "__main__":
    main()
