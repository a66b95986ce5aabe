"""Small random models in Marian's own formats, and Marian's arithmetic written out over them."""

import io
import random
import struct

import numpy as np
import sentencepiece
import yaml

from support.checkpoints import ENGLISH, GERMAN, pieces, sentences
from wordferry.models.families import open_bundle
from wordferry_export.bundle import write_bundle
from wordferry_export.importers.languages import LanguageChoice
from wordferry_export.native.importer import import_marian

WIDTH, HEADS, HIDDEN, LAYERS = 32, 2, 48, 2


def tokenizer(words):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences(400, words)),
        model_writer=model,
        vocab_size=70,
        hard_vocab_limit=False,
        minloglevel=2,
        **{"eos_id": 0, "unk_id": 1, "bos_id": -1},
    )
    return model.getvalue()


def random_model(sizes, recurrent, tied=True):
    """The arrays and the config. One size makes a shared vocabulary."""
    generator, arrays = np.random.default_rng(0), {}

    def draw(name, rows, columns, gain=1.5, mean=0):
        scale = gain / rows**0.5 if rows > 1 else 0.1
        arrays[name] = generator.normal(mean, scale, (rows, columns)).astype(np.float32)

    def norm(name):
        draw(f"{name}_ln_scale", 1, WIDTH, mean=1)
        draw(f"{name}_ln_bias", 1, WIDTH)

    def linear(name, part, inputs=WIDTH, outputs=WIDTH):
        draw(f"{name}_W{part}", inputs, outputs)
        if part:
            draw(f"{name}_b{part}", 1, outputs)

    for name, size in zip(
        ["encoder_Wemb", "decoder_Wemb"] if sizes[1:] else ["Wemb"], sizes, strict=True
    ):
        draw(name, size, WIDTH, gain=0.3 * size**0.5)
    draw("decoder_ff_logit_out_b", 1, sizes[-1])
    if not tied:
        draw("decoder_ff_logit_out_Wt", sizes[-1], WIDTH, gain=3)
    for stack in ("encoder", "decoder"):
        for layer in (f"{stack}_l{number + 1}" for number in range(LAYERS)):
            kinds = ["self"] if stack == "encoder" else ["context", *["self"] * (not recurrent)]
            for kind in kinds:
                for part in "qkvo":
                    linear(f"{layer}_{kind}", part)
                norm(f"{layer}_{kind}_Wo")
            if "self" not in kinds:
                linear(f"{layer}_rnn", "")
                linear(f"{layer}_rnn", "f")
                norm(f"{layer}_rnn_ffn")
            linear(f"{layer}_ffn", "1", outputs=HIDDEN)
            linear(f"{layer}_ffn", "2", inputs=HIDDEN)
            norm(f"{layer}_ffn_ffn")
    config = {
        **{"type": "transformer", "dim-emb": WIDTH, "dim-vocabs": [sizes[0], sizes[-1]]},
        **{"enc-depth": LAYERS, "dec-depth": LAYERS, "dec-cell": "ssru" if recurrent else "gru"},
        **{"tied-embeddings": tied, "tied-embeddings-all": tied and not sizes[1:]},
        "transformer-heads": HEADS,
        "transformer-dim-ffn": HIDDEN,
        "transformer-decoder-autoreg": "rnn" if recurrent else "self-attention",
        "transformer-ffn-activation": "relu" if recurrent else "swish",
        "transformer-preprocess": "",
        "transformer-postprocess": "dan",
    }
    return arrays, config


def _stored(config):
    return np.frombuffer(yaml.dump(config).encode() + b"\0", np.int8)


def write_npz(path, arrays, config):
    np.savez(path, **arrays, **{"special:model.yml": _stored(config)})


def write_bin(path, arrays, config, intgemm=False):
    """With `intgemm`, the arrays are changed to the values that the file holds."""
    items = [("special:model.yml", 0x101, _stored(config).shape, _stored(config).tobytes())]
    for name, array in arrays.items():
        if intgemm and len(array) > 1:
            multiplier = np.float32(127 / np.abs(array).max())
            values = np.rint(array * multiplier).astype(np.int8)
            array[:] = values / multiplier
            data = (values if "Wemb" in name else values.T).tobytes() + multiplier.tobytes()
            items += [
                (name, 0x4101, array.shape, data),
                (f"{name}_QuantMultA", 0x404, (1, 1), b"1234"),
            ]
        else:
            items.append((name, 0x404, array.shape, array.tobytes()))
    items = [
        (name.encode() + b"\0", *rest, data + bytes(-len(data) % 256))
        for name, *rest, data in items
    ]
    parts = [struct.pack("<2Q", 1, len(items))]
    parts += [struct.pack("<4Q", len(n), kind, len(s), len(d)) for n, kind, s, d in items]
    parts += [name for name, *_ in items] + [struct.pack(f"<{len(s)}i", *s) for _, _, s, _ in items]
    path.write_bytes(b"".join([*parts, struct.pack("<Q", 3), bytes(3), *(d for *_, d in items)]))


