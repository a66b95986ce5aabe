"""The trainable models and their loss, against plain PyTorch."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from support.trainers import miniature, settings_for
from support.training import FAMILIES
from wordferry_export.models.dropout import Dropout, set_dropout
from wordferry_export.models.rnn import Cell, _PaddedOps
from wordferry_export.train import loss, start
from wordferry_export.train.muon import Muon

VOCABULARY = 40


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=FAMILIES)
def model(request, seeded):
    with miniature():
        return start._build(settings_for(request.param), VOCABULARY).eval()


def batch():
    source, target = torch.randint(VOCABULARY, (2, 3, 7))
    return source, torch.arange(7) < torch.tensor([[7], [2], [4]]), target


def test_steps_match_a_full_forward_pass(model):
    source, present, target = batch()
    step = model.stepper(source, present)
    stepped = torch.stack([step(tokens) for tokens in target.T], dim=1)
    torch.testing.assert_close(stepped, model(source, present, target), atol=1e-4, rtol=1e-4)


def test_padding_and_later_tokens_change_nothing(model):
    source, present, target = batch()
    alone = model(source[1:2, :2], present[1:2, :2], target[1:2, :3])
    torch.testing.assert_close(alone, model(source, present, target)[1:2, :3], atol=1e-4, rtol=1e-4)


def test_every_weight_gets_a_gradient(model):
    model(*batch()).square().sum().backward()
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []


def test_dropout_acts_only_in_training(model):
    given = batch()
    plain = model(*given)
    set_dropout(model, 0.3)
    assert torch.equal(model(*given), plain)
    assert not torch.allclose(model.train()(*given), plain)


@pytest.mark.parametrize(("preset", "millions"), [("base", 65), ("big", 213)])
def test_base_and_big_are_as_large_as_in_the_paper(preset, millions):
    with torch.device("meta"):
        model = start._build(settings_for(preset=preset), 37000)
    weights = sum(weight.numel() for weight in model.parameters())
    assert weights / 1e6 == pytest.approx(millions, rel=0.04)


def test_the_decoders_cell_is_a_gru():
    ours, theirs = Cell(5, 7), nn.GRUCell(5, 7)
    theirs.weight_ih, theirs.bias_ih = ours.input.weight, ours.input.bias
    theirs.weight_hh, theirs.bias_hh = ours.recurrent.weight, ours.recurrent.bias
    given, state = torch.randn(3, 5), torch.randn(3, 7)
    ops = object.__new__(_PaddedOps)  # the cell reads nothing of a source
    torch.testing.assert_close(ours.run(ops, ours.input(given), state), theirs(given, state))


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_of_every_column_and_keeps_the_mean(rate):
    layer = Dropout()
    layer.rate = rate
    dropped = layer(torch.ones(20001, 4))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.015)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_fused_loss_and_its_gradients_are_cross_entropys(bias, smoothing):
    output, features = nn.Linear(8, 5000, bias), torch.randn(600, 8, requires_grad=True)
    tokens, leaves = torch.randint(5000, (600,)), [features, *output.parameters()]
    ours, plain = loss.smoothed_loss(features, output, tokens, smoothing)
    logits = output(features)
    theirs = functional.cross_entropy(logits, tokens, reduction="sum", label_smoothing=smoothing)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(plain, functional.cross_entropy(logits, tokens, reduction="sum"))
    gradients = (torch.autograd.grad(3 * total, leaves) for total in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_smoothing_gives_nothing_to_a_token_that_must_never_be_written():
    output, features, tokens = nn.Linear(8, 20), torch.randn(6, 8), torch.arange(6)
    output.bias.data[-1] = -1e4
    logits = output(features)[:, :-1]
    theirs = functional.cross_entropy(logits, tokens, reduction="sum", label_smoothing=0.1)
    torch.testing.assert_close(loss.smoothed_loss(features, output, tokens, 0.1)[0], theirs)


def test_muon_moves_matrices_as_pytorchs_does():
    first = [torch.randn(shape) for shape in [(24, 8), (8, 24), (24, 8)]]
    ours, theirs = ([nn.Parameter(matrix.clone()) for matrix in first] for _ in range(2))
    optimizers = [
        Muon(ours, 0.1, torch.float32),
        torch.optim.Muon(theirs, 0.05, 0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    optimizers[0].param_groups[0]["lr"] = 0.05
    for _ in range(3):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = other.grad = torch.randn_like(mine)
        for optimizer in optimizers:
            optimizer.step()
    for began, mine, other in zip(first, ours, theirs, strict=True):
        assert (mine - other).norm() < 0.05 * (other - began).norm()  # theirs is in bfloat16
