"""The server's start-up time and resident memory."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import loading, setting
from support.processes import serve
from wordferry_client import Client


def megabytes(server, field):
    return f"{loading.megabytes(server.process.pid, field):.0f} MB"


def main():
    args = setting.parser(__doc__).parse_args()
    sentences = [english for english, _ in setting.ntrex(args.data)]
    bundle = setting.export(args.work, "int8")
    starts = []
    for _ in range(5):
        started = time.perf_counter()
        with serve(bundle, "--device", "cpu") as server, Client(server.address) as client:
            client.list_models()
            starts.append(time.perf_counter() - started)
    rows = [["from start to the first answer, median of 5", f"{statistics.median(starts):.2f} s"]]

    news = setting.spread(sentences, 256)
    long = [" ".join(sentences[start : start + 10]) for start in range(0, 160, 10)]
    loads = [(news, 1), (news, 4), (news[:32], 16), (long, 1), (long, 4)]
    with serve(bundle, "--device", "cpu") as server, Client(server.address) as client:
        rows.append(["resident, idle", megabytes(server, "VmRSS")])

        def send(load):
            return client.translate_batch(load[0], to="de", beam=load[1], split=False)

        for load in loads[:2]:
            send(load)
        with ThreadPoolExecutor(len(loads)) as pool:
            list(pool.map(send, loads))
        rows.append(["resident, peak with a full batch", megabytes(server, "VmHWM")])
        time.sleep(5)
        rows.append(["resident, idle again 5 s later", megabytes(server, "VmRSS")])
    setting.print_machine()
    setting.print_table(["int8 t5-small", "measured"], rows)


if __name__ == "__main__":
    main()
