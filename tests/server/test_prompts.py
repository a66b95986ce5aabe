"""The prompt files. The expected forms are those in each model's own documentation."""

from dataclasses import replace

import pytest

from wordferry.base.errors import InputError
from wordferry.models.llm.prompt import Brief, Prompt

BRIEF = Brief("Hi {{ you }}", "en", "de")


def worded(model, brief=BRIEF):
    body = Prompt.choose(model, "").question(brief).body
    if "prompt" in body:
        return body["prompt"]
    [message] = body["messages"]
    return message["content"]


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("tencent/Hy-MT2-1.8B", "hy-mt"),
        ("hf.co/tencent/Hunyuan-MT-7B-GGUF:Q4_K_M", "hy-mt"),
        ("translategemma", "translategemma"),
        ("translategemma:12b", "translategemma"),
        ("hf.co/a/translategemma-4b-it-GGUF:Q8_0", "translategemma"),
        ("google/translategemma-4b-it", "translategemma-raw"),
        ("ModelSpace/GemmaX2-28-2B-v0.1", "gemmax"),
        ("xiaomi-research/MiLMMT-46-12B-v1.0", "gemmax"),
        ("ByteDance-Seed/Seed-X-PPO-7B", "seed-x"),
        ("gemma3:4b", "general"),
    ],
)
def test_a_models_name_picks_its_prompt(model, name):
    assert Prompt.choose(model, "").name == name


def test_models_with_no_chat_template_get_their_bare_forms():
    assert worded("milmmt", replace(BRIEF, target_tag="zh-Hans")) == (
        "Translate this from English to Chinese (Simplified):\nEnglish: Hi {{ you }}\n"
        "Chinese (Simplified):"
    )
    assert worded("seed-x") == (
        "Translate the following English sentence into German:\nHi {{ you }} <de>"
    )


def test_translategemma_gets_codes_and_two_blank_lines_in_either_form():
    plain = worded("translategemma", replace(BRIEF, target_tag="pt-PT"))
    assert "English (en) to European Portuguese (pt-PT) translator." in plain
    assert plain.endswith("into European Portuguese:\n\n\nHi {{ you }}")
    assert worded("translategemma-4b-it") == (
        f"<start_of_turn>user\n{worded('translategemma')}<end_of_turn>\n<start_of_turn>model\n"
    )


def test_hy_mt_has_a_form_for_terms_for_background_and_for_style():
    assert worded("hy-mt").startswith("Translate the following text into German. Note")
    assert worded("hy-mt").endswith("explanation:\n\nHi {{ you }}")
    terms = worded("hy-mt", replace(BRIEF, terms=[("a", "b")], examples=[("c d", "e f")]))
    assert ":\nc d translates to e f\na translates to b\n\nTranslate the following" in terms
    context = worded("hy-mt", replace(BRIEF, background="A shop", before="Welcome."))
    assert context.startswith("[Background Information]\nA shop\nWelcome.\n\nPlease translate")
    assert context.endswith("\n\n[Source Text]\nHi {{ you }}")
    assert "conform to [formal]:\n\nHi" in worded("hy-mt", replace(BRIEF, formality="formal"))


def test_only_a_prompt_with_a_place_for_it_follows_a_formality():
    names = ("big", "hy-mt", "translategemma", "gemmax")
    assert [Prompt.choose(name, "").follows_formality for name in names] == [1, 1, 0, 0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_operators_file_reads_however_it_was_saved(tmp_path, encoding):
    text = 'user = """\r\nÜ {{ target }}:\r\n{{ text }}"""\r\n[options]\r\ntemperature = 0.3\r\n'
    (path := tmp_path / "own.toml").write_bytes(text.encode(encoding))
    assert Prompt.choose("hy-mt", str(path)).question(BRIEF).body == {
        "temperature": 0.3,
        "messages": [{"role": "user", "content": "Ü German:\nHi {{ you }}"}],
    }


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("user = ", "cannot be read"),
        ('system = "{{ text }}"', "missing required field `user`"),
        ('user = "{{ text }}"\nsistem = ""', "unknown field `sistem`"),
        ('user = "Translate."', r"has no \{\{ text \}\}"),
        ('user = "{{ text }"', "broken template"),
        ('user = "{{ text }}{% if terms %}{{ term }}{% endif %}"', "'term' is undefined"),
        ('user = "{{ text }}"\nlanguages = "en, de"', "not a BCP 47 tag"),
        ('user = "{{ text }}"\noptions = { seed = 2020-01-01 }', "JSON"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, said):
    (path := tmp_path / "own.toml").write_text(text)
    with pytest.raises(InputError, match=said):
        Prompt.choose("big", str(path))
