"""Imports mBART-50, which has M2M-100's language tokens on BART's learned positions."""

import re

from wordferry_export.checkpoint import Checkpoint
from wordferry_export.importers.bart_layout import load_model
from wordferry_export.importers.folder import Folder
from wordferry_export.importers.generation import read_generation
from wordferry_export.importers.languages import LanguageChoice, by_tag
from wordferry_export.importers.m2m import fairseq_ids, tagged_languages
from wordferry_export.importers.vocabulary import added_tokens, build_vocabulary, read_sentencepiece

_CODE = re.compile(r"[a-z]{2}_[A-Z]{2}")
# The published checkpoints do not store the ids of these. They follow the vocabulary in this order.
_CODES = """
    ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV
    my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID
    ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA
    ur_PK xh_ZA gl_ES sl_SI"""


def load(folder: Folder, choice: LanguageChoice) -> Checkpoint:
    generation, size = read_generation(folder), folder.json("config.json")["vocab_size"]
    sentencepiece = read_sentencepiece(folder, "sentencepiece.bpe.model")
    ids = fairseq_ids(sentencepiece)
    stored = {code: t for code, t in (ids | added_tokens(folder)).items() if _CODE.fullmatch(code)}
    codes = stored or {code: len(ids) + index for index, code in enumerate(_CODES.split())}
    if "sl_SI" not in codes or codes["sl_SI"] >= size:
        raise folder.unreadable("it is the mBART of 25 languages, and only mBART-50 is supported")
    vocabulary = build_vocabulary(folder, sentencepiece, ids, size, codes)
    tokens = by_tag((code[:2], token) for code, token in codes.items())  # the regions are made up
    languages = tagged_languages(tokens, choice, generation)
    model = load_model(folder, generation, "mbart")
    return Checkpoint(model, vocabulary, vocabulary, (languages,), generation.decoding)
