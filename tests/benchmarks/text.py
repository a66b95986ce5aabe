"""What the handling of text costs in BLEU and speed, and what its warnings are worth."""

import os
import random
import re
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks import setting
from support.processes import serve
from wordferry.translate.check.symptoms import Checker
from wordferry.v1.common_pb2 import WarningCode
from wordferry_client import Client, slice_text

SEARCHES = {1: "greedy", 4: "beam 4"}
NUMBER = re.compile(r"\d+(?:[.,:]\d+| \d{3}\b)*")


def without_a_number(source, target, generator):
    """None unless the source has the number too."""
    wanted = {re.sub(r"\D", "", number) for number in NUMBER.findall(source)}
    numbers = [n for n in NUMBER.finditer(target) if re.sub(r"\D", "", n[0]) in wanted]
    if not numbers:
        return None
    number = generator.choice(numbers)
    return target[: number.start()] + target[number.end() :].lstrip()


def without_half(second):
    def damage(source, target, generator):
        words = target.split()
        kept = len(words) // 2
        return " ".join(words[:kept] if second else words[len(words) - kept :]) or None

    return damage


DAMAGE = {
    "a number removed": without_a_number,
    "the first half removed": without_half(second=False),
    "the second half removed": without_half(second=True),
}


def warned_after(damage, texts, results):
    """Runs the server's checks on each sentence and its damaged translation."""
    generator, checker = random.Random(0), Checker("en", "de")
    warned = []
    for text, result in zip(texts, results, strict=True):
        for sentence in result.sentences:
            source = slice_text(text, sentence.source_span)
            if damaged := damage(source, sentence.hypotheses[0].text, generator):
                warned.append(any(checker.problems(source, damaged)))
    return setting.share(sum(warned), len(warned))


def quality(client, pairs, beam):
    texts = [english for english, _ in pairs]
    on, off = (client.translate_batch(texts, to="de", beam=beam, raw=raw) for raw in (False, True))
    codes = Counter(code for result in on for code in {w.code for w in result.warnings})
    names = {WarningCode.Name(c).removeprefix("WARNING_CODE_"): n for c, n in codes.most_common()}
    setting.note(f"Beam {beam}, lines with each warning: {names}")
    return {
        "BLEU, raw": f"{setting.bleu([result.text for result in off], pairs):.2f}",
        "BLEU": f"{setting.bleu([result.text for result in on], pairs):.2f}",
        "lines with a warning": setting.share(sum(bool(r.warnings) for r in on), len(on)),
    } | {f"warned with {name}": warned_after(how, texts, on) for name, how in DAMAGE.items()}


def processor_seconds(server, texts, beam, raw):
    process = psutil.Process(server.process.pid)
    with Client(server.address) as client:
        before = sum(process.cpu_times()[:2])
        client.translate_batch(texts, to="de", beam=beam, raw=raw)
        return sum(process.cpu_times()[:2]) - before


def speed(servers, texts, beam, repeats):
    """Both modes run at once on one core, so that both see the same noise from the machine."""
    ratios = []
    for repeat in range(repeats):
        with ThreadPoolExecutor(2) as pool:
            calls = [
                pool.submit(processor_seconds, server, texts, beam, raw)
                for server, raw in zip(servers[:: (-1) ** repeat], (False, True), strict=True)
            ]
        on, off = (call.result() for call in calls)
        ratios.append(off / on)
        setting.note(f"Beam {beam}: {on:.1f} s, raw {off:.1f} s")
    spread = f"{statistics.median(ratios):.3f} ({min(ratios):.3f}–{max(ratios):.3f})"
    return {"bulk speed, × raw (range)": spread}


def speeds(bundle, texts, repeats):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with serve(bundle, "--device", "cpu") as first, serve(bundle, "--device", "cpu") as second:
        for server in (first, second):
            processor_seconds(server, texts[:64], 1, raw=False)
        return {beam: speed((first, second), texts, beam, repeats) for beam in SEARCHES}


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--sentences", type=int, default=1997)
    parser.add_argument("--bulk", type=int, default=400, help="sentences in a timed call")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    pairs = setting.spread(setting.ntrex(args.data), args.sentences)
    bulk = [english for english, _ in setting.spread(pairs, args.bulk)]
    bundle = setting.export(args.work, "int8")
    with serve(bundle, "--device", "cpu") as server, Client(server.address) as client:
        columns = {beam: quality(client, pairs, beam) for beam in SEARCHES}
    for beam, row in speeds(bundle, bulk, args.repeats).items():
        columns[beam] |= row
    setting.print_machine("sacrebleu")
    rows = [[name, *(column[name] for column in columns.values())] for name in columns[1]]
    setting.print_table(["", *SEARCHES.values()], rows)


if __name__ == "__main__":
    main()
