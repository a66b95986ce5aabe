"""Reads every head's attention out of a bundle's own graphs, for one sentence.

The served graphs return only cross-attention, so this runs copies that also return the weights of
each self-attention operator. It needs no PyTorch, and shows what the served precision computes.
"""

import asyncio
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from wordferry.base.bundle import Bundle, GraphFile
from wordferry.base.errors import InvalidFieldError, WordferryError
from wordferry.base.manifest import PORTABLE_INTERFACE, Manifest, Precision
from wordferry.base.results import ResultWarning
from wordferry.engine.device import Device, Session, Transfer
from wordferry.engine.graph import Array
from wordferry.engine.intake import decode_all
from wordferry.engine.variants import choose_variant
from wordferry.models.families import load_model
from wordferry.models.model import Model, Resources
from wordferry.models.router import find_route
from wordferry.models.routing import Direction
from wordferry.models.tokenizer import TextCodec
from wordferry.service.catalog import Catalog
from wordferry.service.plan import TranslateRequest
from wordferry.service.service import Service
from wordferry.translate.request import TextOptions
from wordferry_export.fused.attention import all_attention

_AFTER_SOFTMAX = 2  # GroupQueryAttention's `qk_output`


@dataclass(frozen=True, slots=True)
class AttentionMaps:
    """Each array is [layer, head, query, key]. A decoder's query is the token that it reads.

    An RNN has only `cross`, and the other two are empty. The model's prompt is left out.
    """

    translation: str
    source_tokens: list[str]
    target_tokens: list[str]
    encoder: Array
    decoder: Array
    cross: Array
    written_tokens: list[str]
    links: Array  # [written token, source token], by the heads that align
    warnings: tuple[ResultWarning, ...]


class _Recording(Session):
    def __init__(self, opened: Any, added: list[str], runs: list[list[Array]]) -> None:
        super().__init__(opened)
        self.outputs = [each for each in self.outputs if each.name not in added]
        self._added, self._runs = added, runs

    def prepare(self, binding: Any, transfer: Transfer) -> Callable[[], None]:
        def run() -> None:
            for name in self._added:
                binding.bind_output(name)
            self.opened.run_with_iobinding(binding)
            if self._added:
                values = list(binding.get_outputs())[-len(self._added) :]  # in the order of binding
                self._runs.append([value.numpy()[0].astype(np.float32) for value in values])

        return run


class _Recorder(Device):
    """The CPU, which keeps the self-attention weights of each run of a portable graph."""

    def __init__(self) -> None:
        super().__init__()
        self.runs: list[list[Array]] = []

    def open(self, graph: GraphFile, replayed: bool = False) -> Session:
        model = ir.from_proto(onnx.load_from_string(graph.model))
        names = []
        for node in model.graph:
            crosses = any(each and (each.name or "").startswith("source_") for each in node.inputs)
            if node.op_type == "GroupQueryAttention" and not crosses:
                node.attributes.add(ir.AttrInt64("qk_output", _AFTER_SOFTMAX))
                node.resize_outputs(4)
                for index, value in enumerate(node.outputs):
                    value.name = value.name or f"{node.name}.{index}"
                model.graph.outputs.append(node.outputs[3])
                names.append(f"{node.name}.3")
        session = super().open(replace(graph, model=ir.to_proto(model).SerializeToString()))
        return _Recording(session.opened, names, self.runs)


def attention_maps(
    bundle: Bundle[Manifest],
    precision: Precision | None,
    direction: Direction,
    text: str,
    target: str | None,
) -> AttentionMaps:
    """Without a `target`, the model's own translation is used."""
    recorder, variant = _Recorder(), choose_variant(bundle, Device(), precision)
    with closing(load_model(bundle.manifest.name, bundle, Resources(recorder, precision))) as model:
        assert isinstance(model, Model)
        route = find_route([model], direction)
        if not text.strip():
            raise InvalidFieldError("TEXT", "is blank.")
        warnings: tuple[ResultWarning, ...] = ()
        service = Service(Catalog([model]))
        if target is None:
            request = TranslateRequest([(text, "")], direction, reading=TextOptions(raw=True))
            [result] = asyncio.run(service.translate(request))
            if isinstance(result, WordferryError):
                raise result
            target, warnings = result.text, result.warnings
        [score] = asyncio.run(service.score([(text, target)], direction))
        if isinstance(score, WordferryError):
            raise score
        warnings += score.warnings
        job = route.forced_job(
            model.source_tokenizer.encode(text), model.target_tokenizer.encode(target)
        )
        fed = (*job.forced, *job.prefix[:-1])
        if variant.interface != PORTABLE_INTERFACE:
            start = bundle.manifest.decoding.start_token
            kinds = all_attention(bundle, variant, job.source, (start, *fed))
        else:
            recorder.runs.clear()
            given = (*job.forced, *job.prefix)
            watched = job.but(forced=(), prefix=given, max_length=len(given))
            watched = watched.but(heads=model.manifest.heads)
            [[decoded]] = asyncio.run(decode_all(model.backend, [watched]))
            layers = cache.layers if (cache := bundle.manifest.cache) else 1
            cross = np.stack(decoded.attention, axis=1).reshape(
                layers, -1, len(given), len(job.source)
            )
            kinds = (*_recorded(recorder.runs, len(job.source)), cross)
    end = model.manifest.decoding.end_token
    (encoder, decoder, cross), first = kinds, len(route.target.prompt)
    source = [_label(model.source_tokenizer, token, end) for token in job.source[first:]]
    read = ["<start>", *(_label(model.target_tokenizer, token, end) for token in fed)]
    cross, forced = cross[..., first:], len(job.forced)
    # A head sees a token either at the step that writes it, or at the next.
    links = sum(
        h.weight * cross[h.layer, h.head, forced + (h.step == "input") :][: len(job.prefix) - 1]
        for h in model.heads
    ) / sum(h.weight for h in model.heads)
    return AttentionMaps(
        target,
        source,
        read,
        encoder[..., first:, first:] if encoder.size else encoder,
        decoder,
        cross,
        read[1 + forced :],
        np.asarray(links),
        tuple(dict.fromkeys(warnings)),
    )


def _recorded(runs: list[list[Array]], size: int) -> tuple[Array, Array]:
    """The encoder's self-attention and the decoder's, where they have any."""
    encoder = np.array(runs[0])[:, :, :size, :size] if runs else np.empty(0)
    if not (steps := [np.array(weights) for weights in runs[1:]]):
        return encoder, np.empty(0)
    decoder = np.zeros((*steps[0].shape[:2], len(steps), len(steps)))
    for position, weights in enumerate(steps):
        decoder[:, :, position, : position + 1] = weights[:, :, 0, : position + 1]
    return encoder, decoder


def _label(tokenizer: TextCodec, token: int, end: int) -> str:
    names = {tokenizer.unknown: "<unk>", end: "</s>"}
    return tokenizer.piece(token) or names.get(token, f"<{token}>")
