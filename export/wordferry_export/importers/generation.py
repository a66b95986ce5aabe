"""Reads a checkpoint's rules for generation: its special, suppressed and forced tokens."""

import logging
from dataclasses import dataclass

from wordferry.base.manifest import Decoding
from wordferry_export.importers.folder import Folder

logger = logging.getLogger(__name__)

# Settings that change what `transformers` generates and have no counterpart here, with the
# values at which they do nothing.
_NOT_APPLIED = {
    "do_sample": False,
    "encoder_no_repeat_ngram_size": 0,
    "min_length": 0,
    "no_repeat_ngram_size": 0,
    "repetition_penalty": 1.0,
    "sequence_bias": None,
}


@dataclass(frozen=True, slots=True)
class Generation:
    decoding: Decoding
    forced: tuple[int, ...]  # the first tokens of every output
    excluded: tuple[int, ...]  # suppressed tokens whose probability goes to the others


def read_generation(folder: Folder) -> Generation:
    config = folder.json("config.json")
    # Older checkpoints keep these settings in config.json.
    settings = folder.optional_json("generation_config.json") or config
    settings = {key: value for key, value in settings.items() if value is not None}
    for key, neutral in _NOT_APPLIED.items():
        if settings.get(key, neutral) != neutral:
            logger.warning("The checkpoint's setting %s=%s is not applied.", key, settings[key])

    def token(key: str, *fallbacks: str) -> int | None:
        values = (source.get(name) for name in (key, *fallbacks) for source in (settings, config))
        value = next((value for value in values if value is not None), None)
        if isinstance(value, list) and len(value) != 1:
            raise folder.unreadable(f"{key} lists {len(value)} tokens, and one is supported")
        return int(value[0]) if isinstance(value, list) else value

    start, end = token("decoder_start_token_id", "pad_token_id"), token("eos_token_id")
    if start is None or end is None:
        raise folder.unreadable("it does not state its decoder_start_token_id and eos_token_id")
    if settings.get("forced_eos_token_id", end) not in (end, [end]):
        raise folder.unreadable("its forced_eos_token_id is not its eos_token_id")

    suppressed = [tuple(word) for word in settings.get("bad_words_ids", ()) if word != [end]]
    suppressed += [(single,) for single in settings.get("suppress_tokens", ())]
    forced = dict(settings.get("forced_decoder_ids", ()))
    if "forced_bos_token_id" in settings:
        forced[1] = settings["forced_bos_token_id"]
    if sorted(forced) != list(range(1, len(forced) + 1)):
        raise folder.unreadable("its forced_decoder_ids do not run on from the first position")
    decoding = Decoding(
        start_token=start,
        end_token=end,
        length_penalty=float(settings.get("length_penalty", 1.0)),
        suppressed=tuple(dict.fromkeys(suppressed)),
        suppressed_first=tuple(settings.get("begin_suppress_tokens", ())),
        end_at_limit="forced_eos_token_id" in settings,
        stop_early=settings.get("early_stopping") is True,
    )
    opening = tuple(forced[position] for position in sorted(forced))
    named = [start, end, *opening, *decoding.suppressed_first, *(t for s in suppressed for t in s)]
    size = config.get("decoder_vocab_size") or config["vocab_size"]
    if outside := [token for token in named if not 0 <= token < size]:
        raise folder.unreadable(f"its settings name token {outside[0]}, outside its vocabulary")
    singles = tuple(sequence[0] for sequence in decoding.suppressed if len(sequence) == 1)
    return Generation(decoding, opening, singles if settings.get("renormalize_logits") else ())
