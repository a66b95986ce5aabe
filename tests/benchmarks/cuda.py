"""What can be measured of the CUDA path without a GPU.

The runtime's CUDA provider runs over a stand-in whose kernels do nothing, which leaves the host's
part of a step. The CPU then translates with the fp16 graphs, and rounds wherever a GPU would.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from benchmarks import setting
from support import stand_in
from support.engines import decode, engine_for, runner_for
from support.processes import environment
from support.rounding import RoundingDevice
from wordferry.engine.backend import Job
from wordferry.engine.device import Device
from wordferry.engine.gpu.device import CudaDevice
from wordferry.engine.gpu.sizing import budgets
from wordferry.engine.search.batch import Searches
from wordferry.engine.search.beam import worst_demand
from wordferry.engine.step import Arrival
from wordferry.models.families import open_bundle
from wordferry.models.tokenizer import Tokenizer

SOURCE, STEPS, ROUNDS = tuple(range(5, 45)), 60, 9
BATCHES = {"1 row": (1, 1), "1,024 rows": (1024, 1), "256 beams of 4": (256, 4)}


def time_steps(folder):
    """In the stand-in's environment. A step is the search's two calls and the runner's."""
    bundle, device, found = open_bundle(Path(folder)), CudaDevice(), {}
    budget = budgets(bundle.manifest, 32_128, device.cuda.free_bytes(), False)[0]
    runner = runner_for(bundle, "fp16", budget, device)
    rules = replace(bundle.manifest.decoding, end_token=3)  # the stand-in's every token is 0
    searches = Searches(runner, rules, budget.rows, str)

    def step():
        searches.feed()
        runner.step()
        searches.advance()

    def counted_step():
        stand_in.take_counts()
        step()
        return stand_in.take_counts()

    for name, (count, beams) in BATCHES.items():
        job, seconds = Job(source=SOURCE, max_length=STEPS + 1, beam_size=beams), []
        for _ in range(ROUNDS):
            runner.admit({n: Arrival(n, SOURCE, worst_demand(job, budget)) for n in range(count)})
            for place in range(count):
                searches.add(place, job)
            found.setdefault("plain", counted_step())
            began = time.perf_counter()
            for _ in range(STEPS - 2):
                step()
            seconds.append((time.perf_counter() - began) / (STEPS - 2))
            last = counted_step()
            for place in range(count):
                searches.remove(place)
                runner.release(place)
        found[name] = statistics.median(seconds), last
    print(json.dumps(found))


def host_row(name, bundle, env):
    script = f"from benchmarks.cuda import time_steps; time_steps({str(bundle)!r})"
    output = subprocess.check_output([sys.executable, "-c", script], env=environment(env))
    plain, *batches = json.loads(output).values()
    kinds = ("replays", "copies", "waits")
    [replayed] = {", ".join(str(counts[kind]) for kind in kinds) for _, counts in batches}
    times = (f"{1e6 * seconds:,.0f}" for seconds, _ in batches)
    return [name, plain["launches"], plain["library_calls"], replayed, *times]


def bleu(folder, precision, device, pairs, to):
    """Of greedy search, with each line as one source."""
    manifest = (bundle := open_bundle(folder)).manifest
    source = Tokenizer.load(bundle, manifest.source_vocabulary)
    target = Tokenizer.load(bundle, manifest.target_vocabulary)
    [group] = manifest.languages
    start, end = group.targets[to].prompt, group.sources["en"].after
    sources = [(*start, *source.encode(text), *end) for text, _ in pairs]
    jobs = [Job(source=own, max_length=min(3 * len(own) + 16, 200)) for own in sources]
    with engine_for(bundle, precision, device=device) as engine:
        texts = [target.decode(outcome[0].tokens) for outcome in decode(engine, jobs)]
    return texts, f"{setting.bleu(texts, pairs):.2f}"


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--provider", type=Path, required=True, help="with onnxruntime-gpu")
    parser.add_argument("--sentences", type=int, default=500, help="for BLEU")
    args = parser.parse_args()
    files, flores = setting.firefox_files(args)
    models = {
        "t5-small": (setting.MODEL, setting.ntrex(args.data), "de"),
        "Firefox's model": (str(files), flores, "pt"),
    }
    hosts, scores = [], []
    with tempfile.TemporaryDirectory() as folder:
        env = stand_in.build(args.provider.resolve(), Path(folder))
        for name, (model, corpus, to) in models.items():
            half, full = (setting.export(args.work, each, model) for each in ("fp16", "fp32"))
            hosts.append(host_row(name, half, env))
            pairs = setting.spread(corpus, args.sentences)
            exact, exact_score = bleu(full, "fp32", Device(), pairs, to)
            rounded, rounded_score = bleu(half, "fp16", RoundingDevice(), pairs, to)
            same = sum(a == b for a, b in zip(exact, rounded, strict=True))
            scores.append([name, exact_score, rounded_score, f"{same} of {len(pairs)}"])
    setting.print_machine()
    counts = ["Kernels", "Library calls", "Replays, copies, waits"]
    setting.print_table(["One step", *counts, *(f"Host µs, {name}" for name in BATCHES)], hosts)
    setting.print_table(["BLEU", "fp32", "fp16", "The same text"], scores)


if __name__ == "__main__":
    main()
