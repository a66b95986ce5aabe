"""What a review finds in a catalogue, and what accepting, redoing and excluding do."""

import json
import re

import icu4py.messageformat
import polib
import pytest
from fluent.runtime import FluentBundle, FluentResource

from support.catalogues import DIALECTS
from support.runs import Runs
from support.shapes import translated
from wordferry.text.arguments import mismatch

SOURCES = {"a": "The cat is here", "b": "The cat was here", "c": "The cat will come"}


@pytest.mark.parametrize("name", DIALECTS)
def test_redo_takes_our_entries_and_copies_and_never_a_persons(name):
    dialect, theirs = DIALECTS[name], {"a": "Die Katze ist hier", "b": SOURCES["b"]}
    entries = [dialect.targets[0].format(k=k, s=SOURCES[k], t=t) for k, t in theirs.items()]
    runs, source = Runs(name, dialect.written(entries, "de")), dialect.of(SOURCES)
    assert dialect.load(runs.run(source)) == theirs | {"c": "The Hund will come"}
    assert runs.codes == ["SOURCE_REPEATED"]
    assert dialect.load(runs.run(source, "Fuchs", redo=True)) == theirs | {
        "c": "The Fuchs will come"
    }
    kept = Runs(name, runs.target, record=runs.record)
    kept.run(source, accept=[runs.warned[0][1]])
    assert dialect.load(kept.run(source, redo_copies=True))["b"] == SOURCES["b"]
    assert not kept.warned
    assert dialect.load(runs.run(source, redo_copies=True))["b"] == "The Hund was here"


@pytest.mark.parametrize("name", sorted(DIALECTS.keys() - {"a.po"}))
def test_an_accepted_entry_is_stale_again_only_after_another_change(name):
    dialect, runs = DIALECTS[name], Runs(name)
    runs.run(dialect.of(SOURCES))
    runs.edit("The Hund is here", "Meins")
    changed, again = (dialect.of(SOURCES | {"a": text}) for text in ("A cat", "No cat"))
    runs.run(changed)
    [(code, key)] = runs.warned
    for source, asked, codes in ((changed, [key], []), (changed, [], []), (again, [], [code])):
        assert dialect.load(runs.run(source, accept=asked))["a"] == "Meins"
        assert runs.codes == codes
    assert code == "STALE_TRANSLATION"


@pytest.mark.parametrize(
    ("source", "target", "breaks"),
    [
        ("Hi {name}", "Olá {nome}", True),
        ("Hi {{name}}", "Olá {{name}", True),
        ("Hi %{name}", "Olá % {name}", True),
        ("Hi %(name)s", "Olá %(nome)s", True),
        ("%s has %d", "%d em %s", True),
        ("Hi", "Olá %@", True),
        ("<b>Hi</b>", "<b>Olá<b>", True),
        ("{n, plural, one {a} other {b}}", "{n, plural, um {a} outro {b}}", True),
        ("{n, plural, one {a} other {b}}", "{n, plural, one {a} other {b}", True),
        ("Hi {name}", "Olá", False),
        ("See %1.", "Veja % 1.", False),
        ("See <link>it</link>", "Veja", False),
        ("%s has %d", "%2$d em %1$s", None),
        ("Hi {{ name }}", "Olá {{name}}", None),
        ("{n, plural, one {item} other {items}}", "{n, plural, other {項目}}", None),
        ("Up by 5%", "%5 artır", None),
        ("100% sure", "100% de certeza", None),
        ("Use <file>", "Use <arquivo>", None),
        ("<b>Hi</b>", "Olá", None),
        ("%b %d, %Y", "%e de %B", None),
        ("{0,choice,0#no file|1<{0} files}", "{0} arquivos", None),
    ],
)
def test_placeholders_are_compared_as_programs_read_them(source, target, breaks):
    assert getattr(mismatch(source, target), "breaks", None) is breaks


def test_only_a_left_out_placeholder_can_be_accepted_and_only_by_name():
    source = json.dumps({"a": "{n} cat", "b": "{n} cat", "c_one": "{n} cat", "c_other": "{n} cat"})
    runs = Runs("a.json", '{"a": "{m} Katze", "b": "Katze", "c_one": "Eine", "c_other": "{n}"}')
    for accept, left in ((["*"], "ab"), (["a", "b"], "a"), ([], "a")):
        runs.run(source, accept=accept)
        assert runs.warned == [("PLACEHOLDER_BROKEN", key) for key in left]


def test_excluded_keys_and_values_that_are_no_prose_stay():
    kept = {"icon": "cat", "logo": "img/cat.png", "to": "/cat/new", "round_mode": "cat"}
    kept |= {"class": "mdi-cat", "name": "cat_food", "brand": {"a": "The cat"}, "x": {"n": "cat"}}
    prose = {"id": "The cat", "color": "cat", "a": "cat/kitten", "myIcon": "Big cat"}
    runs = Runs("a.json")
    runs.run(source := json.dumps(kept | prose))
    made = json.loads(runs.run(source, exclude=["brand", "*.n"]))
    assert made == kept | {key: text.replace("cat", "Hund") for key, text in prose.items()}


