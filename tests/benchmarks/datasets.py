"""Rows a second and memory, for `wordferry translate --column`, Ray and Spark beside the library.

Every row differs, so the cache saves nothing. Each way runs in a process of its own, and its time
is all of that process's, with starting, reading and writing.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle, islice

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.setting import (
    FLORES,
    export,
    firefox_files,
    note,
    parser,
    print_machine,
    print_table,
    ratios,
)
from support.processes import COMMAND
from wordferry.base.machine import available_cores
from wordferry.text.reading import read_lines

START = """
import sys, wordferry, pyarrow.parquet as pq
model, source, out, cores = *sys.argv[1:4], int(sys.argv[4])
"""
LIBRARY = """
texts = pq.read_table(source)["text"].to_pylist()
with wordferry.Translator(model, workers={workers}) as translator:
    assert len(translator.translate_batch(texts, to="pt")) == len(texts)
"""
RAY = """
import ray
ray.init(num_cpus=cores, include_dashboard=False, _node_ip_address="127.0.0.1")
translator = wordferry.ColumnTranslator(model, column="text", to="pt", threads=1)
rows = ray.data.read_parquet(source).repartition(target_num_rows_per_block=5000)
rows.map_batches(translator, batch_format="pyarrow", batch_size=None).write_parquet(out)
"""
SPARK = """
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType
local = SparkSession.builder.master(f"local[{cores}]").config("spark.driver.host", "127.0.0.1")
rows = local.config("spark.ui.enabled", False).getOrCreate().read.parquet(source)
translator = wordferry.ColumnTranslator(model, column="text", to="pt", threads=1)
schema = StructType([*rows.schema]).add("text_pt", "string")
rows.repartition(cores).mapInArrow(translator, schema).write.parquet(out)
"""


def main():
    made = parser(__doc__, (*FLORES, "train.en.gz"))
    made.add_argument("--rows", type=int, default=100_000, help="for the rates")
    made.add_argument("--rounds", type=int, default=3)
    made.add_argument("--most-rows", type=int, default=1_000_000, help="for memory; 0 skips it")
    args = made.parse_args()
    model = export(args.work, "int8", str(firefox_files(args)[0])).resolve()
    captions = read_lines(str(args.data / "multi30k/train.en.gz"))
    short = sorted({line for line in captions if len(line.split()) <= 6})
    work = (args.work / "datasets").resolve()
    print_machine("pyarrow", "ray", "pyspark")
    if args.rounds:
        rates(model, table(work, short, args.rows), args.rounds)
    if args.most_rows:
        few, many = (table(work, short, rows) for rows in (args.most_rows // 10, args.most_rows))
        memory(model, few, many)


def table(work, sentences, rows):
    texts = [f"Photo {n}: {text}" for n, text in enumerate(islice(cycle(sentences), rows))]
    work.mkdir(exist_ok=True)
    pq.write_table(pa.table({"id": range(rows), "text": texts}), path := work / f"{rows}.parquet")
    return path


def command(model, source, out):
    words = ["translate", "-i", source, "--column", "text", "--to", "pt", "--model", model]
    return [*COMMAND, *words, "-o", out]


def fresh(source):
    shutil.rmtree(folder := source.with_suffix(".out"), ignore_errors=True)
    return folder / "rows.parquet"


def rates(model, source, rounds):
    cores, texts = available_cores(), pq.read_table(source)["text"].to_pylist()
    scripts = {
        "The library, one process": LIBRARY.format(workers=1),
        "The library, a worker on each core": LIBRARY.format(workers=cores),
        "The command": None,
        "Ray Data": RAY,
        "Spark": SPARK,
    }
    env = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    env |= {"RAY_USAGE_STATS_ENABLED": "0"}
    each = {name: [] for name in scripts}
    for _ in range(rounds):
        for name, script in scripts.items():
            out, start = fresh(source), time.monotonic()
            own = [sys.executable, "-c", f"{START}{script}", model, source, out, str(cores)]
            words = own if script else command(model, source, out)
            subprocess.run(words, check=True, capture_output=True, env=env)
            each[name].append(len(texts) / (time.monotonic() - start))
            assert not out.exists() or pq.read_table(out)["text_pt"].null_count == 0
            note(f"{name}: {each[name][-1]:,.0f} rows/s")
    best = max([*each.values()][:2], key=statistics.median)
    words = statistics.mean(len(text.split()) for text in texts)
    print(f"{len(texts):,} rows of {words:.1f} words, on {cores} cores.\n")
    medians = {name: statistics.median(own) for name, own in each.items()}
    rows = [
        (name, f"{rate:,.0f}", f"{rate * words:,.0f}", ratios(each[name], best))
        for name, rate in medians.items()
    ]
    print_table(("", "Rows/s", "Words/s", "÷ the faster library"), rows)


def memory(model, few, many):
    """The long run is killed once, and its first rows must be those of the short one."""
    short, long = fresh(few), fresh(many)
    seconds, peak = watched(command(model, few, short))
    rows = [(f"{pq.read_metadata(few).num_rows:,}", "no", f"{seconds:.0f}", f"{peak:.0f}")]
    first, early = watched(command(model, many, long), kill_after=seconds / 2)
    assert not long.exists()
    second, late = watched(command(model, many, long))
    source, whole, start = map(pq.read_table, (many, long, short))
    assert whole.select(source.schema.names).equals(source)
    assert whole.slice(0, len(start)).equals(start)
    assert whole["text_pt"].null_count == 0
    rows.append((f"{len(whole):,}", "once", f"{first + second:.0f}", f"{max(early, late):.0f}"))
    print_table(("Rows", "Killed", "Seconds", "Peak memory, MB"), rows)


def watched(words, kill_after=None):
    """Its seconds, and the most resident memory of all its processes together."""
    start, peak = time.monotonic(), 0
    with psutil.Popen(words, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            if kill_after and time.monotonic() - start > kill_after:
                process.kill()
            time.sleep(0.05)
    assert process.returncode == (-9 if kill_after else 0)
    return time.monotonic() - start, peak / 1e6


if __name__ == "__main__":
    main()
