"""The time of the dense int8 products alone, for the same rows that our server computes."""

import os
import statistics
import time

import numpy as np
import onnx_ir as ir

from benchmarks import contest, loading, setting
from benchmarks.subjects import Subject
from support.engines import decode, engine_for
from wordferry.engine.backend import Job
from wordferry.engine.runtime import ort
from wordferry.models.families import open_bundle
from wordferry.models.tokenizer import Tokenizer


def shapes(config):
    """Each weight's [input, output], for a source token and for a row of a step."""
    width, attention = config["width"], config["heads"] * config["head_size"]

    def layer(hidden):
        return [(width, 3 * attention), (attention, width), (width, hidden), (hidden, width)]

    encoder = layer(config["encoder_feed_forward"]) * config["encoder_layers"]
    encoder += [(width, 2 * attention)] * config["decoder_layers"]
    decoder = [*layer(config["decoder_feed_forward"]), (width, attention), (attention, width)]
    return encoder, [*decoder * config["decoder_layers"], (width, config["target_vocabulary"])]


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


def steps_of(bundle, calls, beam):
    """The engine's turns for these calls: the tokens that each encodes, and its rows."""
    tokenizer = Tokenizer.load(bundle, bundle.manifest.source_vocabulary)
    end, steps = bundle.manifest.decoding.end_token, []
    with engine_for(bundle, "int8") as engine:
        engine.meter.on_step = steps.append
        for call in calls:
            sources = [(*tokenizer.encode(setting.PROMPT + english), end) for english, _ in call]
            limits = [setting.length_limit(len(source)) for source in sources]
            jobs = zip(sources, limits, strict=True)
            decode(engine, [Job(source=s, max_length=n, beam_size=beam) for s, n in jobs])
    return steps


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    pairs, bundle = setting.ntrex(args.data), open_bundle(setting.export(args.work, "int8"))
    single, bulk = [[pair] for pair in setting.spread(pairs, 40)], [setting.spread(pairs, 300)]
    os.sched_setaffinity(0, loading.cores(1))
    encoder, decoder = map(Products, shapes(bundle.manifest.config))
    rows = []
    with contest.start_ours(Subject("", bundle.folder, None, pairs), "cpu") as server:
        for name, calls in (("one at a time", single), ("bulk", bulk)):
            for beam, search in setting.SEARCHES.items():
                steps, ours, limits = steps_of(bundle, calls, beam), [], []
                for _ in range(args.repeats):
                    ours += contest.run([server], calls, beam)[1]
                    spent = (
                        encoder.seconds(s.source_tokens) + decoder.seconds(s.rows) for s in steps
                    )
                    limits.append(sum(step.target_tokens for step in steps) / sum(spent))
                medians = (f"{1e6 / statistics.median(side):,.0f}" for side in (limits, ours))
                rows.append([f"{name}, {search}", *medians, setting.ratios(ours, limits)])
    setting.print_machine()
    setting.print_table(["µs a token", "products alone", "Wordferry", "share (range)"], rows)


if __name__ == "__main__":
    main()
