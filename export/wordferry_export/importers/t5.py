"""Imports T5 and its version 1.1 relatives, such as FLAN-T5, mT5 and MADLAD-400."""

import re

from wordferry.base.errors import CheckpointError
from wordferry.base.manifest import LanguageGroup, SourceLanguage, TargetLanguage
from wordferry.models.tokenizer import WORD_START
from wordferry_export.checkpoint import Checkpoint
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.generation import Generation, read_generation
from wordferry_export.importers.languages import LanguageChoice, by_tag, select, tag_of
from wordferry_export.importers.vocabulary import build_vocabulary, read_sentencepiece
from wordferry_export.importers.weights import Weights, activation
from wordferry_export.models.definition import TransformerConfig
from wordferry_export.models.transformer import Transformer

_TARGET_TOKEN = re.compile(r"<2([a-z]{2,3}(?:[_-]\w+)*)>")  # MADLAD-400's


def load(folder: Folder, choice: LanguageChoice) -> Checkpoint:
    generation = read_generation(folder)
    sentencepiece = read_sentencepiece(folder, "spiece.model")
    ids = {piece.piece: token for token, piece in enumerate(sentencepiece.pieces)}
    size = folder.json("config.json")["vocab_size"]
    codes = {found[1]: piece for piece in ids if (found := _TARGET_TOKEN.fullmatch(piece))}
    vocabulary = build_vocabulary(folder, sentencepiece, ids, size, codes.values())
    encode = vocabulary.tokenizer().encode
    ending = SourceLanguage((), (generation.decoding.end_token,))
    model = _model(folder, generation)
    if (tokens := by_tag((c, ids[piece]) for c, piece in codes.items())) and choice.prompt is None:
        targets = {  # the token is typed like a word, so SentencePiece opens it with a space
            tag: TargetLanguage((ids[WORD_START], token), generation.forced)
            for tag, token in select(tokens, choice.targets, "--to").items()
        }
        group = LanguageGroup(
            dict.fromkeys(select(tokens, choice.sources, "--from"), ending), targets
        )
        return Checkpoint(model, vocabulary, vocabulary, (group,), generation.decoding)
    languages = tuple(
        LanguageGroup(
            {source: ending},
            {tag: TargetLanguage(encode(text), generation.forced) for tag, text in prompts.items()},
        )
        for source, prompts in _prompts(folder, choice).items()
    )
    return Checkpoint(model, vocabulary, vocabulary, languages, generation.decoding)


def _prompts(folder: Folder, choice: LanguageChoice) -> dict[str, dict[str, str]]:
    """The text that asks for each pair, by source and then by target."""
    if choice.prompt is not None and choice.sources and len(choice.targets) == 1:
        return {source: {choice.targets[0]: choice.prompt} for source in choice.sources}
    prompts: dict[str, dict[str, str]] = {}
    for task, settings in (folder.json("config.json").get("task_specific_params") or {}).items():
        pair = re.fullmatch(r"translation_(.+)_to_(.+)", task)
        source, target = map(tag_of, pair.groups()) if pair else (None, None)
        wanted = source in (choice.sources or [source]) and target in (choice.targets or [target])
        if source and target and wanted:
            prompts.setdefault(source, {})[target] = settings.get("prefix", "")
    missing = {*choice.sources} - {*prompts} or {*choice.targets}.difference(*prompts.values())
    if choice.prompt is not None or not prompts or missing:
        raise CheckpointError(
            f"{folder.source} does not say how to ask it for that translation. Give one pair and "
            'the text that its inputs start with, if any: --from en --to es --prompt "translate '
            'English to Spanish: ".'
        )
    return prompts


def _model(folder: Folder, generation: Generation) -> Transformer:
    given = folder.json("config.json")
    multilingual = given["model_type"] == "mt5"
    kind = given.get("feed_forward_proj", "gated-gelu" if multilingual else "relu")
    gated = kind.startswith("gated-")
    function = "gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-")
    layers = {
        "encoder": given["num_layers"],
        "decoder": given.get("num_decoder_layers") or given["num_layers"],
    }
    weights = Weights(folder)
    # From version 5, `transformers` calls every T5 tied, and only this tells the kinds apart.
    scaled = given.get("scale_decoder_outputs", given.get("tie_word_embeddings", True))
    scaled = scaled and not multilingual
    shared, tied = weights.embeddings("", tied=scaled)
    for stack, count in layers.items():
        _take_stack(weights, stack, count, gated)
    # The first T5 checkpoints carry this table, and nothing ever read it.
    weights.take_optional("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight")
    config = TransformerConfig(
        source_vocabulary=given["vocab_size"],
        target_vocabulary=given["vocab_size"],
        width=given["d_model"],
        heads=given["num_heads"],
        head_size=given["d_kv"],
        encoder_layers=layers["encoder"],
        decoder_layers=layers["decoder"],
        encoder_feed_forward=given["d_ff"],
        decoder_feed_forward=given["d_ff"],
        max_positions=given.get("n_positions", 512),
        positions="relative",
        relative_buckets=given.get("relative_attention_num_buckets", 32),
        relative_max_distance=given.get("relative_attention_max_distance", 128),
        norm="rms",
        norm_epsilon=given.get("layer_norm_epsilon", 1e-6),
        pre_norm=True,
        activation=activation(folder, given.get("dense_act_fn", function)),
        gated=gated,
        bias=False,
        scale_embeddings=False,
        scale_attention=False,
        scale_output=scaled,
        share_embeddings=shared,
        tie_output=tied,
        output_bias=weights.output_bias(generation.excluded),
    )
    return weights.build(config)


def _take_stack(weights: Weights, stack: str, layers: int, gated: bool) -> None:
    weights.module(f"{stack}.final_norm", f"{stack}.final_layer_norm")
    weights.module(
        f"{stack}.relative.table", f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"
    )
    blocks = [("attention", "SelfAttention", ["q", "k", "v"], "o")]
    if stack == "decoder":
        blocks.append(("cross_attention", "EncDecAttention", ["q"], "o"))
    blocks.append(("feed_forward", "DenseReluDense", ["wi_0", "wi_1"] if gated else ["wi"], "wo"))
    for layer in range(layers):
        ours, theirs = f"{stack}.layers.{layer}", f"{stack}.block.{layer}.layer"
        for index, (block, module, inputs, output) in enumerate(blocks):
            path = f"{theirs}.{index}.{module}"
            weights.module(f"{ours}.{block}.norm", f"{theirs}.{index}.layer_norm")
            weights.module(f"{ours}.{block}.input", *(f"{path}.{name}" for name in inputs))
            weights.module(f"{ours}.{block}.output", f"{path}.{output}")
        if stack == "decoder":
            weights.module(f"{ours}.memory_keys", f"{theirs}.1.EncDecAttention.k")
            weights.module(f"{ours}.memory_values", f"{theirs}.1.EncDecAttention.v")
