"""Gives a Marian Transformer's arrays our names, and insists that every one has a place."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wordferry.engine.graph import Array
from wordferry_export.models.definition import Activation, TransformerConfig
from wordferry_export.models.network import Network
from wordferry_export.native.files import Files

_ACTIVATIONS: dict[str, Activation] = {"relu": "relu", "swish": "silu"}
# What each setting may be. The first is Marian's default.
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "type": ("transformer",),
    "right-left": ("false",),
    "transformer-decoder-autoreg": ("self-attention", "rnn"),
    "transformer-ffn-activation": ("swish", "relu"),
    "transformer-ffn-depth": ("2",),
    "transformer-no-affine": ("false",),
    # With norms before the blocks, releases of Marian differ in the keys that they normalise.
    "transformer-preprocess": ("", "d"),
    "transformer-postprocess": ("dan", "an"),
    "transformer-postprocess-top": ("",),
    "transformer-postprocess-emb": ("d", ""),
    "transformer-train-position-embeddings": ("false",),
    "transformer-tied-layers": ([],),
}
_IMPOSSIBLE = -1e4  # a logit
_POSITIONS = {False: 512, True: 256}  # by whether it is recurrent; those learn shorter sentences


def read_network(files: Files, arrays: dict[str, Array], given: dict[str, Any]) -> Network:
    """The decoder's first input is zeros, so each table gains a last token that is those."""
    reader = _Reader(files, arrays, given)
    return Network(reader.config, reader.read())


class _Reader:
    def __init__(self, files: Files, arrays: dict[str, Array], given: dict[str, Any]) -> None:
        self._files, self._theirs = files, arrays
        self._ours: dict[str, Array] = {}
        setting = {key: given.get(key, allowed[0]) for key, allowed in _SUPPORTED.items()}
        allowed = dict(_SUPPORTED)
        if recurrent := setting["transformer-decoder-autoreg"] == "rnn":
            setting["dec-cell"], allowed["dec-cell"] = given.get("dec-cell", "gru"), ("ssru",)
        for key, value in setting.items():
            if value not in allowed[key]:
                raise files.unreadable(f"its {key} is {value!r}, which is not supported")
        shared = "Wemb" in arrays
        source = self._peek("Wemb" if shared else "encoder_Wemb")
        target = self._peek("Wemb" if shared else "decoder_Wemb")
        width, heads = source.shape[1], int(given.get("transformer-heads", 8))
        self.config = TransformerConfig(
            source_vocabulary=len(source) + 1,
            target_vocabulary=len(target) + 1,
            width=width,
            heads=heads,
            head_size=width // heads,
            encoder_layers=int(given["enc-depth"]),
            decoder_layers=int(given["dec-depth"]),
            encoder_feed_forward=self._peek("encoder_l1_ffn_W1").shape[1],
            decoder_feed_forward=self._peek("decoder_l1_ffn_W1").shape[1],
            max_positions=_POSITIONS[recurrent],
            sinusoid_endpoint=True,
            norm_epsilon=1e-6,
            recurrent=recurrent,
            activation=_ACTIVATIONS[setting["transformer-ffn-activation"]],
            share_embeddings=shared,
            tie_output=not {"decoder_ff_logit_out_W", "decoder_ff_logit_out_Wt"} & {*arrays},
            output_bias=True,
        )

    def read(self) -> dict[str, Array]:
        config = self.config
        self._tables()
        for stack, count, hidden in (
            ("encoder", config.encoder_layers, config.encoder_feed_forward),
            ("decoder", config.decoder_layers, config.decoder_feed_forward),
        ):
            for index in range(count):
                self._layer(f"{stack}.layers.{index}", f"{stack}_l{index + 1}", hidden)
        if self._theirs:
            extra = ", ".join(sorted(self._theirs)[:3])
            raise self._files.unreadable(f"it has tensors that this architecture lacks ({extra})")
        return self._ours

    def _tables(self) -> None:
        config, ours, size = self.config, self._ours, self.config.target_vocabulary - 1

        def extended(table: Array) -> Array:
            return np.pad(table, [(0, 1), (0, 0)])

        name = "Wemb" if config.share_embeddings else "encoder_Wemb"
        source = target = extended(self._take(name, config.source_vocabulary - 1, config.width))
        if not config.share_embeddings:
            target = extended(self._take("decoder_Wemb", size, config.width))
        ours["encoder.embedding.weight"] = source
        ours["decoder.embedding.weight"] = ours["output.weight"] = target
        if (name := "decoder_ff_logit_out_Wt") in self._theirs:
            ours["output.weight"] = extended(self._take(name, size, config.width))
        elif not config.tie_output:
            ours["output.weight"] = extended(self._take(name[:-1], config.width, size).T)
        ours["output.bias"] = np.append(
            self._bias("decoder_ff_logit_out_b", size), np.float32(_IMPOSSIBLE)
        )

    def _layer(self, ours: str, theirs: str, hidden: int) -> None:
        width, decoder = self.config.width, ours.startswith("decoder")
        if decoder and self.config.recurrent:
            self._linear(f"{ours}.recurrence.input", f"{theirs}_rnn", ["", "f"], width, width)
            self._norm(f"{ours}.recurrence.norm", f"{theirs}_rnn_ffn")
        else:
            self._attention(f"{ours}.attention", f"{theirs}_self", "qkv")
        if decoder:
            self._attention(f"{ours}.cross_attention", f"{theirs}_context", "q")
            self._linear(f"{ours}.memory_keys", f"{theirs}_context", "k", width, width)
            self._linear(f"{ours}.memory_values", f"{theirs}_context", "v", width, width)
        self._linear(f"{ours}.feed_forward.input", f"{theirs}_ffn", "1", width, hidden)
        self._linear(f"{ours}.feed_forward.output", f"{theirs}_ffn", "2", hidden, width)
        self._norm(f"{ours}.feed_forward.norm", f"{theirs}_ffn_ffn")

    def _attention(self, ours: str, theirs: str, parts: str) -> None:
        width = self.config.width
        self._linear(f"{ours}.input", theirs, parts, width, width)
        self._linear(f"{ours}.output", theirs, "o", width, width)
        self._norm(f"{ours}.norm", f"{theirs}_Wo")

    def _linear(
        self, ours: str, theirs: str, parts: Sequence[str], inputs: int, outputs: int
    ) -> None:
        """Several are fused into one."""
        weights = [self._take(f"{theirs}_W{part}", inputs, outputs).T for part in parts]
        self._ours[f"{ours}.weight"] = np.ascontiguousarray(np.vstack(weights))
        self._ours[f"{ours}.bias"] = np.hstack(
            [self._bias(f"{theirs}_b{p}", outputs) for p in parts]
        )

    def _norm(self, ours: str, theirs: str) -> None:
        for own, other in (("weight", "scale"), ("bias", "bias")):
            name = f"{theirs}_ln_{other}"
            self._ours[f"{ours}.{own}"] = self._take(name, 1, self.config.width)[0]

    def _bias(self, name: str, size: int) -> Array:
        return self._take(name, 1, size)[0] if name in self._theirs else np.zeros(size, np.float32)

    def _peek(self, name: str) -> Array:
        if name not in self._theirs or self._theirs[name].ndim != 2:
            raise self._files.unreadable(f"the matrix {name} is missing")
        return self._theirs[name]

    def _take(self, name: str, *shape: int) -> Array:
        if (array := self._peek(name)).shape != shape or not np.isfinite(array).all():
            raise self._files.unreadable(f"{name} does not hold {shape} finite numbers")
        return self._theirs.pop(name)
