"""What a busy phrase-based model costs a neural one in the same server."""

import statistics
import threading
import time
from contextlib import contextmanager

from benchmarks import setting, trained, training
from support.processes import serve
from wordferry.text.reading import read_lines
from wordferry_client import Client

NEURAL = setting.MODEL


@contextmanager
def kept_busy(client, sources):
    """Yields a list that gets the sentences a second of each finished batch."""
    rates, stop = [], threading.Event()

    def work():
        while not stop.is_set():
            began = time.monotonic()
            client.translate_batch(sources, to="de", model="phrase")
            rates.append(len(sources) / (time.monotonic() - began))

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield rates
    finally:
        stop.set()
        thread.join()


def latencies(client, sources):
    seconds = []
    for source in sources:
        began = time.monotonic()
        client.translate(source, to="de", model=NEURAL)
        seconds.append(time.monotonic() - began)
    cuts = statistics.quantiles(seconds, n=20)
    return [f"{1000 * cut:.0f}" for cut in (cuts[9], cuts[18])]


def main():
    args = trained.parser(__doc__, training.FILES).parse_args()
    text = [*training.sides(args.data, "train"), *training.sides(args.data, "val", "dev-")]
    bundles = trained.train(args, "phrase", "phrase", *text), setting.export(args.work, "int8")
    sources = list(read_lines(str(args.data / "multi30k" / "val.en.gz")))
    with (
        serve(*bundles, "--device", "cpu", "--threads", 1) as server,
        Client(server.address) as client,
    ):
        rows = [["Idle", *latencies(client, sources[:200]), ""]]
        with kept_busy(client, sources[:500]) as rates:
            busy = latencies(client, sources[:200])
        rows.append(["Busy", *busy, f"{statistics.median(rates):.0f}"])
    setting.print_machine("numba")
    setting.print_table(["Phrase model", "Median (ms)", "p95 (ms)", "Its sentences a second"], rows)


if __name__ == "__main__":
    main()
