"""Small random BERT and XLM-RoBERTa checkpoints, saved by `transformers`."""

import string

import torch
import transformers

from support.checkpoints import ENGLISH, GERMAN, spm
from wordferry.models.families import open_bundle
from wordferry_export.embedding import write_embedding_bundle
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.registry import import_encoder

SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 6,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "max_position_embeddings": 40,
}


def _save(model, folder):
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            noise = torch.randn(weight.shape, generator=generator)
            weight.copy_(1 + 0.2 * noise if "LayerNorm.weight" in name else 0.1 * noise)
    model.save_pretrained(folder)
    return folder


def bert(folder):
    """With only vocab.txt, as the first checkpoints had."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"[].,?", *string.ascii_letters]
    words += [f"##{letter}" for letter in string.ascii_letters] + ["house", "Haus"]
    (folder / "vocab.txt").write_text("\n".join(words) + "\n")
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    config = transformers.BertConfig(vocab_size=len(words), **SIZES)
    return _save(transformers.BertForMaskedLM(config), folder)


def xlm_roberta(folder):
    (folder / "sentencepiece.bpe.model").write_bytes(spm(f"{ENGLISH} {GERMAN}"))
    tokenizer = transformers.XLMRobertaTokenizer.from_pretrained(folder)
    tokenizer.save_pretrained(folder)
    config = transformers.XLMRobertaConfig(vocab_size=len(tokenizer), type_vocab_size=1, **SIZES)
    return _save(transformers.XLMRobertaModel(config), folder)


BUILDERS = {"bert": bert, "xlm-roberta": xlm_roberta}


def export(folder, out, precisions):
    out.mkdir()
    source = Folder(str(folder))
    checkpoint = import_encoder(source, None)
    write_embedding_bundle(checkpoint, out, source.name, source.origin(), precisions)
    return open_bundle(out)
