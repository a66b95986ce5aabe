"""Reads the several ways in which checkpoints store a SentencePiece vocabulary."""

import base64
import logging
from collections.abc import Collection, Mapping
from typing import Any

from google.protobuf.message import DecodeError
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from wordferry_export.checkpoint import Vocabulary
from wordferry_export.importers.folder import Folder

logger = logging.getLogger(__name__)

_UNKNOWN = "<unk>"
_CONTROL = {_UNKNOWN, "<s>", "</s>", "<pad>"}
_Piece = ModelProto.SentencePiece


def read_sentencepiece(folder: Folder, name: str) -> Any:
    """The named model. `transformers` 5 saves only tokenizer.json, which holds the same facts."""
    if not folder.has(name) and folder.has("tokenizer.json"):
        return _from_tokenizer_json(folder)
    try:
        model = ModelProto.FromString(folder.read(name))
    except DecodeError:
        model = ModelProto()
    if not model.pieces:
        raise folder.unreadable(f"{name} is not a SentencePiece model")
    return model


def added_tokens(folder: Folder) -> dict[str, int]:
    """The tokens, special or not, that the checkpoint keeps outside its SentencePiece model."""
    listed = {entry["content"]: entry["id"] for entry in _added_entries(folder)}
    return folder.optional_json("added_tokens.json") | listed


def build_vocabulary(
    folder: Folder, model: Any, ids: Mapping[str, int], size: int, control: Collection[str] = ()
) -> Vocabulary:
    """Joins a SentencePiece model to the ids of a model whose table has `size` rows."""
    control = {*_CONTROL, *control}
    entries = _added_entries(folder)
    control |= {entry["content"] for entry in entries if entry.get("special")}
    words = {e["content"]: e["id"] for e in entries if e["content"] not in control}
    if new := words.keys() - {piece.piece for piece in model.pieces}:
        logger.warning(
            "%d tokens were added to this tokenizer. They are matched inside words, without the "
            "space that transformers puts after them.",
            len(new),
        )
        model.pieces.extend(_Piece(piece=word, type=_Piece.USER_DEFINED) for word in sorted(new))
    pieces: list[str | None] = [None] * size
    for piece, token in {**ids, **words}.items():
        if piece in control and piece != _UNKNOWN:
            continue
        if not 0 <= token < size:
            raise folder.unreadable(f"its tokenizer has token {token}, and its model only {size}")
        pieces[token] = None if piece == _UNKNOWN else piece
    tight = folder.optional_json("tokenizer_config.json").get("clean_up_tokenization_spaces")
    return Vocabulary(model.SerializeToString(), tuple(pieces), ids[_UNKNOWN], bool(tight))


def _added_entries(folder: Folder) -> list[dict[str, Any]]:
    decoder = folder.optional_json("tokenizer_config.json").get("added_tokens_decoder", {})
    entries = [{**entry, "id": int(token)} for token, entry in decoder.items()]
    return [*entries, *folder.optional_json("tokenizer.json").get("added_tokens", [])]


def _from_tokenizer_json(folder: Folder) -> Any:
    content = folder.json("tokenizer.json")
    table = content["model"]
    model = ModelProto()
    if "merges" in table:
        model.trainer_spec.model_type = TrainerSpec.BPE
        # SentencePiece applies the merge whose result scores highest.
        merged = [m.replace(" ", "") if isinstance(m, str) else "".join(m) for m in table["merges"]]
        ranks = {piece: rank for rank, piece in reversed(list(enumerate(merged)))}
        ordered = sorted(table["vocab"], key=table["vocab"].get)
        scored = [(piece, -ranks.get(piece, len(merged))) for piece in ordered]
    else:
        scored = table["vocab"]
    special = _CONTROL | {e["content"] for e in content.get("added_tokens", ()) if e["special"]}
    for piece, score in scored:
        kind = _Piece.CONTROL if piece in special else _Piece.NORMAL
        model.pieces.add(
            piece=piece, score=score, type=_Piece.UNKNOWN if piece == _UNKNOWN else kind
        )
    normalizer = content.get("normalizer") or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if step.get("precompiled_charsmap"):
            model.normalizer_spec.precompiled_charsmap = base64.b64decode(
                step["precompiled_charsmap"]
            )
    return model
