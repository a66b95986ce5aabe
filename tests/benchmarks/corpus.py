"""The memory that training needs for a large corpus: Multi30k, numbered and repeated."""

import os
import subprocess
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks import setting
from benchmarks.training import FILES
from support.processes import COMMAND
from wordferry.text.reading import read_lines


def measure(args, count, folder):
    flags = ["--from", "en", "--to", "de", "--steps", "10", "--out", folder / "model"]
    for flag, name in zip(("--source", "--target"), FILES, strict=False):
        lines = islice(cycle(read_lines(str(args.data / name))), count)
        with (folder / flag).open("w", encoding="utf-8") as file:
            file.writelines(f"{number} {line}\n" for number, line in enumerate(lines))
        flags += [flag, folder / flag]
    size = sum(path.stat().st_size for path in folder.iterdir())
    with subprocess.Popen([*COMMAND, "train", "transformer", "--threads", "1", *flags]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return [f"{count:,}", f"{size / 1e6:,.0f}", f"{usage.ru_maxrss / 976.6:,.0f}"]


def main():
    parser = setting.parser(__doc__, FILES[:2])
    parser.add_argument("--pairs", type=int, nargs="+", default=[100_000, 10_000_000])
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    rows = []
    for count in args.pairs:
        with tempfile.TemporaryDirectory(dir=args.work) as folder:
            rows.append(measure(args, count, Path(folder)))
    setting.print_machine("torch", "sentencepiece")
    setting.print_table(["Pairs", "Text (MB)", "Peak memory (MB)"], rows)


if __name__ == "__main__":
    main()
