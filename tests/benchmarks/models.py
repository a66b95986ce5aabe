"""Speed on one core against CTranslate2, for other models than t5-small."""

from functools import partial

from benchmarks import contest, setting, subjects
from benchmarks.contest import Cell

MODELS = {  # and the sentences that each is given one at a time, and in bulk
    "trained": (subjects.trained, 200, 1000),
    "marian-base": (subjects.marian_base, 12, 64),
    "t5-base": (partial(subjects.t5, name="google-t5/t5-base"), 12, 64),
}


def main():
    parser = setting.parser(__doc__, devices=True)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["trained", "marian-base"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.set_defaults(threads=1)  # for training
    args = parser.parse_args()
    rows = []
    for name in args.models:
        make, few, many = MODELS[name]
        subject = make(args)
        engines = contest.engines(subject, args.device)
        for kind, calls in contest.kinds(subject.pairs, few, many):
            for beam, search in setting.SEARCHES.items():
                cell = Cell(f"{name}, {kind}, {search}", calls, beam, verifies=not subject.length)
                rows.append(contest.compare(subject, cell, engines, args.repeats))
    setting.print_machine("ctranslate2", device=args.device)
    setting.print_table(contest.HEADER, rows)


if __name__ == "__main__":
    main()