def test_many_empty_strings_are_a_tools_blanks():
    source = {f"k{number}": "A cat" for number in range(6)}
    runs = Runs("a.json", json.dumps(dict.fromkeys(source, "") | {"k0": "Meins"}))
    assert [*json.loads(runs.run(json.dumps(source))).values()] == ["Meins", *["A Hund"] * 5]


def test_a_po_file_is_filled_in_place_and_knows_its_own_entries():
    entries = (
        'msgid "A cat"\nmsgstr ""\n\nmsgid "No cat"\nmsgstr "Keine"\n\nmsgid "X cat"\nmsgstr ""\n'
    )
    merged = '\n#, fuzzy, c-format\n#| msgid "Old"\nmsgid "%d cat"\nmsgstr "%d alt"\n'
    runs = Runs("a.po", f'msgid ""\nmsgstr "Language: de\\n"\n\n{entries}{merged}')

    def read(**asked):
        return [(e.msgstr, e.flags) for e in polib.pofile(runs.run(exclude=["X *"], **asked))]

    fuzzy, rest = ("%d alt", ["fuzzy", "c-format"]), [("Keine", []), ("", [])]
    assert read() == read(word="Eule") == [("A Hund", ["fuzzy"]), *rest, fuzzy]
    assert runs.warned == [("STALE_TRANSLATION", "%d cat")]
    done = read(word="Fuchs", redo=True, accept=["*"])
    assert done == [("A Fuchs", ["fuzzy"]), *rest, ("%d alt", ["c-format"])]


def test_a_string_catalogue_gains_languages_in_xcodes_own_layout():
    def unit(text, state="translated"):
        return {"stringUnit": {"state": state, "value": text}}

    def saved(strings):
        whole = {"sourceLanguage": "en", "strings": strings, "version": "1.0"}
        return json.dumps(whole, indent=2, separators=(",", " : "), sort_keys=True)

    def plural(forms, state):
        return {"variations": {"plural": {n: unit(text, state) for n, text in forms.items()}}}

    new, own = "needs_review", {"en": plural({"one": "%lld cat", "other": "%lld cat."}, "new")}
    kept = {"No cat": {"shouldTranslate": False}, "%@": {}}
    theirs = {"localizations": {"pl": unit("Kot"), "sv": unit("Katt")}}
    runs = Runs("a.xcstrings", saved(kept | {"A cat": theirs, "n": {"localizations": own}}), "pl")
    runs.run()
    runs.language = "de"
    runs.run()
    runs.language = "pl"
    theirs["localizations"]["de"] = unit("A Hund", new)
    own["de"] = plural({"one": "%lld Hund", "other": "%lld Hund."}, new)
    others = dict.fromkeys(("few", "many", "other"), "%lld pies.")
    own["pl"] = plural({"one": "%lld pies"} | others, new)
    assert runs.run(word="pies", redo=True) == saved(
        kept | {"A cat": theirs, "n": {"localizations": own}}
    )


def test_fluents_variants_get_whole_sentences_in_the_targets_forms():
    source = b"a = I see { $n ->\n    [0] no cat\n    [one] a cat\n   *[other] { $n } cat\n} now.\n"
    made = translated("a.ftl", source, "{pies}", "pl")[0].decode()
    assert re.findall(r"\[(\w+)\] I see", made) == ["0", "one", "few", "many", "other"]
    bundle = FluentBundle(["pl"], use_isolating=False)
    bundle.add_resource(FluentResource(made))
    shown = [bundle.format_pattern(bundle.get_message("a").value, {"n": n}) for n in (0, 1, 5)]
    assert shown == [(f"I see {count} {{pies}} now.", []) for count in ("no", "a", "5")]


def test_an_apostrophe_never_hides_an_argument():
    source = {"a": "cat{name}", "b": "{n, plural, other {#}}"}
    made = json.loads(translated("a.json", json.dumps(source).encode(), "l'", "fr")[0])["a"]
    assert icu4py.messageformat.MessageFormat(made, "fr").format({"name": "été"}) == "l'été"
    assert translated("a.json", b'["cat{name}"]', "l'", "fr")[0].decode() == '["l’{name}"]'


def test_properties_keep_their_encoding():
    for target, added in (("a=Größe\n".encode(), "b=Bär\n"), (b"a=Gr\xf6\xdfe\n", "b=B\\u00e4r\n")):
        made = translated("a.properties", b"a=x\nb=cat\n", "Bär", "de", previous=target)[0]
        assert made == target + added.encode()


def test_subtitles_keep_speakers_and_forced_breaks():
    cue = "1\n00:00:01,000 --> 00:00:02,000\n- MR. BLACK: A big cat\\Nand a cat.\n"
    runs = Runs("a.srt")
    assert runs.run(cue, "dog") == cue.replace("cat", "dog")
    assert [entry.source for entry in runs.entries] == ["A big cat and a cat."]
