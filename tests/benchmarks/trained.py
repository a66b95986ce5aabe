"""Trains a model with the real command, and scores it through a real server."""

import json
import subprocess

from benchmarks import setting
from support.processes import COMMAND, output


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
        flags = [*flags, "--out", out, "--device", "cpu", "--threads", args.threads]
        subprocess.run([*COMMAND, "train", family, *map(str, flags)], check=True)
    return out


def history(bundle):
    return json.loads((bundle / "training.json").read_text())


def evaluate(server, name, *flags):
    flags = ["--server", server.address, "--model", name, "--json", *flags]
    return json.loads(output(*COMMAND, "evaluate", *map(str, flags)))
