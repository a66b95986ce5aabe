"""What every benchmark needs: the model, the sentences and a table to print."""

import argparse
import math
import platform
import re
import statistics
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import sacrebleu

from support.firefox import fetch_students
from support.processes import COMMAND
from wordferry.base.errors import SetupError
from wordferry.engine.gpu.cards import start_cards
from wordferry.engine.runtime import ort
from wordferry.text.reading import read_lines

MODEL = "google-t5/t5-small"
PROMPT = "translate English to German: "
FILES = ("newstest2019-src.eng.txt", "newstest2019-ref.deu.txt")
FLORES = ("dev.en", "dev.pt")
EVERY_CORE = {"WORDFERRY_WORKERS": ""}  # a test's server otherwise has one worker
PRECISIONS = {"cpu": "int8", "cuda": "fp16"}
SEARCHES = {1: "greedy", 4: "beam 4"}


def parser(description, files=FILES, devices=False):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help=f"a folder with {', '.join(files)}")
    made.add_argument("--work", type=Path, default=Path("build/bench"), help="for exported models")
    if devices:
        made.add_argument("--device", type=_usable, choices=PRECISIONS, default="cpu")
    return made


def _usable(device):
    if device == "cuda":
        try:
            start_cards("0", math.inf)[0].close()
        except SetupError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
    return device


def length_limit(source_tokens):
    """The server's default."""
    return min(3 * source_tokens + 16, 512)


def parallel(data, folder, names):
    """(English, German) pairs."""
    for place in (data / folder, data / "NTREX-128", data):
        if all((place / name).is_file() for name in names):
            return list(zip(*(read_lines(str(place / name)) for name in names), strict=True))
    sys.exit(f"{data} lacks {' or '.join(names)}. docs/benchmarks.md says where to get them.")


def ntrex(data, language="deu"):
    return parallel(data, "ntrex", (FILES[0], FILES[1].replace("deu", language)))


def firefox_files(args):
    """The folder of Firefox's English to Portuguese, and FLORES's pairs."""
    args.work.mkdir(parents=True, exist_ok=True)
    if not (files := args.work / "enpt").exists():
        fetch_students(args.work)
    return files, parallel(args.data, "flores", FLORES)


def spread(items, count):
    """`count` items at even steps, since neighbouring sentences come from one article."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def export(work, precision, model=MODEL):
    """A fresh bundle, so that a run measures the code as it is now."""
    out = work / f"{model.rpartition('/')[2]}-{precision}"
    arguments = ["export", model, "--out", out, "--precision", precision, "--force"]
    subprocess.run([*COMMAND, *arguments], check=True)
    return out


def bleu(translations, pairs):
    return sacrebleu.corpus_bleu(translations, [[german for _, german in pairs]]).score


def ratios(ours, theirs):
    """The median and the range, each ratio taken within one round."""
    each = [a / b for a, b in zip(ours, theirs, strict=True)]
    return f"{statistics.median(each):.2f} ({min(each):.2f}–{max(each):.2f})"


def share(count, total):
    return f"{count / total:.1%} ({count:,} of {total:,})"


def note(message):
    print(message, file=sys.stderr, flush=True)


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def processor():
    """Its name, and those of its features that decide the speed of products."""
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", info)
    flags = [flag for flag in ("avx2", "avx512f", "avx512_vnni", "avx_vnni") if f" {flag}" in info]
    return name[1] if name else platform.machine(), flags


def print_machine(*packages, device="cpu"):
    if device == "cuda":
        subprocess.run(["nvidia-smi", "--list-gpus"], check=True)
    name, flags = processor()
    print(f"{name} ({', '.join(flags)}); ", end="")
    named = (f"{package} {version(package)}" for package in packages)
    print(", ".join([f"onnxruntime {ort.__version__}", *named]), end="\n\n")
