"""How cost grows: with the length of a translation, and with the number of callers."""

import os
import time

from benchmarks import loading, setting
from support.engines import runner_for, step
from support.processes import serve
from wordferry.engine.kernels.records import Step
from wordferry.engine.step import Arrival, Budget, Demand, Feed
from wordferry.models.families import open_bundle
from wordferry.models.tokenizer import Tokenizer
from wordferry_client._load.summary import summarize
from wordferry_client._load.workload import Workload

LENGTHS = (32, 64, 128, 256, 512)
CALLERS = [2**power for power in range(9)]


def with_cache(runner, source, length, decoding):
    runner.admit({0: Arrival(0, source, Demand(1, len(source), length))})
    tokens = [decoding.start_token]
    for at in range(length):
        [scores] = step(runner, {0: Feed(tokens[-1:], [0], at, banned=[(0, decoding.end_token)])})
        tokens.append(scores.tokens[0][0])
    runner.release(0)
    return tokens


def without_cache(runner, source, length, decoding):
    """The same graph, but every step feeds it all the tokens so far, and keeps only the source."""
    tokens, rows = [decoding.start_token], runner.rows
    for count in range(1, length + 1):
        runner.admit({0: Arrival(0, source, Demand(1, len(source), length))})
        rows.cells[: Step.LINES] = (count, 1, 1, 0, 0, 0)
        arrays = rows.arrays()
        arrays[Step.LINES][:] = [(0, 0, 0, token, at, 1, -1) for at, token in enumerate(tokens)]
        arrays[Step.BANNED][:] = (count - 1, decoding.end_token)
        runner.step()
        tokens.append(int(arrays[Step.BEST_TOKENS][-1, 0]))
        runner.release(0)
    return tokens


def by_length(folder, sentence):
    bundle = open_bundle(folder)
    decoding = bundle.manifest.decoding
    runners = dict.fromkeys(
        (with_cache, without_cache), runner_for(bundle, "int8", Budget(LENGTHS[-1]))
    )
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
