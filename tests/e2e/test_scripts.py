"""Sentences from and into other scripts, through phrase models that know just these words."""

import pytest

from support.processes import serve, wordferry
from wordferry_client import Client

ENGLISH = ["He came.", "She left.", "NASA came.", "He came, she left."]
OTHERS = {
    "zh": ["他来了。", "她走了。", "NASA来了。", "他来了，她走了。"],
    "hi": ["वह आया।", "वह गई।", "NASA आया।", "वह आया, वह गई।"],
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scripts")
    texts = OTHERS | {"en": ENGLISH}
    for source, target in (("zh", "en"), ("en", "zh"), ("hi", "en")):
        pairs = "".join(f"{a}\t{b}\n" for a, b in zip(texts[source], texts[target], strict=True))
        flags = ["--from", source, "--to", target, "--out", folder / f"{source}-{target}"]
        assert wordferry("train", "phrase", *flags, stdin=pairs * 5).returncode == 0
    with serve(*folder.glob("??-??")) as server, Client(server.address) as client:
        yield client


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("zh", "他来了。她走了。", "He came. She left."),
        (
            "zh",
            "他来了。\u3000她走了。\n他来了。 她走了。",
            "He came. She left.\nHe came. She left.",
        ),
        ("zh", "「他来了。」她走了。", "「He came.」 She left."),
        ("zh", "<b>他来了。</b><i>她走了。</i>", "<b>He came.</b> <i>She left.</i>"),
        ("en", "He came. She left.\nHe came.", "他来了。她走了。\n他来了。"),
        ("zh", "NASA来了。", "NASA came."),
        ("hi", "NASA आया।", "NASA came."),
    ],
)
def test_sentences_join_and_are_cased_as_the_target_writes_them(client, source, text, expected):
    options = {"source_language": source, "to": "zh" if source == "en" else "en"}
    options["format"] = "html" if "<" in text else "text"
    assert client.translate(text, **options).text == expected
    assert "".join(m.piece for m in client.translate_stream(text, **options)) == expected
