"""Puts a folder of Marian's own files together as a checkpoint."""

from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from wordferry.base.errors import CheckpointError
from wordferry.base.manifest import AlignmentHead, Decoding, Origin
from wordferry.engine.backend import MAX_BEAM_SIZE
from wordferry_export.checkpoint import Checkpoint, Vocabulary
from wordferry_export.importers.languages import MARIAN_TOKEN, LanguageChoice, marian_languages
from wordferry_export.models.network import Network
from wordferry_export.native.card import read_card
from wordferry_export.native.files import Files, parse_yaml
from wordferry_export.native.network import read_network
from wordferry_export.native.shortlist import read_shortlist
from wordferry_export.native.tensors import read_tensors

_END, _UNKNOWN = "</s>", "<unk>"


def import_marian(folder: Path, choice: LanguageChoice) -> tuple[Checkpoint[Network], Origin]:
    if choice.prompt is not None:
        raise CheckpointError(f"--prompt is for T5 checkpoints, and {folder} is Marian's.")
    files = Files(folder)
    try:
        return _import(files, choice)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise files.unreadable(f"a setting or a token is missing or unusable ({error})") from None


def _import(files: Files, choice: LanguageChoice) -> tuple[Checkpoint[Network], Origin]:
    arrays, given = read_tensors(files)
    network, card = read_network(files, arrays, given), read_card(files)
    config = network.config
    sizes = (config.source_vocabulary, config.target_vocabulary)
    (source, source_ids), (target, target_ids) = (
        _vocabulary(files, *each)
        for each in zip(files.tokenizers(), files.tables() or (None, None), sizes, strict=True)
    )
    beam = int(files.settings.get("beam-size", 1 if config.recurrent else 4))
    decoding = Decoding(
        start_token=config.target_vocabulary - 1,
        end_token=target_ids[_END],
        beam_size=max(1, min(beam, MAX_BEAM_SIZE)),
        length_penalty=float(files.settings.get("normalize", 1)),
        suppressed=((target.unknown_token,),),
    )
    stated = (card.sources, card.targets)
    languages = marian_languages(str(files.folder), choice, stated, source_ids, source_ids[_END])
    guided = (_guided_head(given, config.decoder_layers),) * (config.recurrent or card.guided)
    shortlist = read_shortlist(files, source, target, decoding.end_token)
    checkpoint = Checkpoint(network, source, target, (languages,), decoding, guided, shortlist)
    return checkpoint, Origin(files.folder.resolve().name, license=card.license)


def _guided_head(given: dict[str, Any], layers: int) -> AlignmentHead:
    """Marian trains the first head of one layer on word links, as the token is written."""
    layer = given.get("transformer-guided-alignment-layer", "last")
    return AlignmentHead((layers if layer == "last" else int(layer)) - 1, 0, "output", 1.0)


def _vocabulary(
    files: Files, name: str, table: str | None, size: int
) -> tuple[Vocabulary, dict[str, int]]:
    """Also gives every token's id."""
    with files.reading(name) as sentencepiece:
        try:
            own = ModelProto.FromString(sentencepiece).pieces
        except DecodeError as error:
            raise ValueError(error) from None
    ids = {piece.piece: token for token, piece in enumerate(own)}
    if table:
        with files.reading(table) as data:
            if table.endswith(".vocab"):
                lines = filter(None, data.decode("utf-8-sig").replace("\r", "").split("\n"))
                ids = {line.split("\t")[0]: token for token, line in enumerate(lines)}
            else:
                ids = {piece: int(token) for piece, token in parse_yaml(data).items()}
    if not 0 <= min(ids.values()) <= max(ids.values()) < size - 1 or (
        not table and len(ids) < size - 1
    ):
        raise files.unreadable(
            f"{table or name} has {len(ids):,} tokens, and the model {size - 1:,}"
        )
    pieces: list[str | None] = [None] * size
    for piece, token in ids.items():
        if piece not in (_END, _UNKNOWN, "<s>") and not MARIAN_TOKEN.fullmatch(piece):
            pieces[token] = piece
    return Vocabulary(sentencepiece, tuple(pieces), ids[_UNKNOWN]), ids
