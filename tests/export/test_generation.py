"""Whole searches on the fp32 graphs against `transformers.generate`."""

import shutil
from dataclasses import replace

import msgspec
import pytest
import torch
import transformers

from support.checkpoints import BUILDERS, edit_json, load, sentences
from support.engines import decode, engine_for
from wordferry import Translator
from wordferry.base.bundle import write_manifest
from wordferry.engine.backend import Job

LENGTH = 20


def jobs_for(checkpoint, **settings):
    group = checkpoint.languages[0]
    source, target = next(iter(group.sources.values())), group.targets["de"]
    encode = checkpoint.source_vocabulary.tokenizer().encode
    return [
        Job(
            source=(*target.prompt, *source.before, *encode(text), *source.after),
            forced=target.forced,
            max_length=LENGTH,
            **settings,
        )
        for text in sentences(8)
    ]


def generate(model, job):
    """(tokens, score) of each hypothesis; the score is None for greedy search."""
    settings = {"forced_bos_token_id": job.forced[0]} if job.forced else {}
    if job.beam_size > 1:
        settings |= {"length_penalty": job.length_penalty, "num_return_sequences": job.n_best}
    output = model.generate(
        input_ids=torch.tensor([job.source]),
        num_beams=job.beam_size,
        max_new_tokens=job.max_length + len(job.forced),
        min_new_tokens=job.min_length + len(job.forced),
        output_scores=True,
        return_dict_in_generate=True,
        **settings,
    )
    end = model.config.eos_token_id
    rows = output.sequences[:, 1 + len(job.forced) :].tolist()
    tokens = [tuple(row[: row.index(end) + 1] if end in row else row) for row in rows]
    return tokens, output.sequences_scores.tolist() if job.beam_size > 1 else None


def assert_like_transformers(folder, bundle, jobs):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
    with engine_for(bundle, "fp32") as engine:
        outcomes = decode(engine, jobs)
    for job, hypotheses in zip(jobs, outcomes, strict=True):
        tokens, scores = generate(model, job)
        assert hypotheses[0].tokens == tokens[0]
        for rank, (hypothesis, theirs) in enumerate(zip(hypotheses, tokens, strict=True)):
            # Of two runners-up that tie, the CPU's rounding picks one.
            assert hypothesis.tokens == theirs or abs(hypothesis.score - scores[rank]) < 1e-6
        if scores:
            assert [h.score for h in hypotheses] == pytest.approx(scores, abs=2e-2, rel=1e-3)
    return [hypotheses[0] for hypotheses in outcomes]


@pytest.mark.parametrize("kind", BUILDERS)
def test_greedy_and_beam_search_match_transformers(checkpoint_of, bundle_of, kind):
    checkpoint = load(checkpoint_of(kind))
    # transformers counts a forced language token in a hypothesis's length, and we do not.
    penalty = 0.0 if kind in ("m2m", "nllb", "mbart") else 1.0
    jobs = jobs_for(checkpoint) + jobs_for(
        checkpoint, beam_size=4, n_best=4, length_penalty=penalty
    )
    best = assert_like_transformers(checkpoint_of(kind), bundle_of(kind), jobs)
    assert len({hypothesis.tokens for hypothesis in best}) > 3  # the model does read its input


@pytest.mark.parametrize(
    "settings", [{"length_penalty": 2.0}, {"length_penalty": -1.0}, {"min_length": 9}]
)
def test_length_options_match_transformers(checkpoint_of, bundle_of, settings):
    jobs = jobs_for(load(checkpoint_of("t5-gated")), beam_size=3, n_best=2, **settings)
    best = assert_like_transformers(checkpoint_of("t5-gated"), bundle_of("t5-gated"), jobs)
    assert any(hypothesis.complete for hypothesis in best)


def with_rules(folder, bundle, tmp_path, **rules):
    """The same weights under other generation settings."""
    folder = shutil.copytree(folder, tmp_path / "ruled")
    edit_json(folder / "generation_config.json", **rules)
    checkpoint = load(folder)
    changes = {"decoding": checkpoint.decoding, "languages": checkpoint.languages}
    return folder, replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, **changes))


@pytest.mark.parametrize("rule", ["suppress_tokens", "begin_suppress_tokens", "bad_words_ids"])
def test_a_checkpoints_suppressed_tokens_are_honoured(checkpoint_of, bundle_of, tmp_path, rule):
    folder, bundle = checkpoint_of("t5-gated"), bundle_of("t5-gated")
    jobs = jobs_for(load(folder)) + jobs_for(load(folder), beam_size=3, n_best=3)
    with engine_for(bundle, "fp32") as engine:
        free = max((hypotheses[0].tokens for hypotheses in decode(engine, jobs[:1])), key=len)
    value = [list(free[:2])] if rule == "bad_words_ids" else [free[0]]
    best = assert_like_transformers(*with_rules(folder, bundle, tmp_path, **{rule: value}), jobs)
    assert best[0].tokens != free


def test_a_checkpoints_early_stopping_is_honoured(checkpoint_of, bundle_of, tmp_path):
    plain = checkpoint_of("t5-gated"), bundle_of("t5-gated")
    jobs = jobs_for(load(plain[0]), beam_size=2, n_best=2, length_penalty=2.0)
    early = assert_like_transformers(*with_rules(*plain, tmp_path, early_stopping=True), jobs)
    assert early != assert_like_transformers(*plain, jobs)


def test_a_forced_first_word_is_part_of_the_text(checkpoint_of, bundle_of, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint_of("t5"))
    [word] = tokenizer("Peter", add_special_tokens=False)["input_ids"]
    folder, bundle = with_rules(
        checkpoint_of("t5"), bundle_of("t5"), tmp_path, forced_bos_token_id=word
    )
    inputs = tokenizer("translate English to German: the dog", return_tensors="pt")
    output = transformers.T5ForConditionalGeneration.from_pretrained(folder).generate(
        **inputs, max_new_tokens=LENGTH
    )
    write_manifest(shutil.copytree(bundle.folder, tmp_path / "bundle"), bundle.manifest)
    with Translator(tmp_path / "bundle", precision="fp32") as translator:
        result = translator.translate("the dog", to="de", beam=1, max_length=LENGTH, raw=True)
    assert result.text.startswith("Peter")
    assert result.text == tokenizer.decode(output[0], skip_special_tokens=True).strip()
