"""Learns one SentencePiece vocabulary for both languages."""

import io
import math
from itertools import islice

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from wordferry.base.errors import InputError
from wordferry_export.checkpoint import Vocabulary
from wordferry_export.train.spool import Spool

UNKNOWN, START, END = 0, 1, 2

_SAMPLED_PAIRS = 500_000
_COVERAGES = (1.0, 0.9995, 0.995)  # of characters; the rarest fall back to bytes if room is short
# No token stands for a control character, so a translation cannot break its line.
_CONTROLS = {f"<0x{value:02X}>" for value in (*range(0x20), 0x7F)}


def learn_vocabulary(corpus: Spool, size: int) -> Vocabulary:
    """It is smaller than `size` if the text has too few different words to fill it."""
    stride = math.ceil(len(corpus) / _SAMPLED_PAIRS)
    for coverage in _COVERAGES:
        sample = islice(corpus, 0, None, stride)
        model = io.BytesIO()
        try:
            SentencePieceTrainer.train(
                sentence_iterator=(side for pair in sample for side in (pair.source, pair.target)),
                model_writer=model,
                model_type="bpe",
                vocab_size=size,
                hard_vocab_limit=False,
                byte_fallback=True,
                character_coverage=coverage,
                unk_id=UNKNOWN,
                bos_id=START,
                eos_id=END,
                minloglevel=3,
            )
        except RuntimeError as error:
            if "Vocabulary size is smaller" not in str(error):
                raise InputError(
                    "No vocabulary can be learned from this corpus. It needs one sentence on each "
                    f"line, of at most 4,192 bytes. SentencePiece says: {str(error).strip()}"
                ) from None
        else:
            return _vocabulary(model.getvalue())
    raise InputError(
        f"The corpus has more different characters than --vocabulary {size} has room for. Raise it."
    )


def _vocabulary(model: bytes) -> Vocabulary:
    processor = SentencePieceProcessor(model_proto=model)
    pieces = processor.id_to_piece(list(range(len(processor))))
    texts = (None if i <= END or piece in _CONTROLS else piece for i, piece in enumerate(pieces))
    return Vocabulary(model, tuple(texts), UNKNOWN)
