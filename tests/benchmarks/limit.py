"""The time of the dense int8 products alone, for the same rows that our server computes."""

import os
import statistics
import time

import numpy as np
import onnx_ir as ir

from benchmarks import contest, loading, setting, subjects
from support.engines import decode, engine_for
from wordferry.engine.backend import Job
from wordferry.engine.runtime import ort
from wordferry.engine.shortlist import Shortlist
from wordferry.models.families import open_bundle
from wordferry.models.tokenizer import Tokenizer

MODELS = {  # with the sentences that each is given one at a time, and in bulk
    "firefox": (subjects.firefox, 100, 1000),
    "t5-small": (subjects.t5, 12, 128),
    "marian-base": (subjects.marian_base, 8, 64),
    "trained": (subjects.trained, 100, 500),
}


def shapes(manifest, columns):
    """Each weight's [input, output], for a source token and for a row of a step."""
    config = manifest.config
    width, attention = config["width"], config["heads"] * config["head_size"]

    def layer(hidden):
        return [(width, 3 * attention), (attention, width), (width, hidden), (hidden, width)]

    encoder = layer(config["encoder_feed_forward"]) * config["encoder_layers"]
    encoder += [(width, 2 * attention)] * config["decoder_layers"]
    decoder = [*layer(config["decoder_feed_forward"]), (width, attention), (attention, width)]
    if manifest.cache.recurrent:
        decoder[:2] = [(width, 2 * width)]
    return encoder, [*decoder * config["decoder_layers"], (width, columns)]


class Products:
    """ONNX Runtime's own MatMulInteger over packed weights, on operands that are ready."""

    def __init__(self, weights):
        self._widths = {width for width, _ in weights}
        self._outputs = [outputs for _, outputs in weights]
        inputs = {w: ir.val(f"rows{w}", ir.DataType.UINT8, ("rows", w)) for w in self._widths}
        graph = ir.Graph(inputs.values(), [], nodes=[], opset_imports={"": 21}, name="products")
        for index, shape in enumerate(weights):
            tensor = ir.tensor(np.random.default_rng(index).integers(-60, 60, shape, np.int8))
            graph.register_initializer(weight := ir.val(f"weight{index}", const_value=tensor))
            graph.append(node := ir.node("MatMulInteger", [inputs[shape[0]], weight]))
            node.outputs[0].name, node.outputs[0].dtype = f"result{index}", ir.DataType.INT32
            graph.outputs.append(node.outputs[0])
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        model = ir.to_proto(ir.Model(graph, ir_version=10)).SerializeToString()
        self._session = ort.InferenceSession(model, options)
        self._sink = np.ones(1024 * max(self._outputs), np.int32)  # shared, so it stays in cache

    def seconds(self, rows):
        if not rows:
            return 0
        binding = self._session.io_binding()
        operands = {width: np.ones((rows, width), np.uint8) for width in self._widths}
        for width, operand in operands.items():
            binding.bind_cpu_input(f"rows{width}", operand)
        for index, outputs in enumerate(self._outputs):
            where = ("cpu", 0, np.int32, (rows, outputs), self._sink.ctypes.data)
            binding.bind_output(f"result{index}", *where)
        started = time.perf_counter()
        self._session.run_with_iobinding(binding)
        return time.perf_counter() - started


def jobs_of(subject, bundle, calls, beam):
    tokenizer = Tokenizer.load(bundle, bundle.manifest.source_vocabulary)

    def job(text):
        source = (*tokenizer.encode(subject.prompt + text), bundle.manifest.decoding.end_token)
        most, least = (
            subject.length or setting.length_limit(len(source)),
            max(subject.length - 1, 0),
        )
        return Job(source=source, min_length=least, max_length=most, beam_size=beam, shortlist=True)

    return [[job(english) for english, _ in call] for call in calls]


def steps_of(bundle, calls):
    """The engine's turns for these calls: the tokens that each encodes, and its rows."""
    steps = []
    with engine_for(bundle, "int8") as engine:
        engine.meter.record = steps.append
        for jobs in calls:
            decode(engine, jobs)
    return steps


def output_columns(subject, bundle):
    """The vocabulary, or the mean size of a sentence's shortlist."""
    if not bundle.manifest.shortlist:
        return bundle.manifest.config["target_vocabulary"]
    lists = Shortlist.load(bundle.read(bundle.manifest.shortlist))
    [jobs] = jobs_of(subject, bundle, [subject.pairs], 1)

    def listed(job):
        own = (lists.tokens[lists.starts[token] : lists.starts[token + 1]] for token in job.source)
        return len(np.unique(np.hstack([*own, np.flatnonzero(lists.always)])))

    return round(statistics.mean(map(listed, jobs)))


def measure(subject, few, many, repeats):
    bundle = open_bundle(subject.bundle)
    encoder, decoder = map(Products, shapes(bundle.manifest, output_columns(subject, bundle)))
    searches = {1: "greedy"} if bundle.manifest.shortlist else setting.SEARCHES
    with contest.start_ours(subject, "cpu") as server:
        for kind, calls in contest.kinds(subject.pairs, few, many):
            for beam, search in searches.items():
                steps, ours, limits = (
                    steps_of(bundle, jobs_of(subject, bundle, calls, beam)),
                    [],
                    [],
                )
                for _ in range(repeats):
                    ours += contest.run([server], calls, beam)[1]
                    spent = (
                        encoder.seconds(s.source_tokens) + sum(map(decoder.seconds, s.rows))
                        for s in steps
                    )
                    limits.append(sum(step.target_tokens for step in steps) / sum(spent))
                medians = (f"{1e6 / statistics.median(side):,.0f}" for side in (limits, ours))
                yield [f"{subject.name}, {kind}, {search}", *medians, setting.ratios(ours, limits)]


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.set_defaults(device="cpu", threads=1)
    args = parser.parse_args()
    rows = []
    for make, few, many in map(MODELS.get, args.models):
        subject = make(args)
        os.sched_setaffinity(0, loading.cores(1))
        rows += measure(subject, few, many, args.repeats)
        os.sched_setaffinity(0, loading.CORES)
    setting.print_machine()
    setting.print_table(["µs a token", "products alone", "Wordferry", "share (range)"], rows)


if __name__ == "__main__":
    main()
