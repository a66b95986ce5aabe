"""A file's texts as a person sees and corrects them."""

import random
from contextlib import suppress
from dataclasses import replace

import pytest

from support import office, shapes
from support.documents import parts
from wordferry.base.errors import InputError
from wordferry.base.results import WarningCode
from wordferry.service.files import Job
from wordferry.text.documents.source import Source
from wordferry.text.documents.tree import read_tree

ZIPS = {"a.pptx": office.deck, "a.odt": office.odt, "a.epub": office.epub}


def sample(name):
    if name == "b.xml":
        return b"<a><p>A <i>cat <b>or</b></i> a <c/> cat &amp; I.</p><![CDATA[<cat>]]></a>"
    return ZIPS[name]("cat") if name in ZIPS else shapes.packed(name, "".join(shapes.tokens(name)))


def listed(name, content):
    job = Job(Source(name, content, list_texts=True), shapes.target_for(name))
    return shapes.swap_words(job, "dog")[0], [*job.texts()]


def given(name, content, texts):
    job = Job(Source(name, content, texts=texts), shapes.target_for(name))
    job.take_given()
    assert not [*job.batches(1)]
    return job.write()


@pytest.mark.parametrize("name", sorted({*shapes.NAMES, *ZIPS} - {"b.md"}))
def test_texts_that_are_sent_back_give_the_same_file_and_a_correction_is_in_it(name):
    made, texts = listed(name, content := sample(name))
    again = given(name, content, texts)[0]
    assert again == made or listed(name, again)[1] == listed(name, made)[1]  # but for its entities
    changed = [replace(t, target=t.target.replace("dog", "fox"), corrected=True) for t in texts]
    if (corrected := given(name, content, changed)[0]).startswith(b"PK"):
        corrected = b"".join(part for path, part in parts(corrected).items() if "ml" in path[-3:])
    assert b"fox" in corrected
    assert b"dog" not in corrected


@pytest.mark.parametrize("name", ["a.docx", "b.xml", *ZIPS])
def test_no_order_of_marks_that_is_taken_breaks_the_file(name):
    chance, texts, taken = random.Random(0), listed(name, content := sample(name))[1], 0
    index, text = max(enumerate(texts), key=lambda each: each[1].source.count("⟨"))
    for _ in range(40):
        words = text.target.replace("⟨", "\0⟨").split("\0")
        words.insert(chance.randrange(len(words)), words.pop(chance.randrange(len(words))))
        texts[index] = replace(text, target="<&".join(words), corrected=True)
        with suppress(InputError):
            made, taken = given(name, content, texts)[0], taken + 1
        if taken:
            for path, part in (parts(made) if made.startswith(b"PK") else {name: made}).items():
                if path.endswith(("document.xml", "slide1.xml", "content.xml", "xhtml", "b.xml")):
                    read_tree(path, part.decode())
    assert 0 < taken < 40


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": "A dog."}, "must have each of the marks ⟨1⟩ to ⟨2⟩ once"),
        ({"target": "A ⟨2⟩dog⟨1⟩."}, "order that would break the file"),
        ({"target": "⟨1⟩⟨2⟩"}, "is empty"),
        ({"target": "\x07⟨1⟩dog⟨2⟩"}, "control character"),
        ({"index": 1}, "a text that this file lacks"),
        ({"source": "Another"}, "a text that this file lacks"),
    ],
)
def test_a_correction_that_cannot_be_used_is_refused(change, message):
    [text] = listed("a.html", content := b'<p>A <a href="b">cat</a> &amp; I.')[1]
    assert (text.source, text.target) == ("A ⟨1⟩cat⟨2⟩ & I.", "A ⟨1⟩dog⟨2⟩ & I.")
    with pytest.raises(InputError, match=message):
        given("a.html", content, [replace(text, corrected=True, **change)])


def test_code_a_comment_and_an_odd_tag_are_one_mark_each():
    content = b'<p>A <code>a<1</code> cat<!-- > --> <i class="<">sleeps</i> here.'
    made, [text] = listed("a.html", content)
    assert text.target == "A ⟨1⟩ dog⟨2⟩ ⟨3⟩sleeps⟨4⟩ here."
    assert given("a.html", content, [replace(text, corrected=True)])[0] == made


def test_a_correction_that_breaks_a_placeholder_is_warned_of():
    [text] = listed("a.json", content := b'{"a": "A cat for {name}."}')[1]
    [warning] = given("a.json", content, [replace(text, target="Für {Name}.", corrected=True)])[2]
    assert (warning.code, warning.key) == (WarningCode.PLACEHOLDER_BROKEN, "a")
