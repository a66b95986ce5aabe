"""Each method through the Align RPC: error rates, speed, and what it costs translation."""

import os
import statistics
import subprocess
import threading
import time
from contextlib import contextmanager

import torch
import transformers

from benchmarks import gold, setting
from support.processes import COMMAND, serve
from wordferry_client import Client

LABSE, BERT = "sentence-transformers/LaBSE", "google-bert/bert-base-multilingual-cased"
LAYERS = 8
SYMMETRIZATIONS = ("average", "intersection", "grow-diag-final-and")
SPEED_PAIRS, PAIRS_IN_A_TURN = 400, 200


def train(data, work):
    english, french = gold.paths(data, gold.HANSARDS)
    arguments = ["--source", english, "--target", french, "--encoding", "latin-1"]
    arguments += ["--from", "en", "--to", "fr", "--out", work / "hansards", "--force"]
    subprocess.run([*COMMAND, "train", "aligner", *arguments], check=True)
    return work / "hansards"


def quality(client, french, hindi):
    def align(test, to, models, **options):
        languages = {"source_language": "en", "to": to}
        return gold.links_of(client.align_batch(test.pairs, model=models, **languages, **options))

    rows = []
    for name, models in {
        "attention, t5-small": [setting.MODEL],
        "embedding, LaBSE": [LABSE],
        "embedding, multilingual BERT": [BERT],
        "statistical, Hansards": ["hansards"],
        "combined: t5-small and LaBSE": [setting.MODEL, LABSE],
        "combined: those and Hansards": [setting.MODEL, LABSE, "hansards"],
    }.items():
        start = time.perf_counter()
        links = [align(french, "fr", models, symmetrization=how) for how in SYMMETRIZATIONS]
        rate = len(links) * len(french.pairs) / (time.perf_counter() - start)
        rows.append((name, *map(french.error_rate, links), f"{rate:.0f}"))
    setting.print_table(("English–French AER", *SYMMETRIZATIONS, "Pairs a second"), rows)
    rows = [
        (
            model,
            *(
                hindi.error_rate(align(hindi, "hi", model, symmetrization=s))
                for s in SYMMETRIZATIONS
            ),
        )
        for model in (LABSE, BERT)
    ]
    setting.print_table(("English–Hindi AER", *SYMMETRIZATIONS), rows)


def beside_translation(client, french):
    """One caller translates a sentence at a time while another aligns without a pause."""
    texts = [" ".join(source) for source, _ in setting.spread(french.pairs, 60)]

    def latencies():
        times = []
        for text in texts:
            start = time.perf_counter()
            client.translate(text, to="de")
            times.append(1000 * (time.perf_counter() - start))
        return f"{statistics.median(times):.0f}", f"{statistics.quantiles(times, n=20)[-1]:.0f}"

    @contextmanager
    def repeating(call):
        stop = threading.Event()

        def repeat():
            while not stop.is_set():
                call()

        thread = threading.Thread(target=repeat)
        thread.start()
        time.sleep(1)
        yield
        stop.set()
        thread.join()

    rows = [("nothing", *latencies())]
    with repeating(lambda: client.translate_batch(texts * 4, to="fr")):
        rows.append(("bulk translation", *latencies()))
    for method in ("attention", "embedding", "statistical"):
        with repeating(lambda m=method: client.align_batch(french.pairs, to="fr", method=m)):
            rows.append((method, *latencies()))
    setting.print_table(("Translation beside", "Median ms", "95th percentile"), rows)


class PyTorchAligner:
    """The same layers in transformers, with sorted batches and awesome-align's rule for links."""

    def __init__(self):
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(LABSE)
        self._model = transformers.AutoModel.from_pretrained(
            LABSE, num_hidden_layers=LAYERS, add_pooling_layer=False
        ).eval()

    @torch.inference_mode()
    def align(self, pairs, batch_size):
        encoded = self._tokenizer(
            [side for pair in pairs for side in pair], is_split_into_words=True
        )
        ids, vectors = encoded.input_ids, {}
        order = sorted(range(len(ids)), key=lambda index: len(ids[index]))
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            padded = self._tokenizer.pad(
                {"input_ids": [ids[i] for i in batch]}, return_tensors="pt"
            )
            for index, states in zip(batch, self._model(**padded).last_hidden_state, strict=True):
                vectors[index] = states[1 : len(ids[index]) - 1]
        links = []
        for source in range(0, len(ids), 2):
            scores = vectors[source] @ vectors[source + 1].T
            cells = ((scores.softmax(0) > 0.001) & (scores.softmax(1) > 0.001)).nonzero().tolist()
            rows, columns = encoded.word_ids(source), encoded.word_ids(source + 1)
            links.append({(rows[i + 1], columns[j + 1]) for i, j in cells})
        return links


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def pin(cores):
    """Every thread of this process, and so the servers that it starts."""
    for thread in os.scandir("/proc/self/task"):
        os.sched_setaffinity(int(thread.name), cores)
    torch.set_num_threads(len(cores))


def embedding_speed(bundle, french, rounds):
    baseline, pairs = PyTorchAligner(), french.pairs[:SPEED_PAIRS]
    turns = [pairs[i : i + PAIRS_IN_A_TURN] for i in range(0, len(pairs), PAIRS_IN_A_TURN)]
    cores, rows = sorted(os.sched_getaffinity(0)), []
    for count in sorted({1, len(cores)}, reverse=True):
        pin(cores[:count])
        baseline.align(pairs[:16], 16)
        size = min((8, 16, 32, 64), key=lambda size: seconds(baseline.align, turns[0], size))
        with serve(bundle, "--device", "cpu") as server, Client(server.address) as client:
            times = [
                [(seconds(client.align_batch, t), seconds(baseline.align, t, size)) for t in turns]
                for _ in range(rounds)
            ]
        totals = [[sum(side) for side in zip(*turn, strict=True)] for turn in times]
        ratios = sorted(theirs / ours for ours, theirs in totals)
        rates = [
            f"{len(pairs) / statistics.median(side):.1f}" for side in zip(*totals, strict=True)
        ]
        ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f}–{ratios[-1]:.2f})"
        rows.append((count, *rates, size, ratio))
    pin(cores)
    setting.print_table(("Cores", "Wordferry", "PyTorch", "Its batch", "× PyTorch (range)"), rows)
    print(f"The PyTorch baseline's AER: {french.error_rate(baseline.align(french.pairs, 16))}\n")


def main():
    parser = setting.parser(__doc__, (*gold.FRENCH, *gold.HINDI, *gold.HANSARDS))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    french, hindi = gold.french(args.data, args.work), gold.hindi(args.data)
    bundles = [setting.export(args.work, "int8", model) for model in (setting.MODEL, LABSE, BERT)]
    bundles.append(train(args.data, args.work))
    setting.print_machine("torch", "transformers")
    with serve(*bundles, "--device", "cpu") as server, Client(server.address) as client:
        quality(client, french, hindi)
        beside_translation(client, french)
    embedding_speed(bundles[1], french, args.rounds)


if __name__ == "__main__":
    main()
