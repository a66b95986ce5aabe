"""Small random checkpoints, saved by `transformers` in the layouts of the published ones."""

import io
import json
import random
from functools import cache

import sentencepiece
import torch
import transformers
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from wordferry.models.families import open_bundle
from wordferry_export.bundle import write_bundle
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.languages import LanguageChoice
from wordferry_export.importers.registry import import_checkpoint

ENGLISH = """the a red green small old house dog cat train river window sleeps runs opens sees early
slowly today Peter Mary translate English to German French : . , ?"""
GERMAN = """der die das rote grüne kleine alte Haus Hund Katze Zug Fluss Fenster schläft läuft
öffnet sieht früh langsam heute Peter Maria . , ?"""
BART_SIZES = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 2,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 64,
    "max_position_embeddings": 128,
    "scale_embedding": True,
}


def sentences(count, words=ENGLISH, seed=0):
    generator = random.Random(seed)
    return [
        " ".join(generator.choices(words.split(), k=generator.randint(1, 12))) for _ in range(count)
    ]


@cache
def spm(words, kind="unigram", t5=False, symbols=()):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences(400, words)),
        model_writer=model,
        model_type=kind,
        vocab_size=90,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
        user_defined_symbols=list(symbols),
        **({"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1} if t5 else {}),
    )
    return model.getvalue()


def pieces(model):
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    return [processor.id_to_piece(token) for token in range(len(processor))]


def save(model, tokenizer, folder, **generation):
    """The library's own initial weights make a model repeat one token whatever it reads."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, weight in [*model.named_parameters(), *model.named_buffers()]:
            noise = torch.randn(weight.shape, generator=generator)
            if "embed_positions" in name:
                continue
            if "norm.weight" in name:
                weight.copy_(1 + 0.2 * noise)
            elif weight.dim() == 1 or "logits_bias" in name:
                weight.copy_(0.1 * noise)
            elif "relative_attention_bias" in name:
                weight.copy_(noise)
            elif model.config.model_type.endswith("t5") and "shared" in name:
                weight.copy_(2 * noise)
            else:
                gain = 0.4 if ".q.weight" in name else 2
                weight.copy_(gain * noise / weight.shape[1] ** 0.5)
        model.get_output_embeddings().weight[model.config.eos_token_id] *= 2.5  # so that it ends
    for key, value in generation.items():
        setattr(model.generation_config, key, value)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def multilingual_t5(folder, madlad):
    """MADLAD-400 is a gated T5 whose vocabulary has a token for each language."""
    codes = ("<2de>", "<2en>", "<2zh_Hant>", "<2translate>") if madlad else ()
    (folder / "spiece.model").write_bytes(spm(f"{ENGLISH} {GERMAN}", t5=True, symbols=codes))
    tokenizer = transformers.T5Tokenizer.from_pretrained(folder, extra_ids=0)
    config = (transformers.T5Config if madlad else transformers.MT5Config)(
        **{"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 3},
        vocab_size=len(tokenizer),
        decoder_start_token_id=0,
        feed_forward_proj="gated-gelu",
        tie_word_embeddings=False,
    )
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.shared.weight))
    if not madlad:
        model.config.task_specific_params = {"translation_en_to_de": {"prefix": "to German: "}}
    return save(model, tokenizer, folder)


def mbart(folder):
    (folder / "sentencepiece.bpe.model").write_bytes(spm(f"{ENGLISH} {GERMAN}"))
    tokenizer = transformers.MBart50Tokenizer.from_pretrained(folder)
    config = transformers.MBartConfig(
        vocab_size=len(tokenizer), decoder_start_token_id=2, **BART_SIZES
    )
    return save(transformers.MBartForConditionalGeneration(config), tokenizer, folder)


def t5(folder, gated=False, decoder_layers=2):
    """The original layout has spiece.model; the gated one has only tokenizer.json."""
    (folder / "spiece.model").write_bytes(spm(f"{ENGLISH} {GERMAN}", t5=True))
    tokenizer = transformers.T5Tokenizer.from_pretrained(folder, extra_ids=3)
    config = transformers.T5Config(
        vocab_size=len(tokenizer) + 2,
        d_model=32,
        d_kv=8,
        d_ff=64,
        num_layers=3,
        num_decoder_layers=decoder_layers,
        num_heads=3,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=20,
        decoder_start_token_id=0,
        feed_forward_proj="gated-gelu" if gated else "relu",
        tie_word_embeddings=not gated,
        task_specific_params={
            "summarization": {"prefix": "summarize: "},
            "translation_en_to_de": {"prefix": "translate English to German: "},
            "translation_en_to_fr": {"prefix": "translate English to French: "},
        },
    )
    model = transformers.T5ForConditionalGeneration(config)
    if gated:
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.shared.weight))
        (folder / "spiece.model").unlink()
    return save(model, tokenizer, folder)


def marian(folder, separate=False):
    """The shared vocabulary is shuffled, large enough for the blockwise TopK, and multilingual."""
    source, target = spm(ENGLISH), spm(GERMAN)
    (folder / "source.spm").write_bytes(source)
    (folder / "target.spm").write_bytes(target)

    def write_table(name, words):
        words = sorted({*words} - {"<s>", "</s>", "<unk>"})
        random.Random(0).shuffle(words)
        table = {word: token for token, word in enumerate(["</s>", "<unk>", *words, "<pad>"])}
        (folder / name).write_text(json.dumps(table))
        return len(table)

    if separate:
        size = write_table("vocab.json", pieces(source))
        target_size = write_table("target_vocab.json", pieces(target))
    else:
        extra = [">>deu<<", ">>nld<<", ">>pob<<", *(f"▁w{number}" for number in range(4200))]
        size = target_size = write_table("vocab.json", pieces(source) + pieces(target) + extra)
    tokenizer = transformers.MarianTokenizer(
        *(str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")),
        target_vocab_file=str(folder / "target_vocab.json") if separate else None,
        separate_vocabs=separate,
        source_lang="es" if separate else "en",
        target_lang="de" if separate else "gmw",
    )
    pad = min(size, target_size) - 1
    config = transformers.MarianConfig(
        vocab_size=size,
        decoder_vocab_size=target_size,
        share_encoder_decoder_embeddings=not separate,
        activation_function="swish",
        pad_token_id=pad,
        decoder_start_token_id=pad,
        eos_token_id=0,
        forced_eos_token_id=0,
        **BART_SIZES,
    )
    model = transformers.MarianMTModel(config)
    return save(model, tokenizer, folder, bad_words_ids=[[pad]], renormalize_logits=True)


def m2m(folder):
    model = spm(f"{ENGLISH} {GERMAN}", "bpe")
    (folder / "sentencepiece.bpe.model").write_bytes(model)
    words = ["<s>", "<pad>", "</s>", "<unk>", *reversed(pieces(model)[3:])]
    (folder / "vocab.json").write_text(json.dumps({word: t for t, word in enumerate(words)}))
    tokenizer = transformers.M2M100Tokenizer(
        str(folder / "vocab.json"), str(folder / "sentencepiece.bpe.model")
    )
    config = transformers.M2M100Config(vocab_size=len(words) + 108, **BART_SIZES)
    return save(transformers.M2M100ForConditionalGeneration(config), tokenizer, folder)


def nllb(folder):
    (folder / "sentencepiece.bpe.model").write_bytes(spm(f"{ENGLISH} {GERMAN}", "bpe"))
    tokenizer = transformers.NllbTokenizer.from_pretrained(
        folder, extra_special_tokens=FAIRSEQ_LANGUAGE_CODES
    )
    config = transformers.M2M100Config(vocab_size=len(tokenizer) + 2, **BART_SIZES)
    return save(transformers.M2M100ForConditionalGeneration(config), tokenizer, folder)


BUILDERS = {
    "t5": t5,
    "t5-gated": lambda folder: t5(folder, gated=True),
    "marian": marian,
    "marian-separate": lambda folder: marian(folder, separate=True),
    "m2m": m2m,
    "nllb": nllb,
    "mbart": mbart,
    "mt5": lambda folder: multilingual_t5(folder, madlad=False),
    "madlad": lambda folder: multilingual_t5(folder, madlad=True),
}


def load(folder, **choice):
    return import_checkpoint(Folder(str(folder)), LanguageChoice(**choice))


def export(folder, out, precisions, checkpoint=None):
    out.mkdir()
    source = Folder(str(folder))
    write_bundle(checkpoint or load(folder), out, source.name, source.origin(), precisions)
    return open_bundle(out)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
