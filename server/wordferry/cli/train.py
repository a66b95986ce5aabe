"""`wordferry train`: makes a bundle from a parallel corpus."""

from wordferry.cli import flags, train_aligner, train_neural, train_phrase


def add_to(add_parser: flags.AddParser) -> None:
    train = add_parser("train", help="train a model", description="Trains a servable model.")
    families = train.add_subparsers(required=True, metavar="FAMILY")
    for module in (train_neural, train_phrase, train_aligner):
        module.add_to(families.add_parser)
