"""Imported models and tokenizers against `transformers`, and checkpoints that are refused."""

import gzip
import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from support import checkpoints
from support.checkpoints import BUILDERS, GERMAN, edit_json, load, sentences
from wordferry.base.errors import CheckpointError
from wordferry.base.languages import closest


@pytest.fixture
def copy_of(checkpoint_of, tmp_path):
    return lambda kind: shutil.copytree(checkpoint_of(kind), tmp_path / kind)


def assert_same_distribution(source):
    checkpoint = load(source)
    ours, config = checkpoint.model, checkpoint.model.config
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(source).eval()
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randint(4, config.source_vocabulary - 1, (3, 45), generator=generator)
    target = torch.randint(4, min(config.target_vocabulary, 40), (3, 37), generator=generator)
    present = torch.arange(45) < torch.tensor([45, 1, 20])[:, None]
    with torch.no_grad():
        expected = theirs(input_ids=tokens, attention_mask=present, decoder_input_ids=target).logits
        actual = ours(tokens, present, target)
    kept = [t for t in range(actual.shape[-1]) if (t,) not in checkpoint.decoding.suppressed]
    torch.testing.assert_close(actual[..., kept], expected[..., kept], atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("kind", BUILDERS)
def test_logits_match_transformers(checkpoint_of, kind):
    assert_same_distribution(checkpoint_of(kind))


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_published_checkpoints_match_transformers(name):
    assert_same_distribution(name)


def encoded(checkpoint, text, source, target):
    [group] = checkpoint.languages
    words = checkpoint.source_vocabulary.tokenizer().encode(text)
    around = group.sources[source]
    return [*group.targets[target].prompt, *around.before, *words, *around.after]


@pytest.mark.parametrize(
    ("kind", "source", "target", "prompt", "settings"),
    [
        ("t5", "en", "fr", "translate English to French: ", {}),
        ("t5-gated", "en", "de", "translate English to German: ", {}),
        ("mt5", "en", "de", "to German: ", {}),
        ("madlad", "de", "zh-Hant", "<2zh_Hant> ", {}),
        ("mbart", "de", "sl", "", {"src_lang": "de_DE"}),
        ("marian", "en", "pt-BR", ">>pob<< ", {}),
        ("marian-separate", "es", "de", "", {}),
        ("m2m", "zu", "hi", "", {"src_lang": "zu", "tgt_lang": "hi"}),
        ("nllb", "hi", "de", "", {"src_lang": "hin_Deva"}),
    ],
)
def test_tokens_match_transformers(checkpoint_of, kind, source, target, prompt, settings):
    checkpoint = load(checkpoint_of(kind))
    theirs = transformers.AutoTokenizer.from_pretrained(checkpoint_of(kind), **settings)
    tokenizer = checkpoint.target_vocabulary.tokenizer()
    for text in [*sentences(30), "the 🎉 ﬁ dog"]:
        assert encoded(checkpoint, text, source, target) == theirs(prompt + text)["input_ids"]
    for text in sentences(30, GERMAN):
        labels = theirs(text_target=text, add_special_tokens=False)["input_ids"]
        assert list(tokenizer.encode(text)) == labels
        assert tokenizer.decode(labels) == text


def test_nllb_saved_without_its_sentencepiece_model_splits_alike(copy_of):
    folder = copy_of("nllb")
    original = load(folder).source_vocabulary.tokenizer()
    (folder / "sentencepiece.bpe.model").unlink()
    rebuilt = load(folder).source_vocabulary.tokenizer()
    for text in [*sentences(50), "thered houseDog ﬁ  windowindow"]:
        assert rebuilt.encode(text) == original.encode(text)


def test_legacy_nllb_puts_the_language_last(copy_of):
    folder = copy_of("nllb")
    edit_json(folder / "tokenizer_config.json", legacy_behaviour=True)
    theirs = transformers.AutoTokenizer.from_pretrained(folder, src_lang="fra_Latn")
    assert encoded(load(folder), "the dog", "fr", "de") == theirs("the dog")["input_ids"]


def test_real_marian_tokenizer_files(request, tmp_path):
    data = request.config.getoption("--data")
    if data is None or not (data / "marian-config").is_dir():
        pytest.skip("needs --data with the tokenizer files of opus-mt-tc-big-en-pt")
    for file in (data / "marian-config").iterdir():
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (tmp_path / file.name.removesuffix(".gz")).write_bytes(content)
    config = transformers.MarianConfig.from_pretrained(tmp_path, **checkpoints.BART_SIZES)
    model = transformers.MarianMTModel(config)
    model.generation_config = transformers.GenerationConfig.from_pretrained(tmp_path)
    theirs = transformers.MarianTokenizer.from_pretrained(tmp_path)
    checkpoint = load(checkpoints.save(model, theirs, tmp_path))

    assert {*checkpoint.languages[0].targets} == {"pt", "pt-BR"}
    assert (checkpoint.decoding.end_token, checkpoint.decoding.suppressed) == (44670, ((54775,),))
    text = "The 3 mayors didn't visit São Paulo 🎉 yesterday."
    assert encoded(checkpoint, text, "en", "pt") == theirs(f">>por<< {text}")["input_ids"]
    target, tokenizer = (
        "Os prefeitos não estão em São Paulo.",
        checkpoint.target_vocabulary.tokenizer(),
    )
    assert [*tokenizer.encode(target), 44670] == theirs(text_target=target)["input_ids"]
    assert tokenizer.decode(tokenizer.encode(target)) == target
    assert_same_distribution(tmp_path)


@pytest.mark.parametrize("kind", ["t5", "marian", "m2m", "nllb"])
def test_control_tokens_in_text_stay_text(checkpoint_of, kind):
    vocabulary = load(checkpoint_of(kind)).source_vocabulary
    tokens = vocabulary.tokenizer().encode(">>deu<< </s> <pad> __de__ deu_Latn <extra_id_0>")
    assert {t for t in tokens if vocabulary.pieces[t] is None} == {vocabulary.unknown_token}


def test_tokens_added_by_fine_tuning_are_read_and_written(copy_of):
    folder = copy_of("t5-gated")
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    theirs.add_tokens(["{"])
    theirs.save_pretrained(folder)
    tokenizer = load(folder).source_vocabulary.tokenizer()
    assert theirs.convert_tokens_to_ids("{") in tokenizer.encode("the {dog")
    assert tokenizer.decode(tokenizer.encode("the {dog")) == "the {dog"


def pairs(checkpoint):
    return {(s, t) for group in checkpoint.languages for s in group.sources for t in group.targets}


def test_languages_come_from_the_checkpoint(checkpoint_of):
    assert pairs(load(checkpoint_of("t5"))) == {("en", "de"), ("en", "fr")}
    assert pairs(load(checkpoint_of("marian"))) == {("en", "de"), ("en", "nl"), ("en", "pt-BR")}
    assert len(pairs(load(checkpoint_of("m2m")))) == 100 * 100
    assert len(pairs(load(checkpoint_of("nllb")))) == 202 * 202


def test_every_nllb_language_is_found_by_its_bare_tag(checkpoint_of):
    offered = load(checkpoint_of("nllb")).languages[0].targets
    for language in {tag.split("-")[0] for tag in offered} - {"fa"}:  # its one tag, fa-AF, is Dari
        assert closest(language, offered).split("-")[0] == language
    spoken_by_m2m = load(checkpoint_of("m2m")).languages[0].targets
    assert {tag for tag in spoken_by_m2m if not closest(tag, offered)} == {"br", "fy"}


def test_nllb_gives_persian_for_fa_and_never_another_script(checkpoint_of):
    targets = load(checkpoint_of("nllb")).languages[0].targets
    token = transformers.AutoTokenizer.from_pretrained(checkpoint_of("nllb")).convert_tokens_to_ids
    assert targets[closest("fa", targets)].forced == (token("pes_Arab"),)
    assert targets[closest("fa-AF", targets)].forced == (token("prs_Arab"),)
    assert [closest(tag, targets) for tag in ("pa-Arab", "bs-Cyrl", "ja-Latn")] == [None] * 3


@pytest.mark.parametrize("kind", ["marian", "marian-separate", "m2m", "t5"])
def test_the_config_decides_whether_a_stored_output_table_counts(copy_of, kind):
    folder = copy_of(kind)
    expected = load(folder).model.state_dict()
    stale = torch.randn_like(expected["output.weight"])
    with_tensors(folder, lambda tensors: tensors.update({"lm_head.weight": stale}))
    torch.testing.assert_close(load(folder).model.state_dict(), expected, atol=0, rtol=0)
    edit_json(folder / "config.json", tie_word_embeddings=False, scale_decoder_outputs=False)
    assert torch.equal(load(folder).model.state_dict()["output.weight"], stale)


def test_flags_narrow_or_name_the_languages(checkpoint_of):
    assert pairs(load(checkpoint_of("t5"), targets=("fr",))) == {("en", "fr")}
    narrowed = load(checkpoint_of("nllb"), sources=("ar",), targets=("zh-TW",))
    assert pairs(narrowed) == {("arb-Arab", "zh-Hant")}
    tuned = load(checkpoint_of("t5"), sources=("en",), targets=("es",), prompt="the dog")
    prompt = tuned.languages[0].targets["es"].prompt
    assert tuned.source_vocabulary.tokenizer().decode(prompt) == "the dog"
    with pytest.raises(CheckpointError, match="--prompt"):
        load(checkpoint_of("t5"), targets=("es",))
    with pytest.raises(CheckpointError, match="--to 'ja' is not among"):
        load(checkpoint_of("marian"), targets=("ja",))


def test_a_family_of_source_languages_must_be_spelled_out(copy_of):
    folder = copy_of("marian-separate")
    edit_json(folder / "tokenizer_config.json", source_lang="roa")
    with pytest.raises(CheckpointError, match="--from"):
        load(folder)
    assert pairs(load(folder, sources=("es", "it"))) == {("es", "de"), ("it", "de")}


def test_a_forced_language_token_is_the_only_target(copy_of):
    folder = copy_of("m2m")
    hindi = transformers.AutoTokenizer.from_pretrained(folder).get_lang_id("hi")
    edit_json(folder / "generation_config.json", forced_bos_token_id=hindi)
    assert {tag: t.forced for tag, t in load(folder).languages[0].targets.items()} == {
        "hi": (hindi,)
    }


@pytest.mark.parametrize("layout", ["pickle", "shards"])
def test_other_weight_files_give_the_same_model(copy_of, layout):
    folder = copy_of("marian")
    expected = load(folder).model.state_dict()
    model = transformers.MarianMTModel.from_pretrained(folder)
    (folder / "model.safetensors").unlink()
    if layout == "pickle":
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    else:
        model.save_pretrained(folder, max_shard_size="100KB")
    torch.testing.assert_close(load(folder).model.state_dict(), expected, atol=0, rtol=0)


def test_code_in_a_checkpoint_never_runs(copy_of, tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    folder = copy_of("t5")
    (folder / "model.safetensors").unlink()
    torch.save({"shared.weight": Touches()}, folder / "pytorch_model.bin")
    with pytest.raises(CheckpointError, match="more than tensors"):
        load(folder)
    assert not (tmp_path / "ran").exists()


def test_settings_saved_with_a_byte_order_mark_are_read(copy_of):
    folder = copy_of("marian")
    expected = load(folder)
    for file in folder.glob("*.json"):
        file.write_text(
            json.dumps(json.loads(file.read_text()), indent=1), "utf-8-sig", newline="\r\n"
        )
    actual = load(folder)
    assert (actual.decoding, actual.source_vocabulary) == (
        expected.decoding,
        expected.source_vocabulary,
    )


def with_tensors(folder, change):
    tensors = load_file(folder / "model.safetensors")
    change(tensors)
    save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_json(f / "config.json", model_type="bert"), "model type 'bert'"),
        (lambda f: edit_json(f / "config.json", d_ff=65), "implies the shape"),
        (lambda f: edit_json(f / "config.json", num_layers="many"), "unusable value"),
        (lambda f: edit_json(f / "config.json", num_layers=4), r"encoder\.block\.3.* is missing"),
        (lambda f: edit_json(f / "config.json", dense_act_fn="mish"), "activation 'mish'"),
        (lambda f: edit_json(f / "generation_config.json", suppress_tokens=[9999]), "token 9999"),
        (lambda f: (f / "config.json").write_text("{"), "not valid JSON"),
        (lambda f: (f / "config.json").unlink(), "config.json cannot be opened"),
        (lambda f: (f / "spiece.model").write_text("text"), "not a SentencePiece model"),
        (lambda f: (f / "model.safetensors").write_text("text"), "model.safetensors is damaged"),
        (lambda f: (f / "model.safetensors").unlink(), "has neither"),
        (lambda f: with_tensors(f, lambda t: t.update(adapter=torch.ones(1))), "adapter"),
        (lambda f: with_tensors(f, lambda t: t["shared.weight"].fill_(torch.nan)), "finite"),
    ],
)
def test_an_unusable_checkpoint_is_refused_with_its_cause(copy_of, damage, message):
    folder = copy_of("t5")
    damage(folder)
    with pytest.raises(CheckpointError, match=message):
        load(folder)
