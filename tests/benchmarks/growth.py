"""How cost grows: with the length of a translation, and with the number of callers."""

import os
import time

import numpy as np

from benchmarks import loading, setting
from support.engines import runner_for
from support.processes import serve
from wordferry.engine.kernels.layout import Field
from wordferry.engine.step import Arrival, Demand, Feed
from wordferry.models.families import open_bundle
from wordferry.models.tokenizer import Tokenizer
from wordferry_client._load.summary import summarize
from wordferry_client._load.workload import Workload

LENGTHS = (32, 64, 128, 256, 512)
CALLERS = [2**power for power in range(9)]


def with_cache(runner, source, length, decoding):
    runner.admit([Arrival(0, source, Demand(1, len(source), length))])
    tokens = [decoding.start_token]
    for _ in range(length):
        [scores] = runner.step({0: Feed(tokens[-1:], [0], banned=[(0, decoding.end_token)])})
        tokens.append(scores.tokens[0][0])
    runner.release(0)
    return tokens


def without_cache(runner, source, length, decoding):
    """The same graph, but every step feeds it all the tokens so far, and keeps only the source."""
    runner.admit([Arrival(0, source, Demand(1, len(source), length))])
    graph, allocation, tokens = runner._step, runner._slots.allocations[0], [decoding.start_token]
    for rows in range(1, length + 1):
        [path] = runner._slots.extend(allocation, [0])
        table = graph.sized("table", np.int32, rows, len(Field))
        table[:] = (0, 0, path, 0, allocation.source_path, len(source), -1, 1)
        table[:, Field.TOKEN], table[:, Field.POSITION] = tokens, range(rows)
        table[:, Field.LENGTH] = range(1, rows + 1)
        graph.sized("banned", np.int32, 1, 2)[:] = (rows - 1, decoding.end_token)
        graph.sized("best_scores", np.float32, rows, 1)
        best = graph.sized("best_tokens", np.int32, rows, 1)
        graph.run()
        tokens.append(int(best[-1, 0]))
    runner.release(0)
    return tokens


def by_length(folder, sentence):
    bundle = open_bundle(folder)
    decoding = bundle.manifest.decoding
    # Each has its own runner, since `without_cache` resizes arrays whose sizes a runner remembers.
    runners = {decode: runner_for(bundle, "int8") for decode in (with_cache, without_cache)}
    tokenizer = Tokenizer.load(bundle, bundle.manifest.source_vocabulary)
    source = (*tokenizer.encode(setting.PROMPT + sentence), decoding.end_token)
    for runner in runners.values():
        with_cache(runner, source, LENGTHS[-1], decoding)
    rows = [["with the cache"], ["without"]]
    for length in LENGTHS:
        outputs = []
        for row, (decode, runner) in zip(rows, runners.items(), strict=True):
            started = time.perf_counter()
            outputs.append(decode(runner, source, length, decoding))
            row.append(f"{1000 * (time.perf_counter() - started) / length:.2f}")
        assert outputs[0] == outputs[1]
    setting.print_table(["ms a token, by output tokens", *LENGTHS], rows)


def by_callers(folder, pairs, seconds):
    rows = []
    with serve(folder, "--device", "cpu", command=loading.command_apart()) as server:
        for beam, search in setting.SEARCHES.items():
            workload, speeds = Workload(pairs, "de", options={"beam": beam}, timeout=None), []
            for callers in CALLERS:
                run = loading.wait(loading.with_callers(server.address, workload, callers, seconds))
                speeds.append(f"{summarize(run, None, callers).tokens_per_second:,.0f}")
            rows.append([search, *speeds])
    setting.print_table(["tokens a second, by callers", *CALLERS], rows)


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--seconds", type=float, default=6, help="for each number of callers")
    args = parser.parse_args()
    pairs, bundle = setting.ntrex(args.data), setting.export(args.work, "int8")
    setting.print_machine()
    os.sched_setaffinity(0, loading.cores(1))
    by_length(bundle, pairs[1][0])
    by_callers(bundle, pairs, args.seconds)


if __name__ == "__main__":
    main()
