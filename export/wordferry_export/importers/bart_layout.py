"""The config keys and tensor names that Marian and M2M-100 checkpoints both inherit from BART."""

from functools import partial

from wordferry_export.importers.folder import Folder
from wordferry_export.importers.generation import Generation
from wordferry_export.importers.weights import Weights, activation
from wordferry_export.models.layers import TransformerConfig
from wordferry_export.models.transformer import Transformer


def load_model(folder: Folder, generation: Generation, fairseq: bool) -> Transformer:
    """Models from fairseq normalise first and have sinusoids of their own; Marian's do not."""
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
        position_offset=given.get("pad_token_id", 1) + 1 if fairseq else 0,
        sinusoid_endpoint=fairseq,
        pre_norm=fairseq,
        activation=activation(folder, given["activation_function"]),
        scale_embeddings=given.get("scale_embedding", fairseq),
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
