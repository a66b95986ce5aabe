"""A catalogue's existing translation is the user's file: a run edits it, and loses none of it."""

import json
import re
from dataclasses import dataclass, field

import polib
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from support.catalogues import DIALECTS
from support.shapes import translated
from wordferry.base.errors import BadFileError

KEYS = [f"k{number}" for number in range(7)]
keys = st.lists(st.sampled_from(KEYS), min_size=1, unique=True)


@dataclass
class Project:
    """Runs one after another. The model turns each cat into the run's `word`."""

    name: str
    target: str = ""
    language: str = "de"
    record: str = ""
    warned: list = field(default_factory=list)

    def run(self, source, word="Hund"):
        previous = {"previous": self.target.encode(), "record": self.record}
        content, self.record, warnings = translated(
            self.name, source.encode(), word, self.language, **previous
        )
        self.target, self.warned = content.decode(), [(w.code.name, w.key) for w in warnings]
        return self.target

    def run_json(self, source, word="Hund"):
        return json.loads(self.run(json.dumps(source), word))


def only_adds(before, after):
    rest = iter(after)
    return all(character in rest for character in before)


@pytest.mark.parametrize("name", DIALECTS)
@settings(max_examples=40)
@given(st.data(), keys, keys, keys, st.sampled_from(["\n", "\r\n"]))
def test_a_run_changes_only_what_is_missing_or_ours(name, data, first, second, theirs, newline):
    dialect, shapes = DIALECTS[name], st.sampled_from(DIALECTS[name].targets)
    sources, people = {k: f"cat {k}" for k in KEYS}, {k: f"Das ist meins {k}" for k in theirs}
    entries = [data.draw(shapes).format(k=k, s=sources[k], t=people[k]) for k in theirs]
    project = Project(name, dialect.written(entries, "de").replace("\n", newline))

    def check(wanted, ours, word):
        before, source = project.target, dialect.of({key: sources[key] for key in wanted})
        after = project.run(source, word)
        live = {k: text for k, text in people.items() if k in wanted or name != "a.po"}
        assert dialect.load(after) == {k: ours[k] for k in wanted} | live
        plain = after.replace("#~ ", "")
        assert all(entry.strip().replace("\n", newline) in plain for entry in entries)
        assert after.count("\n") == after.count(newline)
        assert project.run(source, "Eule") == after
        return before, after

    before, after = check(first, {k: f"Hund {k}" for k in KEYS}, "Hund")
    assert only_adds(before, after)
    assert (after == before) == (
        {*first} <= {*theirs} and (name != "a.po" or {*theirs} <= {*first})
    )
    changed = data.draw(st.sets(st.sampled_from(KEYS))) - {*theirs}
    sources |= {key: f"new cat {key}" for key in changed}
    ours = {k: f"Hund {k}" if k in first else f"Fuchs {k}" for k in KEYS}
    check(second, ours | {key: f"new Fuchs {key}" for key in changed}, "Fuchs")


@pytest.mark.parametrize(
    ("name", "source", "target"),
    [
        (
            "a.json",
            '{"a": "cat", "rtl": false, "week": 0, "suffix": "s", "new": "cat"}\n',
            '{"a": "Meins", "rtl": true, "week": 1.0, "suffix": ""⟦, "new": "Hund"⟧}\n',
        ),
        (
            "a.yml",
            "en:\n  order:\n    - :year\n    - :day\n  new: cat\n  a: cat\n",
            "de:\n  order:\n    - :day\n    - :year\n⟦  new: Hund\n⟧"
            "  unit: '€'\n  # legal\n  a: ! 'Meins'\n",
        ),
        (
            "a.xml",
            '<resources>\n  <string name="new">cat</string>\n  <string name="a">cat</string>\n'
            '  <string name="id" translatable="false">cat</string>\n</resources>\n',
            '<resources>\n⟦  <string name="new">Hund</string>\n⟧  <!-- CC BY -->\n'
            '  <string name="a">Meins</string>\n</resources>\n',
        ),
        (
            "a.json",
            '{"a": {"b": "cat"}, "c": "cat"}',
            '{"a": {"b": "⟦Hund⟧"}, "c": "⟦Hund⟧"}',
        ),
        ("a.yml", "en:\n  a: cat\n  b: cat\n", "faker: 1\nde:\n  a: Meins\n⟦  b: Hund\n⟧"),
    ],
    ids=["settings", "order", "comments", "empty throughout", "two roots"],
)
def test_what_is_missing_goes_to_its_natural_place(name, source, target):
    assert Project(name, re.sub("(?s)⟦.*?⟧", "", target)).run(source) == re.sub("[⟦⟧]", "", target)


