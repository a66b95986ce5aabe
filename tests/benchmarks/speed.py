"""Output tokens a second and memory for t5-small: Wordferry through gRPC, and CTranslate2."""

from benchmarks import contest, setting, subjects
from benchmarks.contest import Cell


def main():
    parser = setting.parser(__doc__, devices=True)
    parser.add_argument("--single", type=int, default=40, help="sentences, one at a time")
    parser.add_argument("--bulk", type=int, default=400, help="sentences, in one call")
    parser.add_argument("--two-cores", action="store_true", help="add rows for bulk on two cores")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    subject = subjects.t5(args)
    engines = contest.engines(subject, args.device)
    kinds = [(*kind, 1) for kind in contest.kinds(subject.pairs, args.single, args.bulk)]
    if args.two_cores:
        kinds.append(("bulk on two cores", kinds[-1][1], 2))
    rows = [
        contest.compare(subject, cell, engines, args.repeats)
        for name, calls, cores in kinds
        for beam, search in setting.SEARCHES.items()
        if (cell := Cell(f"{name}, {search}", calls, beam, cores)).pairs
    ]
    setting.print_machine("ctranslate2", device=args.device)
    setting.print_table(contest.HEADER, rows)


if __name__ == "__main__":
    main()
