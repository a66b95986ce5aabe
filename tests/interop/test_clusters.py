"""The manual's recipes on a real local Ray and a real local Spark, each of which loses a worker."""

import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.processes import environment, wordferry

MANUAL = (Path(__file__).parents[2] / "docs/datasets.md").read_text()
ROWS = 12_000
RAY = """
import ray
ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
"""
SPARK = """
from pyspark.sql import SparkSession
local = SparkSession.builder.master("local[2,4]")  # two workers, and four tries for each task
local.config("spark.ui.enabled", False).config("spark.driver.host", "127.0.0.1").getOrCreate()
"""
MORE_SPARK = """
from pyspark.sql.functions import pandas_udf
few = spark.sql("select 'The cat sleeps.' as text, timestamp'9999-12-31 00:00:00' as at")
print(few.select(pandas_udf(translator, "string")("text")).first()[0])
print(few.select("text").mapInPandas(translator, "text string, text_pt string").first()[1])
few.write.parquet("few")
import subprocess, sys
words = "translate -i few --column text --to pt --model firefox -o copy".split()
subprocess.run([sys.executable, "-m", "wordferry", *words], check=True)
print(*spark.read.parquet("copy").selectExpr("text_pt", "string(at)").first())
"""


def recipe(module):
    [code] = [own for own in re.findall(r"(?s)```python\n(.*?)```", MANUAL) if module in own]
    return code


def translating(job):
    """Those of its processes that have begun to load a model."""
    found = []
    with suppress(psutil.Error):
        for child in job.children(recursive=True):
            with suppress(OSError):
                found += [child] * (
                    "libonnxruntime.so" in Path(f"/proc/{child.pid}/maps").read_text()
                )
    return found


@pytest.mark.parametrize(
    ("start", "module", "end", "printed"),
    [
        (RAY, "import ray", "", ""),
        (
            SPARK,
            "pyspark",
            MORE_SPARK,
            "O gato dorme.\n" * 2 + "O gato dorme. 9999-12-31 00:00:00\n",
        ),
    ],
    ids=["ray", "spark"],
)
def test_a_killed_worker_loses_no_row_and_doubles_none(
    firefox, en_pt, tmp_path, start, module, end, printed
):
    texts = [f"Room {n} is free." if n % 50 else None for n in range(ROWS)]
    pq.write_table(pa.table({"n": range(ROWS), "text": texts}), tmp_path / "rows.parquet")
    code = recipe(module).replace('"firefox"', repr(str(en_pt)))  # as with no network
    (tmp_path / "job.py").write_text(start + code + end)
    local = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    env = environment(firefox | local | {"RAY_USAGE_STATS_ENABLED": 0})
    with (
        (log := tmp_path / "log").open("w") as said,
        psutil.Popen(
            [sys.executable, "job.py"], cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=said
        ) as job,
    ):
        workers = {}
        while len(workers) < 2:
            assert job.poll() is None, log.read_text()
            workers |= dict.fromkeys(translating(job))
            time.sleep(0.05)
        time.sleep(0.3)
        [*workers][-1].kill()  # which is in its first task
        out = job.communicate()[0].decode()
    assert job.returncode == 0, log.read_text()
    assert out.endswith(printed)
    assert re.search("worker (died|exited unexpectedly)|Lost task", log.read_text() + out)
    more = ["-i", "rows.parquet", "--column", "text", "--to", "pt", "-o", "whole.parquet"]
    assert not wordferry(
        "translate", *more, "--model", "firefox", env=firefox, cwd=tmp_path
    ).returncode
    whole, copy = (pq.read_table(tmp_path / name) for name in ("whole.parquet", "out"))
    assert copy.sort_by("n").to_pydict() == whole.to_pydict()
