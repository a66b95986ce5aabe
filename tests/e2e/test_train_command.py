"""`wordferry train` as real processes: killed, spread over two, and fine-tuning."""

import json
import subprocess
import sys

import torch

from support.probing import eventually, free_port
from support.processes import COMMAND, environment, wordferry
from support.trainers import weights_of
from support.training import UNSEEN, reference_arguments, reversing, train_arguments, write_sides
from wordferry.base.sources import WEIGHTS
from wordferry.models.families import open_bundle
from wordferry_export import saved
from wordferry_export.train.store import Store


def test_the_same_command_resumes_after_kill_9(trained, tmp_path):
    arguments = [*reference_arguments("attention-rnn", tmp_path), "--save-every", 0.2]
    out = tmp_path / "attention-rnn"
    store = Store(out)
    with subprocess.Popen([*COMMAND, *map(str, arguments)], env=environment()) as process:
        try:
            eventually(store.kept(100).exists, patience=200)
        finally:
            process.kill()
    step = store.load()[1].step
    assert 50 < step < 200
    assert not out.exists()
    done = wordferry(*arguments)
    assert f"Resuming from step {step} " in done.stderr
    whole, resumed = (saved.load(f / WEIGHTS) for f in (trained("attention-rnn"), out))
    assert torch.equal(weights_of(resumed), weights_of(whole))
    assert not store.folder.exists()


def test_a_bundle_tells_how_its_training_went(trained):
    history = json.loads((trained("transformer") / "training.json").read_text())
    assert [v["step"] for v in history["validations"]] == [50, 100, 150, 200]
    assert history["bleu"] > 99
    assert (trained("transformer") / "learning-curve.png").read_bytes().startswith(b"\x89PNG")


def test_two_processes_under_torchrun_train_as_one_with_twice_the_batch(tmp_path):
    flags = ["--steps", 12, "--dropout", 0, "--validate-every", 6, "--average", 1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", str(free_port()), "-m", "wordferry"]
    arguments = train_arguments("attention-rnn", tmp_path, *flags)
    done = wordferry(*arguments, command=torchrun, env={"GLOO_SOCKET_IFNAME": "lo"})
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("in each of 2 processes") == done.stderr.count("Wrote the bundle") == 1
    assert wordferry(*arguments, "--accumulate", 2, "--out", tmp_path / "one").returncode == 0
    two, one = (saved.load(tmp_path / name / WEIGHTS) for name in ("attention-rnn", "one"))
    torch.testing.assert_close(weights_of(two), weights_of(one), atol=1e-4, rtol=0)


def test_a_trained_bundle_is_fine_tuned_and_exported_again(trained, tmp_path):
    pairs = [(source, target.replace("kato", "luno")) for source, target in reversing()[UNSEEN:]]
    source, target = write_sides(tmp_path, pairs, "domain")
    flags = ["--source", source, "--target", target, "--init", trained("rnn"), "--steps", 40]
    done = wordferry(*train_arguments("rnn", tmp_path, *flags))
    assert done.returncode == 0, done.stderr
    done = wordferry("export", tmp_path / "rnn", "--out", tmp_path / "again", "--precision", "fp32")
    assert done.returncode == 0, done.stderr
    assert [v.precision for v in open_bundle(tmp_path / "again").manifest.variants] == ["fp32"]
    flags = ["--model", tmp_path / "again", "--to", "eo", "--device", "cpu"]
    assert wordferry("translate", *flags, "sun dog cat").stdout == "luno hundo suno\n"
