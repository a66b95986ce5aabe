"""A page's translation follows its source a block at a time, and loses nothing of a person's."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.documents import rst_tree, skeleton
from support.runs import Runs
from support.shapes import translated
from wordferry.base.errors import BadFileError

WORDS = ["apple", "bridge", "candle", "desert", "engine", "forest", "garden", "harbour"]
BLOCKS = {
    "a.md": ["{}\n\n", "## {}\n\n", "- {}\n", "> {}\n> and more\n\n", "!!! note\n    {}\n\n"],
    "a.html": ["<p>{}</p>", "<h2>{}</h2>\n", "<ul>\n  <li>\n    {}\n  </li>\n</ul>\n"],
    "a.rst": ["{}\n\n", "- {}\n\n", ".. note::\n\n   {}\n\n"],
}
PAGE = "# The cat\n\nOne cat sits here.\n\n- A cat\n- No cat\n\n```\ncat\n```\n\n"
PAGE += "The last cat sleeps.\n"


@pytest.mark.parametrize("name", BLOCKS)
@settings(max_examples=150)
@given(st.data(), st.sampled_from(["\n", "\r\n"]))
def test_edits_survive_and_all_else_follows_the_source(name, data, newline):
    shapes = {word: data.draw(st.sampled_from(BLOCKS[name])) for word in WORDS}
    subset = st.sets(st.sampled_from(WORDS))

    def page(texts):
        written = (shapes[word].format(texts[word]) for word in WORDS if word in texts)
        text = "Top\n\n" + "".join(own if own[0] in "-<" else "\n" + own for own in written)
        return text.replace("\n\n\n", "\n\n").rstrip().replace("\n", newline)

    first, edited, changed, added = (data.draw(subset) for _ in range(4))
    edited &= first
    second = (first - (data.draw(subset) - edited)) | added
    runs = Runs(name)
    runs.run(page({word: f"The {word} cat" for word in first}))
    for word in edited:
        runs.edit(f"The {word} Hund", f"Meine {word} Katze")
    source = page({w: f"The {w} cat" + " now" * (w in changed) for w in second})
    expected = {w: f"The {w} Hund" if w in first else f"The {w} Fuchs" for w in second}
    expected |= {word: f"The {word} Fuchs now" for word in changed & second}
    expected |= {word: f"Meine {word} Katze" for word in edited}
    assert runs.run(source, "Fuchs") == page(expected)
    assert runs.codes == ["STALE_TRANSLATION"] * len(edited & changed)
    assert runs.run(source, "Eule") == page(expected)
    assert runs.codes == ["STALE_TRANSLATION"] * len(edited & changed)


@pytest.fixture
def runs():
    (made := Runs("a.md")).run(PAGE)
    return made


def test_what_a_person_adds_removes_and_rewraps_stays_so(runs):
    runs.edit("One Hund sits here.", "Ein Hund\nsitzt hier.\n\n> Anmerkung")
    runs.edit("- No Hund\n", "")
    theirs = runs.target
    assert runs.run(PAGE, "Eule") == theirs
    assert runs.run(PAGE, "Eule", redo=True) == theirs.replace("The Hund", "The Eule").replace(
        "A Hund", "A Eule"
    ).replace("last Hund", "last Eule")


def test_a_stale_paragraph_is_reported_until_it_is_edited_accepted_or_right_again(runs):
    runs.edit("One Hund sits here.", "Meins.")
    changed = PAGE.replace("sits", "stands")
    runs.run(changed)
    [(code, key)] = runs.warned
    assert (code, runs.entries[0].source, runs.entries[0].target) == (
        "STALE_TRANSLATION",
        "One cat stands here.",
        "Meins.",
    )
    for source, act in (
        (PAGE, lambda: None),
        (changed, lambda: runs.run(changed, accept=[key])),
        (PAGE, lambda: (runs.run(PAGE), runs.edit("Meins.", "Neu."))),
    ):
        act()
        runs.run(source)
        assert not runs.warned


def test_a_persons_paragraph_moves_with_its_source_and_outlives_it(runs):
    runs.edit("One Hund sits here.", "Meins.")
    without = PAGE.replace("One cat sits here.\n\n", "")
    assert runs.run(without + "\nOne cat sits here.\n").endswith("sleeps.\n\nMeins.\n")
    assert not runs.warned
    assert runs.run(without).endswith("sleeps.\n\nMeins.\n")
    assert runs.codes == ["STALE_TRANSLATION"]
    assert runs.run(PAGE).startswith("# The Hund\n\nMeins.\n\n- A Hund")
    assert not runs.warned


def test_a_persons_heading_keeps_its_end_tag_when_its_source_has_gone():
    (runs := Runs("a.html")).run("<p>A cat</p><h2>The cat</h2><p>No cat</p>")
    runs.edit("The Hund", "Meins")
    for _ in range(2):
        assert runs.run("<p>A cat</p><p>No cat</p>") == "<p>A Hund</p><h2>Meins</h2><p>No Hund</p>"
        assert runs.codes == ["STALE_TRANSLATION"]


def test_a_page_that_a_person_translated_is_taken_over_as_it_is():
    theirs = "# Die Katze\n\nEine Katze\nsitzt hier.\n\n- Eine\n- Keine\n\n```\ncat\n```\n\n"
    runs = Runs("a.md", theirs + "The last cat sleeps.\n")
    assert runs.run(PAGE) == theirs + "The last cat sleeps.\n"
    assert runs.codes == ["SOURCE_REPEATED"]
    source = PAGE.replace("- No", "- Some cat\n- No").replace("```\ncat", "```\ncat()")
    expected = theirs.replace("- K", "- Some Hund\n- K").replace("```\ncat", "```\ncat()")
    assert runs.run(source, redo=True, redo_copies=True) == expected + "The last Hund sleeps.\n"


def test_a_copy_of_the_source_is_reported_and_then_translated_whole():
    runs = Runs("a.md", PAGE)
    assert (runs.run(PAGE), {*runs.codes}) == (PAGE, {"SOURCE_REPEATED"})
    assert runs.run(PAGE, redo_copies=True) == Runs("a.md").run(PAGE)


def test_a_page_in_another_language_is_refused(runs):
    runs.language = "fr"
    with pytest.raises(BadFileError, match="is in de, and not in fr"):
        runs.run(PAGE)


def test_a_new_link_gives_our_heading_its_anchor(runs):
    assert runs.run(PAGE + "\n[Up](#the-cat)\n").startswith('# <a id="the-cat"></a>The Hund\n')


@pytest.mark.parametrize(
    ("site", "expected"),
    [
        ("hugo", ["{#a-cat}", "{#a-cat-1}", "{#the-cat-__init__}", "{#own}", "B"]),
        ("docusaurus", ["Hund", r"\{#a-cat-1}", r"\{#the-cat-\_\_init\_\_}", "{#own}", "B"]),
    ],
)
def test_headings_keep_their_ids_as_their_site_reads_them(site, expected):
    source = "# A cat\n\n## A cat\n\n## The cat `__init__`\n\n## No cat {#own}\n\n## B\n"
    made = Runs("a.md", site=site).run(source)
    assert [line.split()[-1] for line in made.split("\n\n")] == expected


def test_a_headings_attributes_stay_and_are_no_part_of_its_id():
    source = "# A cat {cat=false}\n\n[Up](#a-cat)\n"
    assert Runs("a.md", site="hugo").run(source).startswith("# A Hund {#a-cat cat=false}\n")
    assert Runs("a.md").run(source).startswith('# <a id="a-cat"></a>A Hund {cat=false}\n')


def test_a_title_that_is_referred_to_keeps_its_name_and_its_line_grows():
    source = "=====\nA cat\n=====\n\nSee `a cat`_ and `my cat <https://a.example>`_, `my cat`_.\n"
    made = translated("a.rst", source.encode(), "大きな犬")[0].decode()
    assert made.startswith(".. _`a cat`:\n\n==========\nA 大きな犬\n==========\n")
    assert made.endswith(source[source.index("See") :])
    assert "system_message" not in rst_tree(made).pformat()


def test_a_tables_columns_grow_for_wide_letters():
    source = b"+-----+---+\n| cat | b |\n+-----+ c +\n| a   | d |\n+-----+---+\n"
    made = translated("a.rst", source, "大きな犬")[0]
    assert made.decode().split("\n")[:2] == ["+----------+---+", "| 大きな犬 | b |"]
    assert skeleton("a.rst", made) == skeleton("a.rst", source)


def test_no_directive_reads_a_file(tmp_path):
    (secret := tmp_path / "secret").write_text("A cat.")
    source = f".. include:: {secret}\n\n.. csv-table::\n   :file: {secret}\n".encode()
    content, _, warnings = translated("a.rst", source)
    assert (content, warnings) == (source, [])
