"""The exported graphs against a full forward pass, and the check that export itself makes."""

import sys
from dataclasses import replace

import pytest
import torch
import transformers

from support import checkpoints
from support.engines import decode, engine_for, runner_for, step
from wordferry.base.errors import CheckpointError
from wordferry.engine.backend import Job
from wordferry.engine.step import Arrival, Budget, Demand, Feed
from wordferry_export.models.transformer import Transformer
from wordferry_export.verify import VerificationError, verify


def reshaped(folder, **changes):
    """A checkpoint's tokenizer and languages, with a fresh model of another shape."""
    checkpoint = checkpoints.load(folder)
    torch.manual_seed(0)
    return replace(
        checkpoint, model=Transformer(replace(checkpoint.model.config, **changes)).eval()
    )


def test_cached_steps_match_a_full_forward_pass(checkpoint_of, tmp_path):
    """On options that no importer sets, and up to the last position."""
    folder = checkpoint_of("t5")
    options = {"positions": "learned", "pre_norm": False, "gated": True, "activation": "gelu"}
    checkpoint = reshaped(folder, **options, bias=True, max_positions=50, tie_output=False)
    bundle = checkpoints.export(folder, tmp_path / "bundle", ["fp32"], checkpoint)
    source, target = torch.randint(3, 60, (2, 50))
    job = Job(source=tuple(source.tolist()), prefix=tuple(target.tolist()), max_length=50)
    with engine_for(bundle, "fp32") as engine:
        [[scored]] = decode(engine, [job])
    fed = torch.cat([torch.tensor([0]), target[:-1]])
    with torch.no_grad():
        logits = checkpoint.model(source[None], source[None] > 0, fed[None])[0]
    expected = logits.log_softmax(-1)[range(50), target]
    assert scored.log_probabilities == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize("kind", ["t5", "marian"])
def test_cross_attention_on_request_matches_transformers(checkpoint_of, bundle_of, kind):
    source, fed = (5, 9, 30, 7, 11, 1), [4, 17, 8]
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        checkpoint_of(kind), attn_implementation="eager"
    )
    inputs = {"input_ids": torch.tensor([source]), "decoder_input_ids": torch.tensor([fed])}
    expected = torch.cat(model(**inputs, output_attentions=True).cross_attentions).detach()
    heads = [(1, 1), (0, 0), (1, 0)]
    expected = torch.stack([expected[head] for head in heads])
    runner = runner_for(bundle_of(kind), "fp32")
    runner.admit(
        {0: Arrival(0, source * 3, Demand(1, 18, 3)), 1: Arrival(1, source, Demand(1, 6, 3))}
    )
    for position, token in enumerate(fed):
        watched = Feed([token], [0], position, heads=heads, source_length=len(source))
        other, scores = step(runner, {0: Feed([3], [0], position), 1: watched})
        assert other.attention is None
        torch.testing.assert_close(
            torch.tensor(scores.attention), expected[:, position], atol=1e-4, rtol=0
        )


def test_the_best_tokens_are_the_best_of_the_whole_vocabulary(bundle_of):
    bundle = bundle_of("marian")
    size = bundle.manifest.config["target_vocabulary"]
    runner = runner_for(bundle, "int8", Budget(rows=size))
    runner.admit({0: Arrival(0, (5, 6, 0), Demand(1, 3, 20))})
    for token in range(2, 22):
        probes = [(0, candidate) for candidate in range(size)]
        [scores] = step(
            runner, {0: Feed([token], [0], token - 2, 32, banned=[(0, 7)], probes=probes)}
        )
        assert scores.probes[7] == -float("inf")
        assert scores.tokens[0] == sorted(range(size), key=lambda t: -scores.probes[t])[:32]


@pytest.mark.parametrize("precision", ["int8", "fp32", "fp16"])
def test_verification_fails_for_graphs_of_another_model(checkpoint_of, bundle_of, precision):
    bundle, checkpoint = bundle_of("t5"), checkpoints.load(checkpoint_of("t5"))
    variants = [v for v in bundle.manifest.variants if v.precision == precision]
    assert max(verify(bundle, variant, checkpoint) for variant in variants) < 0.05
    with torch.no_grad():
        checkpoint.model.decoder_layers[1].memory_values.weight.neg_()
    for variant in variants:
        with pytest.raises(VerificationError, match=f"The {precision} graphs do not match"):
            verify(bundle, variant, checkpoint)


def test_heads_that_the_runtime_cannot_run_are_refused(checkpoint_of, tmp_path):
    checkpoint = reshaped(checkpoint_of("t5"), head_size=6)
    with pytest.raises(CheckpointError, match="multiple of 8"):
        checkpoints.export(checkpoint_of("t5"), tmp_path / "bundle", ["fp32"], checkpoint)


def test_a_bundle_holds_no_path_of_the_machine_that_made_it(bundle_of, checkpoint_of):
    bundle = bundle_of("t5")
    for name in [*bundle.manifest.files, "manifest.json"]:
        content = (bundle.folder / name).read_bytes()
        for path in (sys.prefix, str(checkpoint_of("t5").parent), "graphs.py"):
            assert path.encode() not in content, name
