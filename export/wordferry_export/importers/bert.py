"""Imports BERT and XLM-RoBERTa as word aligners."""

import json
import random

import torch
from tokenizers import BertWordPieceTokenizer, Tokenizer, normalizers

from wordferry.base.errors import CheckpointError
from wordferry.base.manifest import SourceLanguage
from wordferry_export.checkpoint import EncoderCheckpoint
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.weights import Weights, activation
from wordferry_export.models.definition import TransformerConfig
from wordferry_export.models.encoder import TextEncoder

KINDS = ("bert", "xlm-roberta")
_SAMPLE_SHAPE = (48, 24)  # sentences and tokens
_COMMON_TOKENS = 20_000


def load(folder: Folder, layers: int | None) -> EncoderCheckpoint:
    """By default it keeps two thirds of the layers; the later ones specialise in their task."""
    given = folder.json("config.json")
    available = given["num_hidden_layers"]
    if layers is not None and layers > available:
        raise CheckpointError(f"--layer is {layers}, and {folder.source} has {available} layers.")
    if (positions := given.get("position_embedding_type", "absolute")) != "absolute":
        raise folder.unreadable(f"its positions are {positions}, not absolute")
    tokenizer = _tokenizer(folder)
    if (size := tokenizer.get_vocab_size()) > given["vocab_size"]:
        raise folder.unreadable(
            f"its tokenizer has {size} tokens, and its model only {given['vocab_size']}"
        )
    model = _model(folder, layers or max(1, round(available * 2 / 3))).eval()
    frame = _frame(tokenizer)
    _centre(model, frame, size)
    stored = tokenizer.to_str()
    table = json.loads(stored)["model"]
    unknown = table["unk_id"] if "unk_id" in table else tokenizer.token_to_id(table["unk_token"])
    return EncoderCheckpoint(model, stored, unknown, frame)


def _tokenizer(folder: Folder) -> Tokenizer:
    if folder.has("tokenizer.json") or not folder.has("vocab.txt"):
        content = json.dumps(folder.json("tokenizer.json"))
    else:
        words = folder.read("vocab.txt").decode("utf-8-sig").replace("\r\n", "\n").split("\n")
        lowercase = folder.optional_json("tokenizer_config.json").get("do_lower_case", True)
        ids = {word: token for token, word in enumerate(words) if word}
        content = BertWordPieceTokenizer(ids, lowercase=lowercase).to_str()
    try:
        tokenizer = Tokenizer.from_str(content)
    except Exception as error:  # it raises nothing more specific
        raise folder.unreadable(f"tokenizer.json is not a tokenizer ({error})") from None
    # Cased BERT knows "é" and not "e" with a combining accent.
    steps = [normalizers.NFC(), *([tokenizer.normalizer] if tokenizer.normalizer else [])]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _frame(tokenizer: Tokenizer) -> SourceLanguage:
    encoded = tokenizer.encode("a")
    text = [index for index, sequence in enumerate(encoded.sequence_ids) if sequence is not None]
    return SourceLanguage(tuple(encoded.ids[: text[0]]), tuple(encoded.ids[text[-1] + 1 :]))


def _model(folder: Folder, layers: int) -> TextEncoder:
    given = folder.json("config.json")
    weights = Weights(folder)
    weights.rename(r"^(bert|roberta)\.", "")
    weights.rename(r"\.gamma$", ".weight")
    weights.rename(r"\.beta$", ".bias")
    skipped = 0 if given["model_type"] == "bert" else given.get("pad_token_id", 1) + 1
    positions = weights.take("embeddings.position_embeddings.weight")[skipped:].float()
    first_segment = weights.take("embeddings.token_type_embeddings.weight")[0]
    weights.ours["stack.positions"] = positions + first_segment
    weights.module("stack.embedding", "embeddings.word_embeddings")
    weights.module("norm", "embeddings.LayerNorm", bias=True)
    for layer in range(layers):
        for ours, theirs in {
            "attention.input": [f"attention.self.{part}" for part in ("query", "key", "value")],
            "attention.output": ["attention.output.dense"],
            "attention.norm": ["attention.output.LayerNorm"],
            "feed_forward.input": ["intermediate.dense"],
            "feed_forward.output": ["output.dense"],
            "feed_forward.norm": ["output.LayerNorm"],
        }.items():
            names = (f"encoder.layer.{layer}.{name}" for name in theirs)
            weights.module(f"layers.{layer}.{ours}", *names, bias=True)
    config = TransformerConfig(
        source_vocabulary=given["vocab_size"],
        target_vocabulary=0,
        width=given["hidden_size"],
        heads=given["num_attention_heads"],
        head_size=given["hidden_size"] // given["num_attention_heads"],
        encoder_layers=layers,
        decoder_layers=0,
        encoder_feed_forward=given["intermediate_size"],
        decoder_feed_forward=0,
        max_positions=given["max_position_embeddings"] - skipped,
        positions="learned",
        norm_epsilon=given.get("layer_norm_eps", 1e-12),
        activation=activation(folder, given.get("hidden_act", "gelu")),
        scale_embeddings=False,
    )
    return weights.fill(TextEncoder(config))  # the later layers and the task's head are left over


@torch.no_grad()
def _centre(model: TextEncoder, frame: SourceLanguage, vocabulary: int) -> None:
    """Takes the mean state over strings of random tokens, which belong to no one language."""
    generator = random.Random(0)
    sentences, length = _SAMPLE_SHAPE
    length = min(length, model.config.max_positions - len(frame.before) - len(frame.after))
    common = range(min(vocabulary, _COMMON_TOKENS))
    tokens = torch.tensor(
        [
            [*frame.before, *generator.choices(common, k=length), *frame.after]
            for _ in range(sentences)
        ]
    )
    states = model(tokens, torch.ones_like(tokens, dtype=torch.bool))
    model.centre.copy_(states[:, len(frame.before) :][:, :length].mean((0, 1)))
