"""The config keys and tensor names that Marian, M2M-100 and mBART checkpoints inherit from BART."""

from functools import partial
from typing import Literal

from wordferry_export.importers.folder import Folder
from wordferry_export.importers.generation import Generation
from wordferry_export.importers.weights import Weights, activation
from wordferry_export.models.definition import TransformerConfig
from wordferry_export.models.transformer import Transformer

_SKIPPED_POSITIONS = 2  # fairseq counts from the one after its padding token


def load_model(
    folder: Folder, generation: Generation, kind: Literal["marian", "m2m_100", "mbart"]
) -> Transformer:
    """Models from fairseq normalise first, and have learned positions or their own sinusoids."""
    fairseq, learned = kind != "marian", kind == "mbart"
    given = folder.json("config.json")
    heads = given["encoder_attention_heads"]
    if given["decoder_attention_heads"] != heads:
        raise folder.unreadable("its encoder and decoder have different numbers of heads")
    weights = Weights(folder)
    shared, tied = weights.embeddings(
        "model.",
        given.get("tie_word_embeddings", True),
        given.get("share_encoder_decoder_embeddings", True),
    )
    for stack in ("encoder", "decoder"):
        _take_stack(weights, stack, given[f"{stack}_layers"])
        if fairseq:
            weights.module(f"{stack}.final_norm", f"model.{stack}.layer_norm", bias=True)
        if learned:
            weights.module(
                f"{stack}.embedding_norm", f"model.{stack}.layernorm_embedding", bias=True
            )
            positions = weights.take(f"model.{stack}.embed_positions.weight")
            weights.ours[f"{stack}.positions"] = positions[_SKIPPED_POSITIONS:]
        for name in ("weight", "weights"):  # the sinusoids, which some checkpoints store
            weights.take_optional(f"model.{stack}.embed_positions.{name}")
    config = TransformerConfig(
        source_vocabulary=given["vocab_size"],
        target_vocabulary=given.get("decoder_vocab_size") or given["vocab_size"],
        width=given["d_model"],
        heads=heads,
        head_size=given["d_model"] // heads,
        encoder_layers=given["encoder_layers"],
        decoder_layers=given["decoder_layers"],
        encoder_feed_forward=given["encoder_ffn_dim"],
        decoder_feed_forward=given["decoder_ffn_dim"],
        max_positions=given.get("max_position_embeddings", 1024),
        positions="learned" if learned else "sinusoidal",
        embedding_norm=learned,
        position_offset=given.get("pad_token_id", 1) + 1 if fairseq else 0,
        sinusoid_endpoint=fairseq,
        pre_norm=fairseq,
        activation=activation(folder, given["activation_function"]),
        scale_embeddings=given.get("scale_embedding", kind == "m2m_100"),
        share_embeddings=shared,
        tie_output=tied,
        output_bias=weights.output_bias(generation.excluded),
    )
    return weights.build(config)


def _take_stack(weights: Weights, stack: str, layers: int) -> None:
    take = partial(weights.module, bias=True)
    for layer in range(layers):
        ours, theirs = f"{stack}.layers.{layer}", f"model.{stack}.layers.{layer}"
        take(f"{ours}.attention.norm", f"{theirs}.self_attn_layer_norm")
        take(f"{ours}.attention.input", *(f"{theirs}.self_attn.{name}_proj" for name in "qkv"))
        take(f"{ours}.attention.output", f"{theirs}.self_attn.out_proj")
        take(f"{ours}.feed_forward.norm", f"{theirs}.final_layer_norm")
        take(f"{ours}.feed_forward.input", f"{theirs}.fc1")
        take(f"{ours}.feed_forward.output", f"{theirs}.fc2")
        if stack == "decoder":
            take(f"{ours}.cross_attention.norm", f"{theirs}.encoder_attn_layer_norm")
            take(f"{ours}.cross_attention.input", f"{theirs}.encoder_attn.q_proj")
            take(f"{ours}.cross_attention.output", f"{theirs}.encoder_attn.out_proj")
            take(f"{ours}.memory_keys", f"{theirs}.encoder_attn.k_proj")
            take(f"{ours}.memory_values", f"{theirs}.encoder_attn.v_proj")
