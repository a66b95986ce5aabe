"""What verifying sentences costs and changes, and how well the two scores tell good from bad."""

import csv
import os
import time
from bisect import bisect_left, bisect_right

from benchmarks import gold, setting
from benchmarks.alignment import LABSE
from support.firefox import fetch_students
from support.processes import serve
from wordferry.report.evaluation import ranking
from wordferry_client import Client, WarningCode

HALLUCINATIONS = ("hallucinations/annotated_corpus.csv",)
LABELS = ("repetitions", "strong-unsupport", "full-unsupport")
TURN = 250  # sentences, after which the other setting has its turn
DEVELOPMENT = 3  # the judge's two constants were chosen on every third row


def verification(client, pairs, to):
    """Which of the two goes first changes with each turn."""
    results, seconds = {False: [], True: []}, {False: 0.0, True: 0.0}
    client.translate_batch([source for source, _ in pairs[:32]], to=to)
    for turn, start in enumerate(range(0, len(pairs), TURN)):
        sources = [source for source, _ in pairs[start : start + TURN]]
        for verify in (bool(turn % 2), not turn % 2):
            began = time.perf_counter()
            results[verify] += client.translate_batch(sources, to=to, verify=verify)
            seconds[verify] += time.perf_counter() - began
    plain, texts = ([result.text for result in results[verify]] for verify in (False, True))
    codes = [warning.code for result in results[True] for warning in result.warnings]
    sentences = sum(len(result.sentences) for result in results[True])
    return [
        f"{setting.bleu(plain, pairs):.2f} → {setting.bleu(texts, pairs):.2f}",
        sum(map(str.__ne__, plain, texts)),
        setting.share(codes.count(WarningCode.WARNING_CODE_WITHHELD), sentences),
        f"{1 - seconds[False] / seconds[True]:.1%}",
        *(f"{each:.3f}" for each in rankings(results[True], pairs)),
    ]


def rankings(results, pairs):
    """Of the lines that are one sentence, which was not withheld."""
    rows = [
        (s.quality, s.hypotheses[0].log_probability / s.hypotheses[0].token_count, r.text, target)
        for r, (_, target) in zip(results, pairs, strict=True)
        for s in r.sentences
        if len(r.sentences) == 1 and s.hypotheses[0].token_count
    ]
    quality, likelihood, *texts = zip(*rows, strict=True)
    return ranking(quality, *texts), ranking(likelihood, *texts)


def auroc(scored):
    """The chance, in percent, that a hallucination scores under a translation that is none."""
    bad = sorted(score for score, label in scored if label)
    good = [score for score, label in scored if not label]
    under = sum(bisect_left(bad, score) + bisect_right(bad, score) for score in good) / 2
    return f"{100 * under / len(bad) / len(good):.1f}"


def judging(client, path):
    with open(path, encoding="utf-8", newline="") as file:  # noqa: PTH123
        rows = list(csv.DictReader(file))
    judged = client.judge_batch([(row["src"], row["mt"]) for row in rows])
    scored = [
        (score.quality, any(row[label] == "1" for label in LABELS))
        for score, row in zip(judged, rows, strict=True)
    ]
    held_out = [each for index, each in enumerate(scored) if index % DEVELOPMENT]
    setting.print_table(["AUROC, all rows", "Held-out rows"], [[auroc(scored), auroc(held_out)]])


def main():
    parser = setting.parser(__doc__, (*setting.FILES, *setting.FLORES, *HALLUCINATIONS))
    parser.add_argument("--only", choices=["t5", "firefox", "judge"])
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    setting.print_machine()
    if args.only in (None, "judge"):
        with serve(LABSE, "--device", "cpu") as server, Client(server.address) as client:
            judging(client, *gold.paths(args.data, HALLUCINATIONS))
    fetch_students(args.work)
    flores = setting.parallel(args.data, "flores", setting.FLORES)
    rows, cores = [], os.sched_getaffinity(0)
    for name, model, to, tests in (
        ("t5", setting.MODEL, "de", {"NTREX": setting.ntrex(args.data)}),
        (
            "firefox",
            str(args.work / "enpt"),
            "pt",
            {"NTREX": setting.ntrex(args.data, "por-BR"), "FLORES": flores},
        ),
    ):
        if args.only in (None, name):
            bundle = setting.export(args.work, "int8", model)
            os.sched_setaffinity(0, {min(cores)})
            with serve(bundle, "--device", "cpu") as server, Client(server.address) as client:
                rows += [[name, test, *verification(client, p, to)] for test, p in tests.items()]
            os.sched_setaffinity(0, cores)
    header = ["Model", "Test set", "BLEU", "Lines changed", "Withheld", "Speed lost"]
    setting.print_table([*header, "Quality's ρ", "Log-probability's ρ"], rows)


if __name__ == "__main__":
    main()
