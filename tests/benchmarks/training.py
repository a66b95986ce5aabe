"""Trains each family on Multi30k English to German, and fine-tunes t5-small on it."""

import html
import re
import statistics
import subprocess
import timeit
from pathlib import Path

import sacrebleu
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from benchmarks import setting, trained
from support.processes import COMMAND, serve
from wordferry.text.reading import read_lines
from wordferry_client import Client

SETS = ("train", "val", "test_2016_flickr")
FILES = [f"multi30k/{name}.{language}.gz" for name in SETS for language in ("en", "de")]
RUNS = {
    "transformer": ("transformer", "--minutes", 59),
    "attention-rnn": ("attention-rnn", "--minutes", 20),
    "rnn": ("rnn", "--minutes", 20),
    "phrase": ("phrase",),
    "fine-tuned": ("transformer", "--minutes", 15, "--init", setting.MODEL),
}
LENGTHS = "8,10,12,14,17"


def sides(data, name, prefix=""):
    english, german = (data / "multi30k" / f"{name}.{language}.gz" for language in ("en", "de"))
    return [f"--{prefix}source", english, f"--{prefix}target", german, "--from", "en", "--to", "de"]


def tokenised_bleu(translations, references):
    """As papers on Multi30k score: lower case, and Moses's normaliser and tokeniser."""
    normaliser, tokeniser = MosesPunctNormalizer("de"), MosesTokenizer("de")

    def prepared(path):
        lines = (normaliser.normalize(line.lower()) for line in read_lines(str(path)))
        return [html.unescape(tokeniser.tokenize(line, return_str=True)) for line in lines]

    sets = prepared(translations), [prepared(references)]
    return sacrebleu.corpus_bleu(*sets, tokenize="none", force=True).score


def speed(server, sources):
    """Sentences a second in one batch call; the median of three."""
    with Client(server.address) as client:
        seconds = timeit.repeat(
            lambda: client.translate_batch(sources, to="de"), repeat=3, number=1
        )
    return len(sources) / statistics.median(seconds)


def row(args, name, bundle):
    test, kept = sides(args.data, SETS[2]), args.work / f"{bundle.name}.de"
    with serve(bundle, "--device", "cpu", "--threads", 1, command=trained.ON_ONE_CORE) as server:
        scores = trained.evaluate(server, name, *test, "--output", kept)
        rate = speed(server, list(read_lines(str(test[1]))))
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    setting.note(f"{name}: {scores}")
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 976.6
    served = (p for p in bundle.rglob("*") if p.is_file() and p.name != "weights.safetensors")
    size = sum(path.stat().st_size for path in served) / 1e6
    found = (scores["bleu"], scores["chrf"], tokenised_bleu(kept, test[3]), trained.minutes(bundle))
    return [
        name,
        *(f"{number:.1f}" for number in found),
        f"{rate:.0f}",
        f"{size:.1f}",
        f"{peak:.0f}",
    ]


def main():
    parser = trained.parser(__doc__, FILES)
    parser.add_argument("--only", action="append", choices=RUNS, help="may be repeated")
    args = parser.parse_args()
    text = [*sides(args.data, "train"), *sides(args.data, "val", "dev-")]
    bundles = {name: trained.train(args, name, *RUNS[name], *text) for name in args.only or RUNS}
    compared = {name: bundle for name, bundle in bundles.items() if name != "fine-tuned"}
    if "fine-tuned" in bundles:
        bundles[setting.MODEL] = setting.export(args.work, "int8")
    rows = [row(args, name, bundle) for name, bundle in bundles.items()]
    setting.print_machine("torch", "sacrebleu")
    header = ["Model", "BLEU", "chrF", "Tokenised BLEU", "Training (minutes)"]
    setting.print_table([*header, "Sentences a second", "Size (MB)", "Peak memory (MB)"], rows)
    if compared:
        flags = [*sides(args.data, SETS[2]), *(f"--model={path}" for path in compared.values())]
        flags += ["--lengths", LENGTHS, "--plot", args.work / "bleu-by-length.png"]
        subprocess.run([*COMMAND, "evaluate", "--device", "cpu", *flags], check=True)


if __name__ == "__main__":
    main()
