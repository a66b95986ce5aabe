"""The training loop: its budgets, its checkpoints and its failures."""

import logging
import math
import signal

import pytest
import torch

from support.trainers import DEV, PAIRS, miniature, settings_for, trainer_in, weights_of
from support.training import FAMILIES
from wordferry.base.errors import CheckpointError, InputError
from wordferry.base.sources import WEIGHTS
from wordferry.text.tables.corpus import TextPair
from wordferry_export import saved
from wordferry_export.train import run
from wordferry_export.train.loop import DivergedError, Trainer
from wordferry_export.train.progress import Progress, Validation
from wordferry_export.train.store import Store


@pytest.fixture(autouse=True)
def small():
    with miniature():
        yield


def finished(folder, *family, **settings):
    trainer = trainer_in(folder, *family, **settings)
    trainer.run()
    return trainer


def before_step(trainer, number, act):
    plain = trainer._step

    def step():
        if trainer.progress.step == number:
            act()
        plain()

    trainer._step = step
    return trainer


def interrupted(folder, *family, **settings):
    trainer = trainer_in(folder, *family, **settings)
    with pytest.raises(KeyboardInterrupt):
        before_step(trainer, 7, lambda: signal.raise_signal(signal.SIGTERM)).run()


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("transformer", {"optimizer": "adam", "accumulate": 2}),
        ("transformer", {"mixed_precision": "bf16"}),
        ("rnn", {}),
        ("attention-rnn", {"mixed_precision": "fp16"}),
    ],
)
def test_a_stopped_training_resumes_to_the_very_same_weights(tmp_path, family, changes):
    settings = {"steps": 20, "validate_every": 5} | changes
    whole = finished(tmp_path / "whole", family, **settings)
    interrupted(tmp_path, family, **settings)
    resumed = trainer_in(tmp_path, family, **settings)
    assert resumed.progress.step == 7
    resumed.run()
    assert resumed.progress.epoch > 1
    assert torch.equal(weights_of(resumed.model), weights_of(whole.model))
    losses = [[v.loss for v in trainer.progress.validations] for trainer in (whole, resumed)]
    assert losses[0] == losses[1]
    assert losses[0][-1] < 0.9 * losses[0][0]


def test_the_seed_decides_the_model(tmp_path):
    a, b, c = (finished(tmp_path / f"{n}", steps=2, seed=n // 2).model for n in range(3))
    assert torch.equal(weights_of(a), weights_of(b))
    assert not torch.equal(weights_of(a), weights_of(c))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 2}, "with --seed 1, not 2"),
        ({"seed": 0}, "with --seed 1, not 0"),
        ({"family": "rnn"}, "with the family transformer, not rnn"),
        ({"target_language": "de"}, "with --to eo, not de"),
        ({"pairs": PAIRS[1:]}, "other training or development text"),
        ({"dev": DEV[1:]}, "other training or development text"),
    ],
)
def test_another_training_does_not_take_over_a_checkpoint(tmp_path, changes, message):
    interrupted(tmp_path, steps=10)
    before = Store(tmp_path / "model").checkpoint.read_bytes()
    with pytest.raises(InputError, match=message):
        trainer_in(tmp_path, steps=10, **changes)
    assert Store(tmp_path / "model").checkpoint.read_bytes() == before
    assert finished(tmp_path, steps=12, batch_tokens=300).progress.step == 12


@pytest.mark.parametrize("precision", ["off", "fp16"])
def test_a_nan_stops_training_and_the_last_good_checkpoint_resumes(tmp_path, precision):
    settings = {"steps": 10, "save_every": 0, "mixed_precision": precision}
    trainer = trainer_in(tmp_path, **settings)
    spoil = trainer.model.checkpoint.model.output.weight.data.fill_
    with pytest.raises(DivergedError, match=r"NaN or infinite at step 5.* good state, of step 4"):
        before_step(trainer, 5, lambda: spoil(math.nan)).run()
    whole = finished(tmp_path / "whole", **settings)
    assert torch.equal(weights_of(finished(tmp_path, **settings).model), weights_of(whole.model))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_wild_learning_rate_leaves_a_finite_checkpoint(tmp_path, family):
    with pytest.raises(DivergedError, match="lower --learning-rate"):
        finished(tmp_path, family, steps=50, save_every=0, learning_rate=1e9)
    assert weights_of(Store(tmp_path / "model").load()[0]).isfinite().all()


