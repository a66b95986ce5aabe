"""The int8 graphs with our operators, for every option of the model's definition."""

import asyncio
from dataclasses import replace

import onnx_ir as ir
import pytest
import torch

from support import checkpoints
from support.engines import decode, engine_for
from support.processes import wordferry
from wordferry.engine.backend import Job
from wordferry.engine.device import Device
from wordferry.engine.runners.fused import api
from wordferry.engine.variants import choose_variant
from wordferry.models.families import open_bundle
from wordferry_export import verify
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.languages import LanguageChoice
from wordferry_export.importers.registry import import_checkpoint
from wordferry_export.models.transformer import Transformer

CLASSIC = {"norm": "layer", "bias": True, "scale_attention": True, "scale_embeddings": True}
OPTIONS = {
    "t5": {},
    "gated t5": {"gated": True, "activation": "gelu_tanh", "tie_output": False},
    "gated relu": {"gated": True, "positions": "learned", "share_embeddings": False},
    "marian": CLASSIC | {"positions": "sinusoidal", "pre_norm": False, "activation": "silu"},
    "m2m": CLASSIC | {"positions": "sinusoidal", "output_bias": True, "activation": "gelu"},
    "ssru": CLASSIC | {"recurrent": True, "embedding_norm": True, "width": 24},
    "odd sizes": CLASSIC | {"width": 70, "heads": 3, "head_size": 24, "decoder_feed_forward": 65},
}


def operators(bundle, graph):
    return [node.op_type for node in ir.load(bundle.folder / "int8" / graph).graph]


def exported(folder, out, options, change=lambda model: None):
    checkpoint = checkpoints.load(folder)
    torch.manual_seed(0)
    model = Transformer(replace(checkpoint.model.config, max_positions=50, **options)).eval()
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "norm" in name or "embedding" in name:  # not the ones and zeros that hide a fault
                weight.add_(0.3 * torch.randn_like(weight)).mul_(0.7)
        change(model)
    return model, checkpoints.export(folder, out, ["int8"], replace(checkpoint, model=model))


def assert_close_to_a_full_forward_pass(model, bundle):
    source, target = torch.randint(3, 60, (2, 50))
    job = Job(source=tuple(source.tolist()), prefix=tuple(target.tolist()), max_length=50)
    with engine_for(bundle, "int8") as engine:
        [[scored]] = decode(engine, [job])
    fed = torch.cat([torch.tensor([0]), target[:-1]])
    with torch.no_grad():
        logits = model(source[None], source[None] > 0, fed[None])[0]
    error = torch.tensor(scored.log_probabilities) - logits.log_softmax(-1)[range(50), target]
    assert error.abs().mean() < 0.02 * logits.std()
    assert error.abs().max() < 0.06 * logits.std()


@pytest.mark.parametrize("name", OPTIONS)
def test_cached_steps_match_a_full_forward_pass(checkpoint_of, tmp_path, name):
    model, bundle = exported(checkpoint_of("t5"), tmp_path / "bundle", OPTIONS[name])
    assert [variant.interface for variant in bundle.manifest.variants] == [1, 2]
    assert_close_to_a_full_forward_pass(model, bundle)


def test_only_a_layer_with_few_active_values_is_made_sparse(checkpoint_of, tmp_path):
    def silence(model):
        model.decoder_layers[0].feed_forward.input.bias.fill_(-0.6)

    model, bundle = exported(checkpoint_of("t5"), tmp_path / "bundle", CLASSIC, silence)
    graphs = ("encoder.onnx", "step.onnx")
    assert [operators(bundle, graph).count("SparseLinear") for graph in graphs] == [0, 1]
    assert_close_to_a_full_forward_pass(model, bundle)


def test_portable_graphs_are_served_with_no_code_of_ours_but_the_search(portable, tmp_path):
    [variant] = portable.manifest.variants
    assert (variant.interface, variant.move) == (1, "int8/move.onnx")
    assert "MatMulIntegerToFloat" in operators(portable, "step.onnx")
    flags = ["--model", portable.folder, "--to", "de", "--json", "The cat."]
    done = wordferry("translate", *flags, env={"WORDFERRY_CACHE": tmp_path})
    assert (done.returncode, len([*tmp_path.glob("kernels/*")])) == (0, 1), done.stderr
    assert '"target_token_count"' in done.stdout


@pytest.mark.parametrize(("suits", "interface"), [(True, 2), (False, 1)])
def test_the_serving_machine_picks_the_graphs(
    checkpoint_of, tmp_path, monkeypatch, suits, interface
):
    monkeypatch.setattr(api, "suits", lambda: not suits)
    model, bundle = exported(checkpoint_of("t5"), tmp_path / "bundle", CLASSIC)
    monkeypatch.setattr(api, "suits", lambda: suits)
    assert choose_variant(bundle, Device(), None).interface == interface
    assert_close_to_a_full_forward_pass(model, bundle)


@pytest.fixture(scope="module")
def real(t5_small):
    checkpoint = import_checkpoint(Folder("google-t5/t5-small", None), LanguageChoice((), (), None))
    return open_bundle(t5_small), checkpoint


@pytest.mark.parametrize("interface", [1, 2])
def test_int8_scores_real_text_within_hundredths_of_a_nat(real, interface):
    bundle, checkpoint = real
    [variant] = [v for v in bundle.manifest.variants if v.interface == interface]
    encode = checkpoint.source_vocabulary.tokenizer().encode
    english = "The city council voted on Tuesday to build a new bridge over the river."
    german = "Der Stadtrat hat am Dienstag für den Bau einer neuen Brücke über den Fluss gestimmt."
    source = (*encode(f"translate English to German: {english}"), 1)
    job = Job(source=source, prefix=(*encode(german), 1), max_length=50)
    [[scored]] = asyncio.run(verify._decode(bundle, variant, [job]))
    expected = verify._reference(checkpoint, job, scored.tokens)
    error = torch.tensor(scored.log_probabilities - expected).abs()
    assert error.mean() < 0.04
    assert error.max() < 0.25


def test_export_notices_a_fault_of_under_a_nat_in_int8(real, monkeypatch):
    bundle, checkpoint = real
    reference = verify._reference
    monkeypatch.setattr(verify, "_reference", lambda *given: reference(*given) - 0.3)
    with pytest.raises(verify.VerificationError, match="of its own words differ"):
        verify.verify(bundle, bundle.manifest.variants[1], checkpoint)
