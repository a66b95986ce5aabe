"""Trains a model with the real command, and scores it through a real server."""

import json
import os
import subprocess
import time

from benchmarks import setting
from support.processes import COMMAND, output

ON_ONE_CORE = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *COMMAND]


def parser(description, files):
    made = setting.parser(description, files)
    made.add_argument("--threads", type=int, default=1, help="for training (default: 1)")
    return made


def train(args, name, family, *flags):
    """A finished bundle is used again and an unfinished one resumed, since each takes long."""
    out = args.work / "trained" / name
    if out.exists():
        setting.note(f"Using {out}. Remove it to train again.")
    else:
        flags = [*flags, "--out", out, "--threads", args.threads]
        flags += [] if family == "phrase" else ["--device", "cpu"]
        began = time.monotonic()
        subprocess.run([*COMMAND, "train", family, *map(str, flags)], check=True)
        out.with_suffix(".seconds").write_text(str(time.monotonic() - began))
    return out


def minutes(bundle):
    """As `--minutes` counts them, or else of the whole command; 0 for an imported model."""
    if (bundle / "training.json").exists():
        return json.loads((bundle / "training.json").read_text())["seconds"] / 60
    timed = bundle.with_suffix(".seconds")
    return float(timed.read_text()) / 60 if timed.exists() else 0


def evaluate(server, name, *flags):
    flags = ["--server", server.address, "--model", name, "--json", *flags]
    return json.loads(output(*COMMAND, "evaluate", *map(str, flags)))
