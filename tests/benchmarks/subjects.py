"""The models that are timed, each as our bundle and in its peer's format."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import ctranslate2
import torch
from ctranslate2.specs import common_spec, transformer_spec

from benchmarks import setting, training
from benchmarks.trained import train
from wordferry.base.manifest import Origin
from wordferry.base.sources import trained_weights
from wordferry.text.reading import read_lines
from wordferry_export import saved
from wordferry_export.models.transformer import Transformer

MARIAN_BASE = {  # as most OPUS-MT models are
    **{"source_vocabulary": 58101, "target_vocabulary": 58101, "width": 512},
    **{"heads": 8, "head_size": 64, "encoder_layers": 6, "decoder_layers": 6},
    **{"encoder_feed_forward": 2048, "decoder_feed_forward": 2048},
    **{"pre_norm": False, "activation": "silu", "output_bias": True},
}
_ACTIVATIONS = {"relu": common_spec.Activation.RELU, "silu": common_spec.Activation.SWISH}


@dataclass(frozen=True)
class Subject:
    name: str
    bundle: Path
    converted: Path  # what the peer reads
    pairs: list
    prompt: str = ""
    length: int = 0  # of every translation, for a model that would never end one
    to: str = "de"


def firefox(args):
    files, pairs = setting.firefox_files(args)
    return Subject("firefox", setting.export(args.work, "int8", str(files)), files, pairs, to="pt")


def t5(args, name=setting.MODEL):
    bundle = setting.export(args.work, setting.PRECISIONS[args.device], name)
    converted = args.work / f"{bundle.name}.ctranslate2"
    converter = ctranslate2.converters.TransformersConverter(name)
    converter.convert(str(converted), quantization=_quantization(args), force=True)
    shutil.copy(bundle / "source.spm", converted)
    return Subject(name, bundle, converted, setting.ntrex(args.data), setting.PROMPT)


def trained(args):
    """What `wordferry train` makes of Multi30k, on that corpus's test set."""
    sides = (args.data / f"multi30k/test_2016_flickr.{side}.gz" for side in ("en", "de"))
    pairs = list(zip(*(read_lines(str(side)) for side in sides), strict=True))
    return _ours(args, "trained", _trained_checkpoint(args), pairs)


def marian_base(args):
    """Random weights, since only the shape is at issue. No token is likely, so none is skipped."""
    checkpoint = _trained_checkpoint(args)
    torch.manual_seed(0)
    model = Transformer(replace(checkpoint.model.config, **MARIAN_BASE)).eval()
    torch.nn.init.normal_(model.output.weight, std=model.config.width**-0.5)
    known = checkpoint.source_vocabulary
    more = (f"▁w{n}" for n in range(len(known.pieces), model.config.target_vocabulary))
    words = replace(known, pieces=(*known.pieces, *more))
    checkpoint = replace(checkpoint, model=model, source_vocabulary=words, target_vocabulary=words)
    return replace(_ours(args, "marian-base", checkpoint, setting.ntrex(args.data)), length=40)


def _quantization(args):
    return "int8" if args.device == "cpu" else "float16"


def _trained_checkpoint(args):
    """Ten minutes are enough for translations of the right length, which is all that is timed."""
    text = [*training.sides(args.data, "train"), *training.sides(args.data, "val", "dev-")]
    bundle = train(args, "brief", "transformer", "--minutes", 10, *text)
    return saved.load(trained_weights(str(bundle))).checkpoint


def _ours(args, name, checkpoint, pairs):
    saved.save(path := args.work / f"{name}.safetensors", saved.Saved(checkpoint, Origin(name)))
    bundle = setting.export(args.work, setting.PRECISIONS[args.device], str(path))
    converted = args.work / f"{name}.ctranslate2"
    converted.mkdir(exist_ok=True)
    spec = _specification(checkpoint)
    spec.validate()
    spec.optimize(_quantization(args))
    spec.save(str(converted))
    shutil.copy(bundle / "source.spm", converted)
    return Subject(name, bundle, converted, pairs)


@torch.no_grad()
def _specification(checkpoint):
    model, config = checkpoint.model, checkpoint.model.config
    layers = (config.encoder_layers, config.decoder_layers)
    spec = transformer_spec.TransformerSpec.from_config(
        layers, config.heads, pre_norm=config.pre_norm, activation=_ACTIVATIONS[config.activation]
    )

    def linear(theirs, *ours):
        theirs.weight = torch.cat([layer.weight for layer in ours]).numpy()
        if ours[0].bias is not None:
            theirs.bias = torch.cat([layer.bias for layer in ours]).numpy()

    def norm(theirs, ours):
        theirs.gamma, theirs.beta = ours.weight.numpy(), ours.bias.numpy()

    def block(theirs, first, last, ours):
        norm(theirs.layer_norm, ours.norm)
        linear(first, ours.input)
        linear(last, ours.output)

    for side, embeddings, stack in (
        (spec.encoder, spec.encoder.embeddings[0], model.encoder),
        (spec.decoder, spec.decoder.embeddings, model.decoder),
    ):
        embeddings.weight = stack.embedding.weight.numpy()
        side.position_encodings.encodings = stack.positions.numpy()
        if config.pre_norm:
            norm(side.layer_norm, stack.final_norm)
        for theirs, ours in zip(side.layer, stack.layers, strict=True):
            block(theirs.self_attention, *theirs.self_attention.linear, ours.attention)
            block(theirs.ffn, theirs.ffn.linear_0, theirs.ffn.linear_1, ours.feed_forward)
            if side is spec.decoder:
                block(theirs.attention, *theirs.attention.linear[::2], ours.cross_attention)
                linear(theirs.attention.linear[1], ours.memory_keys, ours.memory_values)
    linear(spec.decoder.projection, model.output)
    decoding, vocabulary = checkpoint.decoding, checkpoint.target_vocabulary
    names = {decoding.start_token: "<s>", decoding.end_token: "</s>"}
    names[vocabulary.unknown_token] = "<unk>"
    pieces = [names.get(t) or piece or f"<{t}>" for t, piece in enumerate(vocabulary.pieces)]
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    return spec
