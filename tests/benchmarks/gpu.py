"""On a GPU: source words a second in bulk with default settings, and BLEU against fp32."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import setting
from support.processes import serve
from wordferry_client import Client


def translated(client, pairs, to):
    return [result.text for result in client.translate_batch([text for text, _ in pairs], to=to)]


def words_a_second(client, pairs, to, copies):
    """Several calls at once, so that the batches stay full. No call shares another's work."""
    texts, began = [text for text, _ in pairs], time.perf_counter()
    with ThreadPoolExecutor(copies) as pool:
        [*pool.map(lambda _: client.translate_batch(texts, to=to), range(copies))]
    return copies * sum(len(text.split()) for text in texts) / (time.perf_counter() - began)


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--sentences", type=int, default=997)
    parser.add_argument("--calls", type=int, default=8, help="at once")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    files, flores = setting.firefox_files(args)
    rows = []
    for name, model, corpus, to in (
        ("Firefox's model", str(files), flores, "pt"),
        ("t5-small", setting.MODEL, setting.ntrex(args.data), "de"),
    ):
        pairs, scores = setting.spread(corpus, args.sentences), []
        for precision, device in (("fp32", "cpu"), ("fp16", "cuda")):
            flags = [setting.export(args.work, precision, model), "--device", device]
            with serve(*flags, env=setting.EVERY_CORE) as server, Client(server.address) as client:
                scores.append(f"{setting.bleu(translated(client, pairs, to), pairs):.2f}")
                rounds = range((args.repeats + 1) * (device == "cuda"))
                rates = [words_a_second(client, pairs, to, args.calls) for _ in rounds][1:]
        rows.append([name, f"{statistics.median(rates):,.0f}", *scores])
    setting.print_table(["", "Source words a second", "BLEU: fp32, CPU", "fp16, GPU"], rows)


if __name__ == "__main__":
    main()
