"""The highest Poisson rate at the same p95 for Firefox's model: ours, and Bergamot's."""

from functools import partial

from benchmarks import bergamot, loading, serving, setting, subjects
from benchmarks.bergamot_server import CHOICES, Settings, serve_bergamot
from support.processes import COMMAND, serve
from wordferry_client._load.workload import Workload

P95 = 0.1  # seconds; about five of the peer's sentences, as with t5-small


def main():
    parser = serving.parser(__doc__, 8, files=[f"flores/{name}" for name in setting.FLORES])
    bergamot.add_argument(parser)
    args = parser.parse_args()
    subject, prefix = subjects.firefox(args), loading.keep_apart()
    ours = serve(subject.bundle, "--device", "cpu", command=[*prefix, *COMMAND])
    peer = partial(serve_bergamot, prefix, args.bergamot, subject.converted)
    workload = Workload(subject.pairs, subject.to)
    row, _ = serving.compare(args, ours, peer, [Settings()], CHOICES, workload, P95)
    setting.print_machine()
    setting.print_table(serving.HEADER, [["greedy", *row]])


if __name__ == "__main__":
    main()
