"""Where a sentence's time goes in bulk on one core: to the graphs, to Python and to the checks."""

import os
import re
import statistics
import time

from benchmarks import loading, setting, subjects
from wordferry import Translator
from wordferry.base.heap import collect_seldom
from wordferry.engine.runners.fused.session import Session
from wordferry.engine.search.compiled import CompiledSearches

PLAIN = re.compile(r"[A-Z][A-Za-z ,]+\.")


class Graphs:
    """Adds up the processor time inside ONNX Runtime, and in the loop that calls it by itself."""

    def __init__(self):
        self.seconds = 0.0
        Session.run = self._timed(Session.run)
        CompiledSearches.run_on = self._timed(CompiledSearches.run_on)

    def _timed(self, run):
        def timed(*arguments):
            began = time.thread_time()
            result = run(*arguments)
            self.seconds += time.thread_time() - began
            return result

        return timed


def measure(name, translator, texts, graphs, repeats, **options):
    def spent(verify):
        began, inside = time.process_time(), graphs.seconds
        translator.translate_batch(texts, verify=verify, **options)
        total, inside = time.process_time() - began, graphs.seconds - inside
        return [1e6 * part / len(texts) for part in (total, inside, total - inside)]

    rounds = [(spent(True), spent(False)) for _ in range(repeats + 1)][1:]
    checked, unchecked = ([*zip(*each, strict=True)] for each in zip(*rounds, strict=True))
    lost = statistics.median(1 - b / a for a, b in zip(checked[0], unchecked[0], strict=True))
    parts = (f"{statistics.median(each):,.0f}" for each in checked[1:])
    return [f"{name}, {len(texts)}", *parts, f"{lost:.1%}"]


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    firefox, t5, graphs = subjects.firefox(args), setting.export(args.work, "int8"), Graphs()
    flores = [source for source, _ in firefox.pairs]
    news = [source for source, _ in setting.spread(setting.ntrex(args.data), 400)]
    os.sched_setaffinity(0, loading.cores(1))
    collect_seldom()  # as a server does
    with Translator([firefox.bundle, t5], device="cpu") as translator:
        rows = [
            measure(name, translator, texts, graphs, repeats, to=to, beam=beam)
            for name, texts, to, beam, repeats in (
                (
                    "Firefox's, plain FLORES",
                    [*filter(PLAIN.fullmatch, flores)],
                    "pt",
                    1,
                    3 * args.repeats,
                ),
                ("Firefox's, all of FLORES", flores, "pt", 1, args.repeats),
                ("t5-small, greedy", news, "de", 1, args.repeats),
                ("t5-small, beam 4", news, "de", 4, (args.repeats + 1) // 2),
            )
        ]
    setting.print_machine()
    setting.print_table(["µs a sentence", "graphs", "Python", "speed lost to the checks"], rows)


if __name__ == "__main__":
    main()
