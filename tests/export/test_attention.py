"""Choosing the heads that align, and reading every head out of a bundle."""

import numpy as np
import pytest
import torch
import transformers

from support import checkpoints
from support.parallel import links_of, toy_corpus
from support.processes import serve
from wordferry.models.routing import Direction
from wordferry_client import Client
from wordferry_export.attention_maps import attention_maps


def whole_words(vocabulary):
    tokenizer = vocabulary.tokenizer()
    words = [piece[1:] for piece in vocabulary.pieces if piece and piece.startswith("▁")]
    return [word for word in words if word.isalpha() and len(tokenizer.encode(word)) == 1]


def teach(checkpoint, dictionary):
    """Trains the model to translate the toy language."""
    torch.manual_seed(0)
    model, decoding = checkpoint.model, checkpoint.decoding
    source, target = (
        v.tokenizer() for v in (checkpoint.source_vocabulary, checkpoint.target_vocabulary)
    )
    [frame] = checkpoint.languages[0].sources.values()
    for module in model.modules():
        if isinstance(module, torch.nn.Linear | torch.nn.LayerNorm) and module is not model.output:
            module.reset_parameters()
        elif isinstance(module, torch.nn.Embedding):
            torch.nn.init.normal_(module.weight, std=0.15)
    optimizer = torch.optim.Adam(model.parameters(), 0.004)
    # At a constant rate, a late spike in the loss can undo it all on some CPUs.
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 500)
    for step in range(500):
        pairs = toy_corpus(48, step, (3 + step % 5,) * 2, dictionary)
        read = torch.tensor([[*source.encode(" ".join(a)), *frame.after] for a, _, _ in pairs])
        written = torch.tensor(
            [
                [decoding.start_token, *target.encode(" ".join(b)), decoding.end_token]
                for _, b, _ in pairs
            ]
        )
        logits = model(read, torch.ones_like(read, dtype=torch.bool), written[:, :-1])
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits.transpose(1, 2), written[:, 1:]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()


def test_heads_are_found_for_a_model_that_shares_no_word_between_its_languages(
    checkpoint_of, tmp_path
):
    folder = checkpoint_of("marian-separate")
    checkpoint = checkpoints.load(folder)
    sources = whole_words(checkpoint.source_vocabulary)
    targets = [word for word in whole_words(checkpoint.target_vocabulary) if word not in sources]
    dictionary = dict(zip(sources, targets, strict=False))
    teach(checkpoint, dictionary)
    bundle = checkpoints.export(folder, tmp_path / "bundle", ["fp32"], checkpoint)
    pairs = toy_corpus(50, 10**6, (3, 7), dictionary)
    with serve(bundle.folder, "--device", "cpu") as server, Client(server.address) as client:
        found = client.align_batch([pair[:2] for pair in pairs], to="de")
    assert sum(links_of(one) == pair[2] for one, pair in zip(found, pairs, strict=True)) >= 45


@pytest.mark.parametrize(
    ("kind", "precision"),
    [("t5", "fp32"), ("marian", "fp32"), ("m2m", "fp32"), ("t5", "int8"), ("marian", "int8")],
)
def test_every_heads_attention_matches_transformers(checkpoint_of, bundle_of, kind, precision):
    bundle = bundle_of(kind)
    texts = ("the red house sleeps", "das rote Haus schläft")
    maps = attention_maps(bundle, precision, Direction("en", "de"), *texts)
    checkpoint = checkpoints.load(checkpoint_of(kind))
    [group] = checkpoint.languages
    frame, language = group.sources["en"], group.targets["de"]
    words = checkpoint.source_vocabulary.tokenizer().encode(texts[0])
    source = [*language.prompt, *frame.before, *words, *frame.after]
    fed = [checkpoint.decoding.start_token, *language.forced]
    fed += checkpoint.target_vocabulary.tokenizer().encode(texts[1])
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        checkpoint_of(kind), attn_implementation="eager"
    )
    with torch.no_grad():
        inputs = {"input_ids": torch.tensor([source]), "decoder_input_ids": torch.tensor([fed])}
        expected = model(**inputs, output_attentions=True)
    shown = slice(len(language.prompt), None)
    for name, part in {"encoder": (shown, shown), "decoder": (), "cross": (shown,)}.items():
        theirs = torch.cat(getattr(expected, f"{name}_attentions"))[..., *part]
        error = np.abs(getattr(maps, name) - theirs.numpy())
        # A row's error is up to 2. ONNX Runtime's own int8 operators come to 0.06 here.
        assert error.max() < 1e-4 if precision == "fp32" else error.sum(-1).mean() < 0.1
    assert (len(maps.source_tokens), len(maps.target_tokens)) == (len(source[shown]), len(fed))