def test_a_failed_save_leaves_the_checkpoint_before_it(tmp_path, monkeypatch):
    def half_written(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    interrupted(tmp_path, steps=10)
    trainer = trainer_in(tmp_path, steps=10)
    monkeypatch.setattr(saved, "save_file", half_written)
    with pytest.raises(CheckpointError, match="No space left"):
        trainer.run()
    assert Store(tmp_path / "model").load()[1].step == 7


def test_each_budget_ends_a_training(tmp_path):
    by_epochs = finished(tmp_path / "epochs", epochs=2, steps=1000).progress
    assert (by_epochs.epoch, by_epochs.batch) == (2, 0)
    by_time = finished(tmp_path / "time", minutes=0.002, steps=10**6, patience=10**6).progress
    assert by_time.seconds >= 0.12
    assert by_time.step < 10**6


def test_a_training_that_gains_nothing_stops_early(tmp_path):
    trainer = finished(tmp_path, learning_rate=0, validate_every=2, patience=3)
    assert [v.step for v in trainer.progress.validations] == [2, 4, 6, 8]


@pytest.mark.parametrize(
    ("last", "stalled"), [((2.0, 9.0), True), ((0.5, 9.0), False), ((2.0, 11.0), False)]
)
def test_a_gain_in_either_loss_or_bleu_keeps_it_going(last, stalled):
    progress = Progress(settings_for(patience=2), "")
    for step, scores in enumerate([(1.0, 10.0), (2.0, 9.0), last]):
        progress.add(Validation(step, 0, *scores))
    assert progress.stalled == stalled


@pytest.mark.parametrize(
    ("budget", "rates"),
    [
        ({}, {0: 0.01, 49: 0.5, 99: 1, 399: 0.5}),  # the paper's
        ({"steps": 2000}, {0: 0.01, 100: 0.95, 1000: 0.5, 2000: 0}),
        ({"steps": 100}, {10: 0.9, 50: 0.5}),  # the warm-up is cut short
    ],
)
def test_the_learning_rate_warms_up_and_decays(budget, rates):
    settings = settings_for(learning_rate=1.0, warmup=100, **budget)
    found = {step: Progress(settings, "", step).learning_rate(10) for step in rates}
    assert found == pytest.approx(rates)


@pytest.mark.parametrize("mean_bleu", [-1, 101])
def test_the_best_checkpoints_are_averaged_unless_one_does_better(tmp_path, monkeypatch, mean_bleu):
    trainer = finished(tmp_path, steps=12, validate_every=2, average=3)
    store, best = Store(tmp_path / "model"), trainer.progress.validations
    best = [store.kept(v.step) for v in sorted(best, key=lambda v: (-v.bleu, v.loss))[:3]]
    assert {*store.folder.glob("step-*")} == {*best}
    weights = torch.stack([weights_of(saved.load(path)) for path in best])
    monkeypatch.setattr(Trainer, "score", lambda _: Validation(12, 0, 1, mean_bleu))
    run._choose_weights(trainer, store)
    expected = weights.mean(0) if mean_bleu > 0 else weights[0]
    torch.testing.assert_close(weights_of(trainer.model), expected)


def test_empty_and_long_pairs_are_skipped_and_counted(tmp_path, caplog):
    bad = [TextPair("", "kato"), TextPair("cat", " "), TextPair("", "")]
    bad += [TextPair("cat " * 30, "kato"), TextPair("cat", "kato " * 30)]
    with caplog.at_level(logging.INFO, "wordferry_export"):
        trainer_in(tmp_path, pairs=bad + PAIRS, dev=bad + DEV, max_length=20)
    assert "Skipped 3 pairs with an empty side and 2 with more than 20 tokens" in caplog.text
    assert "Skipped 3 development pairs with an empty side" in caplog.text
    assert "120 pairs to train on and 10 to validate on" in caplog.text
    assert Store(tmp_path / "model").references() == [pair.target for pair in DEV]


@pytest.mark.parametrize("kind", ["t5", "t5-gated", "marian", "m2m"])
def test_an_imported_model_is_fine_tuned_in_one_of_its_pairs(tmp_path, checkpoint_of, kind):
    settings = {"init": str(checkpoint_of(kind)), "target_language": "de", "learning_rate": 0.01}
    trainer = finished(tmp_path, steps=8, **settings)
    before, after = trainer.progress.validations
    assert (before.step, after.step) == (0, 8)
    assert after.loss < 0.9 * before.loss
    [group] = trainer.model.checkpoint.languages
    assert (*group.sources, *group.targets) == ("en", "de")


def test_fine_tuning_that_only_harms_keeps_the_first_weights(tmp_path, trained, caplog):
    wrong = [TextPair(pair.source, pair.source) for pair in PAIRS]
    settings = {"init": str(trained("rnn")), "learning_rate": 0.01, "steps": 10, "average": 1}
    trainer = finished(tmp_path, "rnn", pairs=wrong, **settings)
    run._choose_weights(trainer, Store(tmp_path / "model"))
    first = saved.load(trained("rnn") / WEIGHTS)
    assert torch.equal(weights_of(trainer.model), weights_of(first))
    assert "Fine-tuning brought no gain" in caplog.text
