"""`wordferry train transformer`, `rnn` and `attention-rnn`."""

import argparse

from wordferry.base.errors import InputError
from wordferry.cli import flags
from wordferry.cli.pairs import (
    add_training_flags,
    check_training_flags,
    language_pair,
    read_dev,
    read_training,
)
from wordferry.service.config import PRECISIONS

_FAMILIES = {
    "transformer": "a Transformer (Vaswani et al.)",
    "rnn": "an RNN encoder-decoder with a fixed context (Sutskever et al., Cho et al.)",
    "attention-rnn": "an RNN encoder-decoder with additive attention (Bahdanau et al.)",
}
_MANY = 10**9


def add_to(add_parser: flags.AddParser) -> None:
    for family, about in _FAMILIES.items():
        parser = add_parser(
            family,
            help=about,
            description=f"Trains {about}, and exports it. If it is stopped, the same command "
            "resumes. The preset gives the defaults that are not shown.",
        )
        add_training_flags(parser, "text to validate on (default: a part of the corpus)")
        _add_flags(parser)
        parser.set_defaults(run=run, extras=lambda _: ["cpu", "export"], family=family)


def _add_flags(parser: argparse.ArgumentParser) -> None:
    count, real = flags.integer(1, _MANY), flags.real
    add = parser.add_argument_group("model").add_argument
    add("--preset", choices=("tiny", "small", "base", "big"), help="the size (default: tiny)")
    add("--vocabulary", type=flags.integer(300, 10**6), metavar="N", help="pieces, at most")
    about = "fine-tune this bundle, checkpoint or Hugging Face model, or one like firefox:en-pt"
    add("--init", metavar="SOURCE", help=about)
    add("--prompt", metavar="TEXT", help="what a T5's inputs start with, if it does not say")
    about = "skip pairs with more tokens on a side (default: 256)"
    add("--max-length", type=flags.integer(2, 4096), metavar="N", help=about)
    about = "of the graphs; repeat it for several (default: int8, and on CUDA fp16 too)"
    add("--precision", action="append", choices=PRECISIONS, help=about)

    flags.add_mirror_setting(parser)

    add = parser.add_argument_group("when to stop: at the first of these").add_argument
    add("--minutes", type=real(0.001, 1e6), metavar="M", help="of training, over all resumptions")
    add("--steps", type=count, metavar="N", help="updates of the weights")
    add("--epochs", type=count, metavar="N", help="passes over the corpus")
    add("--patience", type=count, metavar="N", help="validations with no gain (default: 10)")

    add = parser.add_argument_group("learning").add_argument
    add("--batch-tokens", type=count, metavar="N", help="on each side of a batch, with padding")
    about = "batches in a step, in each process"
    add("--accumulate", type=flags.integer(1, 10**4), metavar="N", help=about)
    add("--optimizer", choices=("adam", "muon"))
    add("--learning-rate", type=real(0, _MANY), metavar="X", help="at its peak")
    add("--warmup", type=flags.integer(0, _MANY), metavar="N", help="steps up to that peak")
    add("--dropout", type=real(0, 0.9), metavar="X")
    add("--weight-decay", type=real(0, 10), metavar="X")
    add(
        "--label-smoothing",
        type=real(0, 0.9),
        metavar="X",
        help="(default: 0.1, or 0 for Firefox's)",
    )
    add("--seed", type=flags.integer(0, 2**63 - 1), metavar="N", help="(default: 1)")

    add = parser.add_argument_group("running").add_argument
    add("--validate-every", type=count, metavar="N", help="steps (default: about an epoch)")
    add("--average", type=count, metavar="N", help="best checkpoints to average (default: 5)")
    add("--save-every", type=real(0, _MANY), metavar="S", help="seconds (default: 60)")
    add("--device", choices=("auto", "cpu", "cuda"), default="auto", help="(default: auto)")
    about = "(default: auto, which is what the device has in hardware)"
    add("--mixed-precision", choices=("auto", "bf16", "fp16", "off"), help=about)


def run(args: argparse.Namespace) -> int:
    _check(args)
    from wordferry.base.manifest import Precision
    from wordferry_export.train.cluster import join
    from wordferry_export.train.run import Output, train
    from wordferry_export.train.settings import Settings, with_defaults

    given = {field: getattr(args, field) for field in Settings.__struct_fields__}
    given["source_language"], given["target_language"] = language_pair(args)
    with join(args.device, args.threads) as cluster:
        usual: list[Precision] = ["int8", "fp16"] if cluster.device.type == "cuda" else ["int8"]
        precisions = list(dict.fromkeys(args.precision or usual))
        output = Output(args.out, args.name, precisions, args.force)
        train(with_defaults(given), read_training(args), read_dev(args), output, cluster)
    return 0


def _check(args: argparse.Namespace) -> None:
    check_training_flags(args)
    flags.check_text(init=args.init, prompt=args.prompt, out=str(args.out))
    language_pair(args)
    if args.init and (args.preset or args.vocabulary):
        raise InputError(
            "--init brings its size and vocabulary; leave out --preset and --vocabulary."
        )
    if args.prompt is not None and not args.init:
        raise InputError("--prompt is for fine-tuning a T5, with --init.")
