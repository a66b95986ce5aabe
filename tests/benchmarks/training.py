"""Trains each neural family on Multi30k English to German, and fine-tunes t5-small on it."""

import html
import subprocess

import sacrebleu
from sacremoses import MosesPunctNormalizer, MosesTokenizer

from benchmarks import setting, trained
from support.processes import COMMAND, serve
from wordferry.text.files import read_lines

SETS = ("train", "val", "test_2016_flickr")
FILES = [f"multi30k/{name}.{language}.gz" for name in SETS for language in ("en", "de")]
RUNS = {
    "transformer": ("transformer", "--minutes", 59),
    "attention-rnn": ("attention-rnn", "--minutes", 20),
    "rnn": ("rnn", "--minutes", 20),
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


def row(args, server, name, bundle):
    test, kept = sides(args.data, SETS[2]), args.work / f"{bundle.name}.de"
    scores = trained.evaluate(server, name, *test, "--output", kept)
    setting.note(f"{name}: {scores}")
    cost = ["", "", ""]
    if (bundle / "training.json").exists():
        past = trained.history(bundle)
        cost = [f"{past['seconds'] / 60:.0f}", f"{past['step']:,}", f"{past['bleu']:.1f}"]
    found = (scores["bleu"], scores["chrf"], tokenised_bleu(kept, test[3]))
    return [name, *cost, *(f"{score:.1f}" for score in found)]


def main():
    parser = trained.parser(__doc__, FILES)
    parser.add_argument("--only", action="append", choices=RUNS, help="may be repeated")
    args = parser.parse_args()
    text = [*sides(args.data, "train"), *sides(args.data, "val", "dev-")]
    bundles = {name: trained.train(args, name, *RUNS[name], *text) for name in args.only or RUNS}
    compared = [f"--model={name}" for name in bundles if name != "fine-tuned"]
    if "fine-tuned" in bundles:
        bundles[setting.MODEL] = setting.export(args.work, "int8")
    with serve(*bundles.values(), "--device", "cpu") as server:
        rows = [row(args, server, name, bundle) for name, bundle in bundles.items()]
        setting.print_machine("torch", "onnxruntime", "sacrebleu")
        header = ["Model", "Minutes", "Steps", "Validation BLEU", "BLEU", "chrF", "Tokenised BLEU"]
        setting.print_table(header, rows)
        if compared:
            flags = [*sides(args.data, SETS[2]), *compared, "--server", server.address]
            flags += ["--lengths", LENGTHS, "--plot", args.work / "bleu-by-length.png"]
            subprocess.run([*COMMAND, "evaluate", *flags], check=True)


if __name__ == "__main__":
    main()
