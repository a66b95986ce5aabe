"""Freezes what a released commit stores: tiny random-weight bundles, and what they answered.

Usage: python -m stored.freeze COMMIT KIND..., with tests/ on the path. The kind `project` is a
folder of translated files with its notes, and a stored glossary. The commit's own code writes
and serves each. An archive is made once and never again; a new release gets a new one.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import deepl

from stored import project
from support import checkpoints, encoders, marian_files
from support.parallel import pairs_file, toy_corpus
from support.phrases import verb_final
from support.processes import COMMAND, patched, serve, wordferry
from support.training import reversing, write_sides
from wordferry_client import Client

ROOT = Path(__file__).parents[2]
PAIRS = {"de": ("the red dog sleeps", "der rote Hund schläft"), "eo": reversing()[0]}
MINIATURE = "from support.trainers import miniature; smaller = miniature(); smaller.__enter__()"
# Trains for three steps of four, and leaves the checkpoint.
UNFINISHED = """
import sys; from pathlib import Path
from support.trainers import miniature, trainer_in
with miniature():
    trainer_in(Path(sys.argv[1]), sys.argv[2], steps=3, validate_every=2, vocabulary=300).run()
"""


def make(kind, out, work, env):
    """`kind` is a checkpoint's, with any flags of `export`, or what `train` takes."""
    name, *flags = kind.split()
    builder = (checkpoints.BUILDERS | encoders.BUILDERS).get(name)
    command = COMMAND
    if builder:
        (source := work / out.name).mkdir()
        arguments = ["export", builder(source), *flags]
    elif name == "student":
        (source := work / out.name).mkdir()
        marian_files.student(source)
        arguments = ["export", source, *flags]
    elif name == "aligner":
        pairs = pairs_file(work / "pairs", toy_corpus(60))
        arguments = ["train", name, "-i", pairs, "--from", "en", "--to", "eo"]
    else:
        pairs, to = (verb_final()[:60], "de") if name == "phrase" else (reversing(120), "eo")
        source, target = write_sides(work, pairs)
        arguments = ["train", name, "--source", source, "--target", target, *flags]
        arguments += ["--from", "en", "--to", to]
        command = COMMAND if name == "phrase" else patched(MINIATURE)
    done = wordferry(*arguments, "--out", out, env=env, command=command, cwd=work)
    assert done.returncode == 0, done.stderr


def make_project(out, env):
    """With t5-small: a run, a person's edits, and a run after an entry has gone."""
    (keys := out.parent / ".keys").write_text("9c1f07d2e4b8 shop\n")
    flags = ["--http-port", 0, "--api-keys", keys, "--glossaries", out / "glossaries"]
    with serve(*flags, env=env) as server:
        translator = deepl.Translator("9c1f07d2e4b8", server_url=server.url)
        translator.create_glossary("Mine", "EN", "DE", {"bank": "Filiale", "car": "Wagen"})
        for gone in (False, True):
            project.write(out / "en", project.sources(gone=gone))
            flags = ["--server", server.address, "--api-key", "9c1f07d2e4b8", "--to", "de"]
            done = wordferry("translate", *flags, "-i", "en", "-o", "de/", env=env, cwd=out)
            assert done.returncode == 0, done.stderr
            project.edit(out / "de")


def answers(client):
    """What a server's only model says, as plain data."""
    [model] = client.list_models()
    found = {"family": model.family, "precision": model.precision}
    groups = model.languages or model.alignment_languages
    to = "eo" if groups and "eo" in groups[0].target_languages else "de"
    source, target = verb_final()[0] if model.family == "phrase" else PAIRS[to]
    route = {"source_language": "en", "to": to}
    if model.family == "phrase":
        found["text"] = client.translate(source, **route).text
    elif model.languages:
        found["scores"] = [t.log_probability for t in client.score(source, target, **route).tokens]
        found["text"] = client.translate(source, beam=2, max_length=6, raw=True, **route).text
    if model.alignment_method and model.family != "embedding":  # which stores only its vectors
        found["links"] = list(client.align(source, target, soft_matrix=True, **route).soft_matrix)
    return found


def main(commit, *kinds):
    here = Path(__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        work, stored, release = (Path(folder, name) for name in ("work", "stored", "release"))
        for each in (work, stored, release):
            each.mkdir()
        subprocess.run(
            f"git archive {commit} | tar -xC {release}", shell=True, check=True, cwd=ROOT
        )
        paths = (str(release / name) for name in ("server", "export", "clients/python", "tests"))
        env, outputs = {"PYTHONPATH": ":".join(paths)}, {}
        for kind in kinds:
            name = "-".join(word.lstrip("-") for word in kind.split() if "=" not in word)
            if kind.startswith("checkpoint "):
                command = [sys.executable, "-c", UNFINISHED]
                done = wordferry(stored / name, kind.split()[1], env=env, command=command, cwd=work)
                assert done.returncode == 0, done.stderr
                continue
            if kind == "project":
                make_project(stored / name, env)
                continue
            make(kind, stored / name, work, env)
            for history in ("learning-curve.png", "training.json"):
                (stored / name / history).unlink(missing_ok=True)
            variants = json.loads((stored / name / "manifest.json").read_text()).get("variants")
            for precision in [variant["precision"] for variant in variants or ()] or [""]:
                flags = ["--device", "cpu", *(["--precision", precision] if precision else [])]
                with serve(stored / name, *flags, env=env) as server, Client(server.address) as c:
                    outputs[f"{name}/{precision}"] = found = answers(c)
                if found["family"] == "embedding":
                    command = [sys.executable, "-P", here / "vectors.py"]
                    done = wordferry(stored / name, precision, env=env, command=command)
                    found["vectors"] = json.loads(done.stdout)
        with tarfile.open(here / f"{commit}.tar.xz", "x:xz") as archive:
            for path in sorted(stored.iterdir()):
                if not path.name.startswith("."):
                    archive.add(path, path.name, filter=_anonymous)
        rows = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in outputs.items())
        (here / f"{commit}.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