def test_an_empty_string_among_translations_is_kept_and_reported_each_time():
    project = Project("a.json", '{"a": "Meins", "b": ""}')
    for _ in range(2):
        assert project.run_json({"a": "cat", "b": "cat"}) == {"a": "Meins", "b": ""}
        assert project.warned == [("UNTRANSLATED", "b")]


def test_a_stale_translation_is_reported_until_a_person_edits_it():
    project = Project("a.json", '{"a": "Meins", "gone": "Auch meins"}')
    project.run_json({"a": "cat"})
    for _ in range(2):
        assert project.run_json({"a": "a cat"}) == {"a": "Meins", "gone": "Auch meins"}
        assert project.warned == [("STALE_TRANSLATION", "a")]
    project.target = project.target.replace("Meins", "Neu")
    assert (project.run_json({"a": "a cat"})["a"], project.warned) == ("Neu", [])


def test_an_entry_of_ours_becomes_a_persons_when_they_edit_it():
    project = Project("a.json")
    project.run_json({"a": "cat a", "b": "cat b", "c": "cat c", "d": "cat d"})
    project.target = project.target.replace("Hund a", "Meins").replace("Hund c", "Auch meins")
    expected = {"a": "Meins", "b": "a Fuchs", "c": "Auch meins"}
    assert project.run_json({"a": "the cat", "b": "a cat"}, "Fuchs") == expected


def test_a_persons_po_entry_becomes_obsolete_and_comes_back():
    po, project = DIALECTS["a.po"], Project("a.po")
    project.target = po.written([po.targets[0].format(k="a", s="cat", t="Meins")], "de")
    [obsolete] = polib.pofile(project.run(po.of({"b": "a cat"}))).obsolete_entries()
    assert (obsolete.msgstr, obsolete.tcomment) == ("Meins", "checked")
    assert po.load(project.run(po.of({"a": "cat"}))) == {"a": "Meins"}


@pytest.mark.parametrize("name", DIALECTS)
def test_a_renamed_key_keeps_its_translation(name):
    dialect = DIALECTS[name]
    project = Project(
        name, dialect.written([dialect.targets[0].format(k="a", s="cat", t="Meins")], "de")
    )
    project.run(dialect.of({"a": "cat"}))
    assert dialect.load(project.run(dialect.of({"b": "cat"})))["b"] == "Meins"


@settings(max_examples=60)
@given(keys, keys, st.sets(st.sampled_from(KEYS)), st.sampled_from(["a.json", "a.yml"]))
def test_an_item_keeps_its_translation_however_its_list_changes(first, second, edited, name):
    def run(items):
        source = {"days": [f"cat {item}" for item in items]}
        return yaml.safe_load(project.run((json.dumps if name == "a.json" else yaml.dump)(source)))

    project = Project(name)
    run(first)
    for key in edited:
        project.target = project.target.replace(f"Hund {key}", f"Meins {key}")
    both = [*dict.fromkeys([*second, *first])]  # none goes, so none can pass for a changed one
    words = {key: "Meins" if key in edited and key in first else "Hund" for key in KEYS}
    assert run(both)["days"] == [f"{words[key]} {key}" for key in both]
    assert run(second)["days"] == [f"{words[key]} {key}" for key in second]
    assert run(both)["days"] == [f"{words[key]} {key}" for key in both]


def test_a_list_of_another_length_with_no_record_is_left_and_reported():
    project = Project("a.json", '{"days": ["Montag", "Freitag"]}')
    assert project.run_json({"days": ["cat", "Monday", "Friday"]}) == {
        "days": ["Montag", "Freitag"]
    }
    assert project.warned == [("STALE_TRANSLATION", "days")]


@pytest.mark.parametrize("name", DIALECTS)
def test_a_target_in_another_language_is_refused(name):
    dialect = DIALECTS[name]
    french = ["Enregistrer le fichier avant de quitter", "Votre mot de passe a été modifié"] * 2
    entries = [dialect.targets[0].format(k=k, s="cat", t=t) for k, t in zip(KEYS, french)]  # noqa: B905
    with pytest.raises(BadFileError, match="in fr, and not in de"):
        Project(name, dialect.written(entries, "fr")).run(dialect.of(dict.fromkeys(KEYS, "cat")))


def test_the_record_tells_a_targets_language_where_its_words_do_not():
    project = Project("a.json")
    project.run_json({"a": "cat"})
    project.language = "nl"
    with pytest.raises(BadFileError, match="in de, and not in nl"):
        project.run_json({"a": "cat"})
