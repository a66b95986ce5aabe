"""The embedding aligner's encoders, against transformers."""

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from support.checkpoints import edit_json
from support.encoders import BUILDERS
from support.processes import wordferry
from wordferry.base.errors import CheckpointError
from wordferry.engine.device import Device
from wordferry.engine.runners.encoder import encoders
from wordferry_export import embedding
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.registry import import_encoder
from wordferry_export.verify import VerificationError

TEXTS = ["the red house sleeps .", "a", "Peter sieht das Haus , der Hund"]


def encoder_of(bundle, precision, interface=1):
    [variant] = [
        v for v in bundle.manifest.variants if (v.precision, v.interface) == (precision, interface)
    ]
    return encoders(bundle, variant, Device(1))[0]


@pytest.mark.parametrize("kind", BUILDERS)
def test_vectors_are_the_centred_states_of_transformers(checkpoint_of, bundle_of, kind):
    folder, bundle = checkpoint_of(kind), bundle_of(kind)
    theirs = transformers.AutoModel.from_pretrained(folder).eval()
    their_tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer = Tokenizer.from_file(str(bundle.folder / bundle.manifest.tokenizer))
    centre = import_encoder(Folder(str(folder)), None).model.centre
    windows = [tokenizer.encode(text, add_special_tokens=False).ids for text in TEXTS]
    for text, found in zip(TEXTS, encoder_of(bundle, "fp32").encode(windows), strict=True):
        with torch.no_grad():
            layers = theirs(**their_tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        expected = sum(layers.hidden_states[2:5])[0, 1:-1] - centre  # 4 of the 6 layers are kept
        np.testing.assert_allclose(found, torch.nn.functional.normalize(expected), atol=1e-4)


@pytest.mark.parametrize(("precision", "interface"), [("int8", 1), ("int8", 2), ("fp32", 1)])
def test_a_windows_vectors_do_not_depend_on_its_neighbours(bundle_of, precision, interface):
    bundle = bundle_of("bert")
    encoder = encoder_of(bundle, precision, interface)
    windows = [list(range(5, 5 + length)) for length in (1, bundle.manifest.window, 7, 16)]
    for window, together in zip(windows, encoder.encode(windows), strict=True):
        np.testing.assert_array_equal(together, encoder.encode([window])[0])


def test_the_first_checkpoints_names_for_norms_are_read(checkpoint_of, tmp_path):
    folder = BUILDERS["bert"](tmp_path)
    tensors = load_file(folder / "model.safetensors")
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor.clone()
        for name, tensor in tensors.items()
    }
    save_file(renamed, folder / "model.safetensors")
    old, new = (import_encoder(Folder(str(f)), 2).model for f in (folder, checkpoint_of("bert")))
    torch.testing.assert_close(old.state_dict(), new.state_dict())


@pytest.mark.parametrize(
    ("changes", "layers", "message"),
    [
        ({}, 7, "--layer is 7, and .* has 6 layers"),
        ({"position_embedding_type": "relative_key"}, None, "positions are relative_key"),
        ({"vocab_size": 9}, None, "and its model only 9"),
        ({"intermediate_size": 8}, None, "config.json implies the shape"),
    ],
)
def test_an_encoder_that_cannot_be_imported_says_why(tmp_path, changes, layers, message):
    edit_json(BUILDERS["bert"](tmp_path) / "config.json", **changes)
    with pytest.raises(CheckpointError, match=message):
        import_encoder(Folder(str(tmp_path)), layers)


def test_a_graph_that_differs_from_pytorch_is_refused(checkpoint_of, bundle_of):
    shallower = import_encoder(Folder(str(checkpoint_of("bert"))), 1)
    bundle = bundle_of("bert")
    with pytest.raises(VerificationError, match="mean cosine"):
        embedding._verify(bundle, bundle.manifest.variants[0], shallower)


@pytest.mark.parametrize(
    ("kind", "flags", "message"),
    [("bert", ["--to", "de"], "aligns any languages"), ("t5", ["--layer", "2"], "--layer is for")],
)
def test_a_flag_of_the_other_family_is_refused(checkpoint_of, tmp_path, kind, flags, message):
    done = wordferry("export", checkpoint_of(kind), "--out", tmp_path / "out", *flags)
    assert (done.returncode, message in done.stderr) == (2, True)
