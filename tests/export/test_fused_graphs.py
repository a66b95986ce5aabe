"""The int8 graphs with our operators, for every option of the model's definition."""

from dataclasses import replace

import onnx_ir as ir
import pytest
import torch

from support import checkpoints
from support.engines import decode, engine_for
from support.processes import wordferry
from wordferry.backend import Job
from wordferry_export.models.transformer import Transformer

CLASSIC = {"norm": "layer", "bias": True, "scale_attention": True, "scale_embeddings": True}
OPTIONS = {
    "t5": {},
    "gated t5": {"gated": True, "activation": "gelu_tanh", "tie_output": False},
    "gated relu": {"gated": True, "positions": "learned", "share_embeddings": False},
    "marian": CLASSIC | {"positions": "sinusoidal", "pre_norm": False, "activation": "silu"},
    "m2m": CLASSIC | {"positions": "sinusoidal", "output_bias": True, "activation": "gelu"},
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


@pytest.mark.parametrize("name", OPTIONS)
def test_cached_steps_match_a_full_forward_pass(checkpoint_of, tmp_path, name):
    model, bundle = exported(checkpoint_of("t5"), tmp_path / "bundle", OPTIONS[name])
    assert bundle.manifest.variants[0].interface == 2
    assert_close_to_a_full_forward_pass(model, bundle)


def test_only_a_layer_with_few_active_values_is_made_sparse(checkpoint_of, tmp_path):
    def silence(model):
        model.decoder_layers[0].feed_forward.input.bias.fill_(-0.6)

    model, bundle = exported(checkpoint_of("t5"), tmp_path / "bundle", CLASSIC, silence)
    graphs = ("encoder.onnx", "step.onnx")
    assert [operators(bundle, graph).count("SparseLinear") for graph in graphs] == [0, 1]
    assert_close_to_a_full_forward_pass(model, bundle)


def test_portable_graphs_are_served_without_the_compiler(portable, tmp_path):
    [variant] = portable.manifest.variants
    assert (variant.interface, variant.move) == (1, "int8/move.onnx")
    assert "MatMulIntegerToFloat" in operators(portable, "step.onnx")
    flags = ["--model", portable.folder, "--to", "de", "--json", "The cat."]
    done = wordferry("translate", *flags, env={"WORDFERRY_CACHE": tmp_path})
    assert (done.returncode, list(tmp_path.iterdir())) == (0, []), done.stderr
    assert '"target_token_count"' in done.stdout