def student(folder, separate=False):
    """As Firefox has them."""
    names = (
        {"srcvocab": ENGLISH, "trgvocab": GERMAN} if separate else {"vocab": f"{ENGLISH} {GERMAN}"}
    )
    sizes = []
    for name, words in names.items():
        (folder / f"{name}.ende.spm").write_bytes(model := tokenizer(words))
        sizes.append(len(pieces(model)))
    arrays, config = random_model(sizes, recurrent=True)
    write_bin(folder / "model.ende.intgemm.alphas.bin", arrays, config, intgemm=True)
    header = [
        0xF11A48D5013417F5,
        0,
        4,
        3,
        sizes[0] + 1,
        3 * sizes[0],
        *range(0, 3 * sizes[0] + 1, 3),
    ]
    lists = np.random.default_rng(0).integers(sizes[-1], size=3 * sizes[0], dtype=np.uint32)
    (folder / "lex.50.50.ende.s2t.bin").write_bytes(
        np.array(header, "<u8").tobytes() + lists.tobytes()
    )
    return arrays, config


def opus(folder, binary=False, **options):
    """As OPUS-MT's downloads are: the ids are in a YAML table, and not SentencePiece's."""
    words = {"on", "null", "1e3", ">>deu<<", ">>nld<<"}
    for side, text in (("source", ENGLISH), ("target", GERMAN)):
        (folder / f"{side}.spm").write_bytes(model := tokenizer(text))
        words |= {*pieces(model)[2:]}
    random.Random(0).shuffle(words := sorted(words))
    lines = [
        f"{word if word.isalnum() else repr(word)}: {id_}"
        for id_, word in enumerate(["</s>", "<unk>", *words])
    ]
    (folder / "opus.spm32k-spm32k.vocab.yml").write_text("\n".join(lines))
    arrays, config = random_model(
        [len(lines)] * (1 if options.get("tied", True) else 2), False, **options
    )
    name = "opus.transformer.model1.npz.best-perplexity." + ("bin" if binary else "npz")
    (write_bin if binary else write_npz)(folder / name, arrays, config)
    settings = {"models": [f"/work/{name}"], "vocabs": ["opus.spm32k-spm32k.vocab.yml"] * 2}
    (folder / "decoder.yml").write_text(yaml.dump(settings | {"beam-size": 6, "normalize": 1}))
    (folder / "README.md").write_text("* source language(s): eng\n* target language(s): deu nld\n")
    (folder / "LICENSE").write_text("Attribution 4.0 International\n\n=====")
    return arrays, config


def log_probabilities(arrays, config, source, target):
    """Of each target token."""
    swish = config["transformer-ffn-activation"] == "swish"

    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    def softmax(x):
        return (e := np.exp(x - x.max(-1, keepdims=True))) / e.sum(-1, keepdims=True)

    def norm(x, name):
        scaled = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return scaled * arrays[f"{name}_ln_scale"] + arrays[f"{name}_ln_bias"]

    def linear(x, name, part):
        return x @ arrays[f"{name}_W{part}"] + arrays.get(f"{name}_b{part}", 0)

    def attend(x, name, memory=None):
        masked = name.startswith("decoder") and memory is None
        q, (k, v) = (
            linear(x, name, "q"),
            (linear(x if memory is None else memory, name, p) for p in "kv"),
        )
        heads = []
        for head in np.split(np.arange(WIDTH), HEADS):
            scores = q[:, head] @ k[:, head].T / len(head) ** 0.5
            heads.append(softmax(scores - 1e9 * masked * (1 - np.tri(*scores.shape))) @ v[:, head])
        return linear(np.hstack(heads), name, "o")

    def recur(x, name):
        cells = [0]
        for f, fresh in zip(sigmoid(linear(x, name, "f")), linear(x, name, ""), strict=True):
            cells.append(f * cells[-1] + (1 - f) * fresh)
        return np.maximum(cells[1:], 0)

    def feed(x, name):
        hidden = linear(x, name, "1")
        return linear(hidden * (sigmoid(hidden) if swish else hidden > 0), name, "2")

    def block(x, name, ending, mix, *more):
        return norm(x + mix(x, name, *more), name + ending)

    def run(stack, embedded, memory=None):
        rates = np.exp(-np.arange(WIDTH // 2) * np.log(10000) / (WIDTH // 2 - 1))
        angles = np.arange(len(embedded))[:, None] * rates
        x = embedded * WIDTH**0.5 + np.hstack([np.sin(angles), np.cos(angles)])
        for layer in (f"{stack}_l{number + 1}" for number in range(LAYERS)):
            if f"{layer}_rnn_W" in arrays:
                x = block(x, f"{layer}_rnn", "_ffn", recur)
            else:
                x = block(x, f"{layer}_self", "_Wo", attend)
            if memory is not None:
                x = block(x, f"{layer}_context", "_Wo", attend, memory)
            x = block(x, f"{layer}_ffn", "_ffn", feed)
        return x

    read, written = (
        arrays.get(f"{stack}_Wemb", arrays.get("Wemb")) for stack in ("encoder", "decoder")
    )
    fed = np.vstack([np.zeros((1, WIDTH)), written[list(target[:-1])]])
    states = run("decoder", fed, run("encoder", read[list(source)]))
    logits = (
        states @ arrays.get("decoder_ff_logit_out_Wt", written).T + arrays["decoder_ff_logit_out_b"]
    )
    return np.log(softmax(logits))[range(len(target)), target]


def exported(folder, precisions):
    checkpoint, origin = import_marian(folder, LanguageChoice())
    (out := folder / "bundle").mkdir()
    write_bundle(checkpoint, out, "model", origin, precisions)
    return open_bundle(out)
